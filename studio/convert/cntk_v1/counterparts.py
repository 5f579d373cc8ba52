"""The ops that v1 has too, and that CNTK 2.7 reads back as they are."""

from collections.abc import Sequence
from typing import Any

from studio.convert.cntk_v1.sketch import Rule, Sketch
from studio.dialects.cntk1 import DIALECT as CNTK1
from studio.dialects.cntk1.dialect import GROUPS
from studio.dialects.cntk1.renamed import Renamed
from studio.graph import OpId
from studio.ops import Value

_SAME_NAME = """
    Abs ClassificationError Clip CosDistance CosDistanceWithNegativeSamples CrossEntropyWithSoftmax
    Dropout EditDistanceError ElementTimes Equal Exp Floor ForwardBackward GatherPacked
    Greater GreaterEqual Hardmax LabelsToGraph LambdaRank Less LessEqual Log Logistic LogPlus
    LogSoftmax Minus Negate NotEqual OptimizedRNNStack PackedIndex Pass Plus RandomSample
    RandomSampleInclusionFrequency Reciprocal ReconcileDynamicAxis ScatterPacked Sigmoid Sin Softmax
    Sqrt StableSigmoid Tanh Times TransposeTimes Where ROIPooling
"""
_V1_NAMES = {name: name for name in _SAME_NAME.split()} | {
    "Cos": "Cosine",
    "NDCG": "NDCG1Eval",
    "NoOp": "Pass",
    "ReLU": "RectifiedLinear",
    "Select": "If",
    "SquaredError": "SquareError",
    "StopGradient": "Pass",
    "SumAll": "SumElements",
    "Unpooling": "MaxUnpooling",
}


def counterpart(s: Sketch, name: str, operands: Sequence[Value], **changes: Any) -> Value:
    """The v1 op with those of the layer's attributes that it stores. Operands are in v2's order."""
    op = CNTK1.definition(OpId(CNTK1.name, name), {})
    order = op.order if isinstance(op, Renamed) else ()
    inputs = [*(operands[slot] for slot in order), *operands[len(order) :]]
    own = s.ctx.op.attributes
    shared = own.keys() & op.attributes.keys() - {GROUPS.key}  # in v1, those are node groups
    kept = {key: s.setting(key) for key in sorted(shared) if not own[key].setting}
    return s.node(name, *inputs, **kept | changes)


def _renamed(s: Sketch) -> Value:
    return counterpart(s, _V1_NAMES[s.ctx.op.id.name], s.inputs())


def _delay(s: Sketch) -> Value:
    """Beside an initial state, CNTK insists on an initial value of 0."""
    return counterpart(s, s.ctx.op.id.name, s.inputs(), initialValue=0.0)


RULES: dict[str, Rule] = dict.fromkeys(_V1_NAMES, _renamed)
RULES |= {"FutureValue": _delay, "PastValue": _delay}
