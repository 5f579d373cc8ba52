"""How many multiply-adds one layer takes, from its shapes. Biases and activations are free."""

import math
from collections.abc import Callable
from typing import Any

from studio.graph import Dim, InputPort, Layer, Port, Role
from studio.graph.shapes import nearest_size
from studio.ops import Analysed, Kind, Undetermined

Sizes = tuple[int, ...]


class Measure:
    """A layer's sizes as numbers. Raises Undetermined where not even the rank is known."""

    def __init__(self, model: Analysed, layer: Layer) -> None:
        self.model, self.layer, self.op = model, layer, model.op(layer)
        self.assumed = False  # whether something open was taken as 1

    def size(self, dim: Dim) -> int:
        if isinstance(dim, int):
            return dim
        self.assumed = True
        return nearest_size(dim, max(dim.factor, 1))

    def shape(self, port: Port) -> Sizes:
        if (shape := self.model.type(port).shape) is None:
            raise Undetermined
        return tuple(map(self.size, shape))

    def input(self, slot: int) -> Sizes:
        return self.shape(InputPort(self.layer.id, slot))

    def sample(self, slot: int) -> Sizes:
        """Without CNTK's batch and time axes."""
        given = self.model.type(InputPort(self.layer.id, slot))
        return self.input(slot)[self.model.dialect.dynamic_rank(given) :]

    def output(self) -> Sizes:
        return self.shape(self.layer.outputs[0])

    def slots(self, role: Role) -> list[int]:
        wired = (target.slot for _, target in self.model.network.incoming(self.layer.id))
        return [slot for slot in wired if self.op.role(self.layer, slot) is role]

    def attribute(self, key: str) -> Any:
        spec = self.op.attributes.get(key)
        return self.layer.attributes.get(key, spec.default if spec else None)


def multiply_adds(at: Measure) -> int:
    """Of the layer itself, without its bodies."""
    table = _CNTK_RULES if at.model.dialect.name.startswith("cntk") else _RULES
    rule = table.get(at.op.id.name)
    return rule(at) if rule else 0


def rounds(at: Measure) -> int:
    """How often the layer runs its body."""
    name, limits = at.op.id.name, []
    if name == "Scan":
        (body,) = at.model.results[at.layer.id].bodies.values()
        item = body.layers_of(Kind.INPUT)[-1]
        whole = at.input(at.slots(Role.DATA)[-1])
        return _share(math.prod(whole), math.prod(Measure(body, item).output()))
    if name not in ("Loop", "TensorIterator", "SequenceMap"):
        return 1
    if name == "Loop" and (trips := at.model.fact(InputPort(at.layer.id, 0)).values()) is not None:
        limits += [n for n in trips.ravel().tolist() if isinstance(n, int) and 0 <= n < 2**31 - 1]
    for entry in at.attribute("input_map") or ():
        from studio.dialects.openvino.walks import Walk

        given = at.model.type(InputPort(at.layer.id, entry["port"]))
        if given.shape is not None and (walk := Walk.of(entry, given)):
            limits.append(at.size(walk.count(given.shape[walk.axis])))
    at.assumed |= not limits
    return min(limits, default=1)


def _share(total: int, parts: int) -> int:
    return total // max(parts, 1)


def _filters(at: Measure) -> int:
    named = (port.slot for port in at.op.inputs if port.name.lower() in ("w", "filters", "weights"))
    return math.prod(at.input(next(named, 1)))


def _convolution(at: Measure) -> int:
    batch, _, *positions = at.output()
    return batch * math.prod(positions) * _filters(at)


def _binary_convolution(at: Measure) -> int:
    if at.model.dialect.name != "ie":
        return _convolution(at)
    # Legacy IR packs these weights, so their count says nothing.
    window: int = math.prod(at.attribute("kernel"))
    return math.prod(at.output()) * window * _share(at.input(0)[1], at.attribute("group") or 1)


def _transposed_convolution(at: Measure) -> int:
    batch, _, *positions = at.input(0)
    return batch * math.prod(positions) * _filters(at)


def _matrix_product(at: Measure) -> int:
    left = at.input(0)
    is_transposed = len(left) > 1 and (at.attribute("transA") or at.attribute("transpose_a"))
    return math.prod(at.output()) * left[-2 if is_transposed else -1]


def _fully_connected(at: Measure) -> int:
    return math.prod(at.output()[:-1]) * _filters(at)


def _linear_model(at: Measure) -> int:
    return math.prod(at.input(0)[:-1]) * len(at.attribute("coefficients") or ())


