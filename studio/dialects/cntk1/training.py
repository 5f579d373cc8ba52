"""Ops that read the state of CNTK's trainer. Most can be shown and saved, but not run."""

from studio.dialects.cntk1.dialect import DIALECT, Node
from studio.dialects.cntk1.translated import NOT_LOADED, Draft, Translated
from studio.dialects.cntk2.primitive import sample
from studio.graph import TensorType
from studio.ops import Attribute, Category, InferContext, Inferred, Input, Output, Value
from studio.ops.values import STRING


@DIALECT.op("EnvironmentInput")
class EnvironmentInput(Translated):
    """1 while CNTK trains the network, and so 0 in every run here."""

    category = Category.CONSTANT
    unverified = NOT_LOADED
    listed = False

    output = Output()
    name = Attribute(
        STRING, key="propertyName", initial="isTraining", required=True, choices=("isTraining",)
    )

    def translate(self, ctx: Draft) -> Value:
        return ctx.constant([0])


@DIALECT.op("EpochAccumulator")
class EpochAccumulator(Node):
    """The mean of its input over an epoch of training."""

    listed = False

    input = Input()
    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return sample(ctx, self.input).with_axes()


class TrainerCriterion(Node):
    listed = False
    is_criterion = True

    output = Output()

    def infer(self, ctx: InferContext) -> Inferred:
        return TensorType(ctx.type(1).element, ())


_LATTICE = "A speech loss over the lattices that CNTK's reader supplies."
for _name, _ports, _doc in (
    ("NCEBasedCrossEntropyWithSoftmax", "labels hidden weights bias", "A loss against noise."),
    ("SequenceWithSoftmax", "labels prediction log_likelihood", _LATTICE),
    ("LatticeSequenceWithSoftmax", "labels prediction log_likelihood lattice", _LATTICE),
    ("CRF", "labels position_scores transition_scores", "The loss of a linear-chain CRF."),
):
    _members = {port: Input() for port in _ports.split()}
    DIALECT.op(_name)(type(_name, (TrainerCriterion,), {**_members, "__doc__": _doc}))
