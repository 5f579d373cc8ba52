"""Operations on a whole document. Each is one undo step, or is refused and changes nothing."""

from studio.document.weights import named_weights
from studio.surgery.cleaning import drop_identities, fold_batch_norm, fold_constants
from studio.surgery.cloning import Function, clone
from studio.surgery.cutting import delete_tail, extract, make_input, make_output
from studio.surgery.diff import diff, first_parting
from studio.surgery.groups import node_groups, tag, untag
from studio.surgery.lookup import Match, find_layer, find_tensor, matching_layers
from studio.surgery.operation import Proposal
from studio.surgery.replacing import replace_layers
from studio.surgery.reshaping import reshape
from studio.surgery.roots import from_roots, prune
from studio.surgery.rules import apply_rules, with_rules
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
    "Function",
    "Match",
    "Proposal",
    "apply_rules",
    "clone",
    "delete_tail",
    "diff",
    "discarded_weights",
    "drop_identities",
    "export_weights",
    "extract",
    "find_layer",
    "find_tensor",
    "first_parting",
    "fold_batch_norm",
    "fold_constants",
    "freeze_weights",
    "from_roots",
    "import_weights",
    "make_input",
    "make_output",
    "match_weights",
    "matching_layers",
    "named_weights",
    "node_groups",
    "prune",
    "reinitialise_weights",
    "replace_layers",
    "reshape",
    "set_weights",
    "share_weights",
    "tag",
    "unfreeze_weights",
    "unshare_weights",
    "untag",
    "with_rules",
]
