"""Operations that make a network smaller and leave its numbers as they are."""

from studio.surgery.cleaning.batch_norm import fold_batch_norm
from studio.surgery.cleaning.constants import fold_constants
from studio.surgery.cleaning.identities import drop_identities

__all__ = ["drop_identities", "fold_batch_norm", "fold_constants"]
