"""Real networks whose weights are missing, against the shapes that their files record."""

import math
from collections import Counter

import pytest

import studio
from studio.graph import Severity, is_static
from studio.ops import Kind

CASES = [
    "v2-gna-basic",
    "v3-semantic-segmentation-adas-0001",
    "v4-face-detection-adas-binary-0001",
    "v6-driver-action-recognition-decoder",
    "v6-facenet",
    "v6-license-plate-recognition-barrier-0001",
    "v10-mask-rcnn-resnet50",
    "v10-rm-lstm4f",
    "v10-text-recognition-0012",
    "v11-person-detection-0303",
]


def with_bodies(model):
    pending = [model]
    while pending:
        yield (model := pending.pop())
        pending += [body for result in model.results.values() for body in result.bodies.values()]


def tally(model):
    """How the computed outputs compare with the record. Inputs and constants prove nothing."""
    counts = Counter()
    for part in with_bodies(model):
        for layer in part.layers_of(Kind.COMPUTE) + part.layers_of(Kind.UNKNOWN):
            for port, slot in zip(layer.outputs, layer.output_slots, strict=True):
                if slot.hint and slot.hint.shape is not None:
                    counts[verdict(part, port, slot.hint)] += 1
    return counts


def verdict(model, port, recorded):
    actual = model.type(port)
    if model.op(port.layer).kind is Kind.UNKNOWN or model.fact(port).blocked:
        return "not inferred"
    if model.results[port.layer].used_hints:
        return "taken from the file"
    if actual.conflicts_with(recorded):
        return "different"
    if not says_less(actual, recorded):
        return "same"
    sources = [source for source, _ in model.network.incoming(port.layer)]
    return "open" if any(is_lost(model, source) for source in sources) else "needlessly open"


def says_less(actual, recorded):
    if actual.shape is None:
        return True
    pairs = zip(actual.shape, recorded.shape, strict=True)
    return any(isinstance(size, int) and dim != size for dim, size in pairs)


def is_lost(model, port):
    """An input that is open itself, or a short list whose values are not all known."""
    fact, hint = model.fact(port), model.network[port.layer].slot_of(port).hint
    if not is_static(shape := fact.type.shape):
        return hint is None or hint.shape is None or says_less(fact.type, hint)
    is_list = len(shape) <= 1 and math.prod(shape) <= 8
    return is_list and (fact.constant is None or fact.constant.is_missing)


def test_no_case_is_left_out(shared):
    found = (shared / "corpus" / "openvino").glob("real-*-xml-only")
    assert {folder.name for folder in found} == {f"real-{name}-xml-only" for name in CASES}


@pytest.mark.parametrize("name", CASES)
def test_inferred_shapes_are_those_recorded(corpus, name):
    document = studio.open(corpus(f"openvino/real-{name}-xml-only").model)
    errors = {item.code for item in document.diagnostics if item.severity is Severity.ERROR}
    assert errors == {"missing-weights"}
    assert not [item for item in document.diagnostics if item.code == "stale-shape"]
    counts = tally(document.analysis)
    assert counts["different"] == counts["not inferred"] == counts["needlessly open"] == 0, counts
    assert counts["same"] > counts.total() / 2, counts
