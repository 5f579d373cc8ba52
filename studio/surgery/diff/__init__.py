"""What differs between two models: in their layers, and in what they compute."""

from studio.surgery.diff.layers import diff
from studio.surgery.diff.parting import Parting, Trial, first_parting
from studio.surgery.diff.report import Diff, Difference, Gap, Status

__all__ = ["Diff", "Difference", "Gap", "Parting", "Status", "Trial", "diff", "first_parting"]
