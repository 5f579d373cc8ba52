"""What follows the name of each op's nodes (the Load methods in ComputationNetworkLib).

Nodes do not state their length, so a file can be read only if all its ops are listed here.
"""

import math
from collections.abc import Sequence

from studio.formats.cntk1 import parts, windows
from studio.formats.cntk1.binary import (
    BOOL,
    F32,
    F64,
    I32,
    NARROW_TEXT,
    SHAPE,
    TEXT,
    U64,
    counted,
    together,
)
from studio.formats.cntk1.fields import AXIS, SHAPE_OR_IMAGE, Changed, Field, Part

OLD_SPELLINGS = {
    "ColumnElementTimes": "ElementTimes",
    "Delay": "PastValue",
    "ErrorPrediction": "ClassificationError",
    "PerDimMeanVarDeNormalizationNode": "PerDimMeanVarDeNormalization",
    "PerDimMeanVarNormalizationNode": "PerDimMeanVarNormalization",
    "RNN": "OptimizedRNNStack",
    "ReconcileMBLayout": "ReconcileDynamicAxis",
    "RowElementTimes": "ElementTimes",
    "RowSlice": "Slice",
    "Scale": "ElementTimes",
    "Transpose": "TransposeDimensions",
}

INPUTS = ("InputValue", "SparseInputValue")
DELAYS = ("PastValue", "FutureValue")
WITH_MATRIX = ("LearnableParameter", "Mean", "InvStdDev")  # it comes after the payload

_WITHOUT_PAYLOAD = """
    Abs Acos Asin Asinh Assign Atan Atanh Cast ClassBasedCrossEntropyWithSoftmax
    ClassificationError Clip ConstantOp ConvolutionSequenceShape CosDistance
    CosDistanceWithNegativeSamples Cosh Cosine CRF CrossEntropy CrossEntropyWithSoftmax
    CustomProxyOpNode Diagonal DiagTimes DummyCriterion DynamicAxis ElementTimes EpochAccumulator
    Equal Exp ExponentialLinearUnit Floor Gather GatherPacked GMMLogLikelihood Greater GreaterEqual
    Hardmax If KhatriRaoProduct LabelsToGraph LambdaRank Less LessEqual Log Logistic LogPlus
    LogSoftmax LookupTable MatrixL1Reg MatrixL2Reg Minus NDCG1Eval Negate NotEqual OneHot
    OutputMultiplexer PackedIndex Padding Pass PerDimMeanVarDeNormalization
    PerDimMeanVarNormalization Plus Pow RandomDistribution Reciprocal ReconcileDynamicAxis
    RectifiedLinear ScatterPacked SequenceDecoderNode SequenceWithSoftmax Sigmoid Sin Sinh Softmax
    Sqrt SquareError StableSigmoid StopGradient StraightThrough SumColumnElements SumElements Tan
    Tanh ToBatchAxisNode TopK ToSequenceLike UnpackBatchAxis UserDefinedV2Function
"""

_INPUT: list[Part] = [
    parts.InputShape(),
    parts.InputAxis(),
    Field("learningRateMultiplier", F32, 0.0, since=10),
]
_PARAMETER = [Field("learningRateMultiplier", F32, 1.0), Field("_shape", SHAPE, None)]
_TIMES = [Field("outputRank", U64, 1, since=3), Field("inferInputRankToMap", I32, -1, since=12)]
_ROWS = together(U64, U64).mapped(lambda pair: pair[:1], lambda shape: (math.prod(shape), 0))
_DELAY: list[Part] = [
    Field("offset", I32, 1),
    Changed(4, [Field("shape", _ROWS, (0,))], [Field("shape", SHAPE, (0,))]),
    parts.Element("initialValue", 0.1, since=2),
]
_SAMPLING: list[Part] = [
    Field("allowDuplicates", BOOL, False),
    Field("numSamples", U64, 1),
    parts.RandomState(),
]

_BEGIN_AXIS = AXIS.mapped(lambda axis: -1 if axis == "static" else axis, lambda axis: axis)
_END_AXIS = AXIS.mapped(
    lambda axis: "end" if axis == "static" else axis,
    lambda axis: "static" if axis == "end" else axis,
)
_NEW_SHAPE = SHAPE.mapped(
    lambda shape: tuple(dim or -1 for dim in shape),
    lambda shape: [0 if dim == -1 else dim for dim in shape],
)

_CELLS = {"LSTM": "lstm", "GRU": "gru", "RNN_RELU": "rnnReLU", "RNN_TANH": "rnnTanh"}
_OLD_CELL = TEXT.mapped(
    lambda name: _CELLS.get(name, name), {new: old for old, new in _CELLS.items()}.__getitem__
)
# Here -1 is time, where other ops have -2.
_STACK_AXIS = AXIS.mapped(
    lambda axis: "time" if axis == "all" else axis, lambda axis: "all" if axis == "time" else axis
)
_RNN_STACK: list[Part] = [
    Field("bidirectional", U64.mapped(bool, int), False),
    Field("numLayers", U64, 1),
    Field("hiddenSize", U64, None),
    Changed(14, [Field("recurrentOp", _OLD_CELL, "lstm")], [Field("recurrentOp", TEXT, "lstm")]),
    Field("axis", _STACK_AXIS, "time", since=14),
]

