"""Operations on a whole document. Each is one undo step, or is refused and changes nothing."""

from studio.document.weights import named_weights
from studio.surgery.operation import Proposal
from studio.surgery.reshaping import reshape
from studio.surgery.weight_exchange import export_weights, import_weights, match_weights
from studio.surgery.weights import (
    discarded_weights,
    freeze_weights,
    reinitialise_weights,
    set_weights,
    share_weights,
    unfreeze_weights,
    unshare_weights,
)

__all__ = [
    "Proposal",
    "discarded_weights",
    "export_weights",
    "freeze_weights",
    "import_weights",
    "match_weights",
    "named_weights",
    "reinitialise_weights",
    "reshape",
    "set_weights",
    "share_weights",
    "unfreeze_weights",
    "unshare_weights",
]
