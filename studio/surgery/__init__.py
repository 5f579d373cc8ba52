"""Operations on a whole document. Each is one undo step, or is refused and changes nothing."""

from studio.surgery.operation import Proposal
from studio.surgery.reshaping import reshape

__all__ = [
    "Proposal",
    "reshape",
]
