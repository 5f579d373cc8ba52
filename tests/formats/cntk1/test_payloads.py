"""Every payload reads back as it was written, in every version, and holds no more than it can."""

import numpy as np
import pytest

from studio.formats.cntk1.binary import Cursor, Unfit
from studio.formats.cntk1.fields import Context, read_parts, write_parts
from studio.formats.cntk1.payloads import PAYLOADS
from studio.graph import ElementType, WeightFile


def samples(rng):
    """For each op, by the version that brought them: attributes that differ from the defaults."""

    def n():
        return int(rng.integers(2, 99))

    def dims(rank=3):
        return tuple(n() for _ in range(rank))

    def real():
        return n() / 128 + 1

    def geometry(window):
        pads = {"autoPadding": (False, True, True), "lowerPad": dims(), "upperPad": dims()}
        return {window: dims(), "strides": dims(), "imageLayout": "HWC", **pads}

    inputs = {
        1: {"shape": dims(), "dynamic_axes": "sequence"},
        8: {"sequence_axis": "words"},
        10: {"learningRateMultiplier": real()},
    }
    delay = {1: {"offset": n(), "shape": dims(1)}, 2: {"initialValue": real()}}
    times = {3: {"outputRank": n()}, 12: {"inferInputRankToMap": n()}}
    seeds = {"rngSeed": n(), "rngOffset": n()}
    sampling = {1: {"allowDuplicates": True, "numSamples": n()}, 16: seeds}
    flat = {1: {"poolingWindowShape": dims(2), "strides": dims(2), "imageLayout": "HWC"}}
    kernel = {"kernelShape": (1, *dims(2)), "strides": (1, *dims(2)), "mapCount": dims(1)}
    penalties = {f"{edit}Penalty": real() for edit in ("Substitution", "Deletion", "Insertion")}
    statistics = {"normalizationTimeConstant": real(), "epsilon": real(), "useCuDNNEngine": True}
    stack = {"bidirectional": True, "numLayers": n(), "hiddenSize": n(), "recurrentOp": "rnnTanh"}
    return {
        "AveragePooling": flat,
        "BatchNormalization": {1: {"spatial": True, **statistics}, 6: {"blendTimeConstant": 2.0}},
        "Convolution": {
            1: {**kernel, "autoPadding": (True,), "is2D": True, "maxTempMemSizeInSamples": n()},
            5: {"lowerPad": dims(), "upperPad": dims(), "sharing": (False, True, True)},
            9: {"transpose": True},
            18: {"dilation": dims()},
            20: {"outputShape": dims()},
        },
        "Crop": {1: {"offset": dims(2)}},
        "Dropout": {16: seeds},
        "EditDistanceError": {1: {**penalties, "SquashInputs": True, "TokensToIgnore": dims()}},
        "EnvironmentInput": {1: {"propertyName": "isTraining"}},
        "EyeLikeOp": {1: {"OutputSparse": True}},
        "ForwardBackward": {1: {"DelayConstraint": n(), "BlankTokenId": n()}},
        "FutureValue": delay,
        "InputValue": inputs,
        "InvStdDev": {1: {"computed": True}},
        "LatticeSequenceWithSoftmax": {1: {"phonePath": "a/b", "seqGammarLMF": real()}},
        "LearnableParameter": {1: {"_shape": dims()}, 3: {"learningRateMultiplier": real()}},
        "LegacyReshape": {1: {"numRows": n(), "imageShape": dims()}},
        "MaxPooling": flat,
        "MaxUnpooling": {1: geometry("unpoolingWindowShape")},
        "Mean": {1: {"computed": True}},
        "NCEBasedCrossEntropyWithSoftmax": {1: {"evalMode": 1}},
        "OptimizedRNNStack": {1: stack, 14: {"axis": -2}},
        "PastValue": delay,
        "Pooling": {
            1: {**geometry("poolingWindowShape"), "poolingType": 1},
            21: {"ceilOutDim": True},
            23: {"includePad": True},
        },
        "QuantizedTimes": {1: {"bitShiftA": n(), "bitShiftB": n()}, **times},
        "ROIPooling": {1: {"roiOutputShape": dims(2)}, 26: {"spatialScale": real()}},
        "RandomSample": sampling,
        "RandomSampleInclusionFrequency": sampling,
        "ReduceElements": {
            1: {"reductionOpName": "Max", "axis": -2},
            24: {"reductionKeepDimensions": False},
            27: {"axisVec": (-1, -3)},
        },
        "Reshape": {1: {"beginAxis": -2, "endAxis": -4, "newShape": (n(), -1)}},
        "RowRepeat": {1: {"numRepeats": n()}},
        "RowStack": {3: {"axis": -n()}},
        "Shift": {1: {"fromOffset": n(), "boundaryMode": 1, "dim": n()}},
        "Slice": {
            1: {"beginIndex": -n(), "endIndex": 0},
            3: {"axis": -n()},
            22: {"axisVec": (-1, -2), "beginIndexVec": dims(2), "endIndexVec": dims(2)},
            27: {"sliceStridesVec": dims(2)},
        },
        "SparseInputValue": inputs,
        "Times": times,
        "ToSequence": {1: {"sequenceAxis": "steps"}},
        "Trace": {1: {"say": "here", "logFirst": n(), "logGradientToo": True}},
        "TransposeDimensions": {3: {"axis1": -n(), "axis2": -n()}, 25: {"axisVec": (-3, -1, -2)}},
        "TransposeTimes": times,
        "UnpackSequence": {1: {"sequenceUnpackPaddingValue": real()}},
        "Where": {11: {"newDynamicAxes": ("time:kept", "batch")}},
    }


SAMPLES = samples(np.random.default_rng(3))


def attributes(op, version, newest):
    given = {k: v for since, new in SAMPLES[op].items() if since <= newest for k, v in new.items()}
    if "axisVec" in given:
        given = {k: v for k, v in given.items() if "Vec" in k or k.startswith("reduction")}
    return given | ({"inverseStdDev": True} if op == "BatchNormalization" and version < 13 else {})


@pytest.mark.parametrize("op", [op for op, parts in PAYLOADS.items() if parts])
def test_a_payload_reads_back_in_every_version(op, tmp_path):
    contexts = [
        Context(version, element)
        for version in range(1, 32)
        for element in (ElementType.FLOAT32, ElementType.FLOAT64)
    ]
    wanted = [attributes(op, context.version, context.version) for context in contexts]
    written = [write_parts(PAYLOADS[op], *pair) for pair in zip(wanted, contexts, strict=True)]
    (path := tmp_path / "payloads").write_bytes(b"".join(written))
    cursor = Cursor(WeightFile(path))
    for context, given, data in zip(contexts, wanted, written, strict=True):
        start, found = cursor.offset, read_parts(PAYLOADS[op], cursor, context)
        assert cursor.offset - start == len(data)
        assert {key: found[key] for key in given} == given
        assert write_parts(PAYLOADS[op], found, context) == data


@pytest.mark.parametrize(
    ("op", "since"),
    [
        (op, since)
        for op, versions in SAMPLES.items()
        for since, new in versions.items()
        if since > 1 and "rngSeed" not in new
    ],
)
def test_the_version_before_a_field_refuses_it(op, since):
    context = Context(since - 1, ElementType.FLOAT32)
    with pytest.raises(Unfit, match=f"version {since - 1}"):
        write_parts(PAYLOADS[op], attributes(op, since - 1, since), context)
