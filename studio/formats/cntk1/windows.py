"""The payloads of convolution, pooling and batch normalisation."""

from studio.formats.cntk1.binary import (
    BOOL,
    F64,
    FLAGS,
    I32,
    SHAPE,
    U32,
    U64,
    Cursor,
    Unfit,
    backwards,
    together,
)
from studio.formats.cntk1.fields import (
    Changed,
    Context,
    Field,
    Fields,
    Implied,
    Part,
    packed,
    read_parts,
    write_parts,
)
from studio.graph import Values

_LAYOUT_CODING = I32.named({0: "HWC", 1: "CHW"})
_LAYOUT = Field("imageLayout", _LAYOUT_CODING, "CHW")
_POOLING_TYPE = I32.named({1: 0, 2: 1})
_STRIDES_2D = together(U64, U64).mapped(backwards, backwards)


def _geometry(window: str, pool: Field, used: set[str]) -> list[Part]:
    """Three ops share it. Of the fields that only some of them need, `used` are attributes."""

    def key(name: str) -> str:
        return name if name in used else f"_{name}"

    return [
        Field(window, SHAPE, None),
        Field(key("mapCount"), SHAPE, (1,)),
        Field("strides", SHAPE, (1,)),
        Field(key("sharing"), FLAGS, (True,)),
        Field("autoPadding", FLAGS, (False,)),
        Field("lowerPad", SHAPE, (0,)),
        Field("upperPad", SHAPE, (0,)),
        pool,
        _LAYOUT,
        Field(key("maxTempMemSizeInSamples"), U64, 0),
        Field(key("transpose"), BOOL, False, since=9),
        Field(key("outputShape"), SHAPE, (0,), since=20),
        Field(key("ceilOutDim"), BOOL, False, since=21),
        Field(key("includePad"), BOOL, False, since=23),
    ]


class _FlatConvolution:
    """Before version 5: two spatial axes, and a kernel that spans the channels."""

    _CODING = together(U64, U64, _STRIDES_2D, U32, _LAYOUT_CODING, BOOL, U64)

    def read(self, cursor: Cursor, context: Context) -> Fields:
        width, height, strides, maps, layout, pads, memory = self._CODING.read(cursor)
        return {
            "kernelShape": (1, height, width),
            "strides": (1, *strides),
            "mapCount": (maps,),
            "sharing": (True,),
            "autoPadding": (pads,),
            "imageLayout": layout,
            "maxTempMemSizeInSamples": memory,
        }

    def write(self, fields: Values, context: Context) -> bytes:
        kernel, strides = fields["kernelShape"], fields.get("strides", (1,))
        strides = strides * 3 if len(strides) == 1 else strides
        maps, pads = fields["mapCount"], set(fields.get("autoPadding", (False,)))
        if (len(kernel), len(strides), len(maps), len(pads)) != (3, 3, 1, 1):
            raise Unfit(
                f"In model version {context.version}, a convolution has a width and a height, "
                "one number of maps, and one value of autoPadding."
            )
        layout, memory = fields.get("imageLayout", "CHW"), fields.get("maxTempMemSizeInSamples", 0)
        values = kernel[2], kernel[1], strides[1:], maps[0], layout, pads.pop(), memory
        return packed(self._CODING, "the geometry", values)


_NO_FIELD = "the file has no field for it"
CONVOLUTION = Changed(
    5,
    [
        Implied("is2D", True, False, "its kernel is a matrix with a row for each map"),
        Implied("transpose", False, False, _NO_FIELD),
        Implied("sharing", (True,), (True,), _NO_FIELD),
        Implied("dilation", (1,), (1,), _NO_FIELD),
        *(Implied(key, (0,), (0,), _NO_FIELD) for key in ("lowerPad", "upperPad", "outputShape")),
        _FlatConvolution(),
    ],
    [
        *_geometry(
            "kernelShape",
            Field("_pool", I32, 0),
            {"mapCount", "sharing", "maxTempMemSizeInSamples", "transpose", "outputShape"},
        ),
        Field("is2D", BOOL, False),
        Field("dilation", SHAPE, (1,), since=18),
    ],
)
POOLING = _geometry(
    "poolingWindowShape", Field("poolingType", _POOLING_TYPE, 0), {"ceilOutDim", "includePad"}
)
UNPOOLING = _geometry("unpoolingWindowShape", Field("_pool", I32, 1), set())
ROI_POOLING = [
    Field("roiOutputShape", SHAPE, None),
    Field("poolingType", _POOLING_TYPE, 0, since=26),
    Field("spatialScale", F64, 1 / 16, since=26),
]


class FlatPooling:
    """MaxPooling and AveragePooling. The layout took the upper half of the width."""

    _CODING = together(U32, _LAYOUT_CODING, U64, _STRIDES_2D)

    def read(self, cursor: Cursor, context: Context) -> Fields:
        width, layout, height, strides = self._CODING.read(cursor)
        return {"poolingWindowShape": (height, width), "strides": strides, "imageLayout": layout}

    def write(self, fields: Values, context: Context) -> bytes:
        window, strides = fields.get("poolingWindowShape", ()), fields.get("strides", (1,))
        if len(window) != 2:
            raise Unfit("Its poolingWindowShape must be a height and a width.")
        strides = strides * 2 if len(strides) == 1 else strides
        values = window[1], fields.get("imageLayout", "CHW"), window[0], strides
        return packed(self._CODING, "the geometry", values)


_SPATIAL = Field("spatial", BOOL, False)
_TIME_CONSTANT = Field("normalizationTimeConstant", F64, 0.0)
_SAMPLES = Field("samplesSeen", U64, 0)
_EPSILON = Field("epsilon", F64, 1e-5)
_ENGINE = Field("useCuDNNEngine", BOOL.mapped(lambda own: not own, lambda cudnn: not cudnn), False)


class _OldNormalisation:
    """Before version 6 the node had revisions of its own."""

    _NEWEST = 0x10004
    _HEAD = (Field("_readable", I32, _NEWEST), Field("_evaluating", BOOL, True), _SPATIAL)

    def _parts(self, revision: int) -> list[Part]:
        parts: list[Part] = [*self._HEAD, _TIME_CONSTANT]
        parts += [_LAYOUT, _SAMPLES] if revision >= 0x10002 else []
        return [*parts, _EPSILON, _ENGINE] if revision >= 0x10003 else parts

    def read(self, cursor: Cursor, context: Context) -> Fields:
        fields = read_parts(self._parts(I32.read(cursor)), cursor, context)
        del fields["_readable"]  # an edited node is written in the newest revision
        return fields

    def write(self, fields: Values, context: Context) -> bytes:
        return I32.pack(self._NEWEST) + write_parts(self._parts(self._NEWEST), fields, context)


BATCH_NORMALIZATION = [
    Changed(
        13,
        [Implied("inverseStdDev", True, False, "the fifth input is 1 / standard deviation")],
        [Implied("inverseStdDev", False, False, "the fifth input is the variance")],
    ),
    Changed(
        6,
        [Implied("blendTimeConstant", 0.0, 0.0, _NO_FIELD), _OldNormalisation()],
        [
            _SPATIAL,
            _TIME_CONSTANT,
            Field("blendTimeConstant", F64, 0.0),
            _LAYOUT,
            Changed(19, [_SAMPLES], [Changed(20, [Field("_unseen", BOOL, False)], [_SAMPLES])]),
            _EPSILON,
            _ENGINE,
        ],
    ),
]