_TRACE = [
    Field("say", TEXT, ""),
    Field("logFirst", U64, 10),
    Field("logFrequency", U64, 100),
    Field("logGradientToo", BOOL, False),
    Field(
        "_format",
        together(BOOL, TEXT, BOOL, BOOL, *[NARROW_TEXT] * 8),
        (False, "", False, True, "", "", "", "", "\n", " ", "\n", ""),
    ),
    Field("_limits", together(U64, U64), (10**8, 10**8)),
]
_LATTICE = [
    *(
        Field(f"{name}Path", TEXT, "")
        for name in ("symList", "phone", "stateList", "transProb", "latticeConfig")
    ),
    Field("frameDropThresh", F64, 1e-10),
    Field("hSmoothingWeight", F64, 0.95),
    Field("seqGammarAMF", F64, 14.0),
    Field("seqGammarLMF", F64, 14.0),
    Field("seqGammarWordPen", F64, 0.0),
    Field("seqGammarBMMIFactor", F64, 0.0),
    Field("seqGammarUsesMBR", BOOL, False),
    Field("doReferenceAlign", BOOL, False),
]

PAYLOADS: dict[str, Sequence[Part]] = {
    **dict.fromkeys(_WITHOUT_PAYLOAD.split(), ()),
    **dict.fromkeys(INPUTS, _INPUT),
    **dict.fromkeys(DELAYS, _DELAY),
    "AveragePooling": [windows.FlatPooling()],
    "BatchNormalization": windows.BATCH_NORMALIZATION,
    "Convolution": [windows.CONVOLUTION],
    "Crop": [parts.CropOffset()],
    "Dropout": [parts.RandomState()],
    "EditDistanceError": [
        *(Field(f"{edit}Penalty", F32, 1.0) for edit in ("Substitution", "Deletion", "Insertion")),
        Field("SquashInputs", BOOL, False),
        Field("TokensToIgnore", counted(U64, U64), ()),
    ],
    "EnvironmentInput": [Field("propertyName", TEXT, "")],
    "EyeLikeOp": [Field("OutputSparse", BOOL, False)],
    "ForwardBackward": [Field("DelayConstraint", I32, -1), Field("BlankTokenId", U64, 0)],
    "InvStdDev": [Field("computed", BOOL, False)],
    "LatticeSequenceWithSoftmax": _LATTICE,
    "LearnableParameter": [Changed(3, [parts.OldParameter()], _PARAMETER)],
    "LegacyReshape": [Field("numRows", U64, 0), Field("imageShape", SHAPE_OR_IMAGE, ())],
    "MaxPooling": [windows.FlatPooling()],
    "MaxUnpooling": windows.UNPOOLING,
    "Mean": [Field("computed", BOOL, False)],
    "NCEBasedCrossEntropyWithSoftmax": [parts.EvaluationMode()],
    "OptimizedRNNStack": _RNN_STACK,
    "Pooling": windows.POOLING,
    "QuantizedTimes": [*_TIMES, Field("bitShiftA", U64, 1), Field("bitShiftB", U64, 1)],
    "ROIPooling": windows.ROI_POOLING,
    "RandomSample": _SAMPLING,
    "RandomSampleInclusionFrequency": _SAMPLING,
    "ReduceElements": [parts.Reduction()],
    "Reshape": [
        Field("beginAxis", _BEGIN_AXIS, -1),
        Field("endAxis", _END_AXIS, "end"),
        Field("newShape", _NEW_SHAPE, None),
    ],
    "RowRepeat": [Field("numRepeats", U64, 1)],
    "RowStack": [Field("axis", AXIS, -1, since=3)],
    "Shift": [Field("fromOffset", I32, -1), Field("boundaryMode", I32, -1), Field("dim", I32, -1)],
    "Slice": [parts.Ranges()],
    "Times": _TIMES,
    "ToSequence": [Field("sequenceAxis", TEXT, "")],
    "Trace": _TRACE,
    "TransposeDimensions": [parts.Transposition()],
    "TransposeTimes": _TIMES,
    "UnpackSequence": [
        parts.Element("sequenceUnpackPaddingValue", 0.0),
        Field("sequenceUnpackSuppressMaskOutput", BOOL, False),
    ],
    "Where": [parts.NewAxis()],
}


def current_name(op: str) -> str:
    return OLD_SPELLINGS.get(op, op)


def swaps_inputs(op: str, version: int) -> bool:
    """Whether the file lists the layer's inputs backwards."""
    return version < 14 and current_name(op) == "OptimizedRNNStack"