def _recurrent(at: Measure) -> int:
    """Each step of each sample meets every value of the matrices once."""
    matrices = (port.slot for port in at.op.inputs if port.name in ("W", "R", "weights"))
    return math.prod(at.input(0)[:-1]) * sum(math.prod(at.input(slot)) for slot in matrices)


def _attention(at: Measure) -> int:
    past = [port.slot for port in at.op.inputs if port.name == "past_key"]
    keys = sum(at.input(slot)[-2] for slot in at.slots(Role.DATA) if slot in (1, *past))
    return (math.prod(at.input(0)) + math.prod(at.output())) * keys


def _einsum(at: Measure) -> int:
    """As a chain of products from left to right."""
    given, arrow, result = str(at.attribute("equation")).replace(" ", "").partition("->")
    terms = [_indices(term, at.input(slot)) for slot, term in enumerate(given.split(","))]
    kept = set(result) if arrow else {index for index in given if given.count(index) == 1}
    total, held = 0, terms[0]
    for place, term in enumerate(terms[1:], 2):
        both = {index: max(held.get(index, 0), term.get(index, 0)) for index in held | term}
        total += math.prod(both.values())
        needed = kept.union(*terms[place:])
        held = {index: n for index, n in both.items() if index in needed or not index.isalpha()}
    return total


def _indices(term: str, shape: Sizes) -> dict[str, int]:
    """The axes of an ellipsis are numbered from its end, as they broadcast."""
    before, _, after = term.partition("...")
    unnamed = map(str, range(len(shape) - len(before) - len(after), 0, -1))
    return dict(zip((*before, *unnamed, *after), shape, strict=False))


def _cntk_convolution(at: Measure) -> int:
    weights, rank = at.input(0), len(at.sample(1))
    kernel = weights[-rank:]
    if at.model.dialect.name == "cntk1":
        from studio.dialects.cntk1.convolution import Convolution
        from studio.dialects.cntk1.images import is_hwc

        if is_hwc(at.layer):
            kernel = weights[:-1]
        elif isinstance(at.op, Convolution):
            unfolded = at.op.unfolded(at.layer, 0, weights)
            kernel = kernel if unfolded == weights else unfolded[1:]
    return math.prod(at.input(1) if at.attribute("transpose") else at.output()) * math.prod(kernel)


def _times(at: Measure) -> int:
    weights, rank = at.sample(0), at.attribute("outputRank")
    if not (weights and at.sample(1)):  # a scalar only scales
        return 0
    if at.op.id.name == "TransposeTimes":
        weights = weights[::-1] if len(weights) > 1 else (*weights, 1)
    split = len(weights) - (1 if rank is None else rank)
    inner, made = math.prod(weights[:split]), math.prod(weights[split:])
    # The two differ if the product sums over time, or if only the weights have a batch.
    return max(math.prod(at.output()) * inner, math.prod(at.input(1)) * made)


def _rnn_stack(at: Measure) -> int:
    gates = {"lstm": 4, "gru": 3}.get(at.attribute("recurrentOp"), 1)
    width: int = at.attribute("hiddenSize") * (2 if at.attribute("bidirectional") else 1)
    biases: int = 2 * gates * width * at.attribute("numLayers")
    return _share(math.prod(at.output()), width) * (_filters(at) - biases)


def _table(rules: dict[str, Callable[[Measure], int]]) -> dict[str, Callable[[Measure], int]]:
    return {name: rule for names, rule in rules.items() for name in names.split()}


_RULES = _table(
    {
        "Conv ConvInteger QLinearConv FusedConv DeformConv": _convolution,
        "Convolution GroupConvolution DeformableConvolution": _convolution,
        "BinaryConvolution": _binary_convolution,
        "ConvTranspose Deconvolution": _transposed_convolution,
        "ConvolutionBackpropData GroupConvolutionBackpropData": _transposed_convolution,
        "MatMul Gemm GEMM FusedGemm FusedMatMul QGemm MatMulNBits": _matrix_product,
        "MatMulInteger QLinearMatMul DynamicQuantizeMatMul MatMulIntegerToFloat": _matrix_product,
        "FullyConnected": _fully_connected,
        "LinearClassifier LinearRegressor": _linear_model,
        "RNN GRU LSTM RNNCell GRUCell LSTMCell RNNSequence GRUSequence LSTMSequence": _recurrent,
        "Attention ScaledDotProductAttention": _attention,
        "Einsum": _einsum,
    }
)
_CNTK_RULES = _table(
    {
        "Convolution": _cntk_convolution,
        "Times TransposeTimes QuantizedTimes LookupTable": _times,
        "OptimizedRNNStack": _rnn_stack,
    }
)
