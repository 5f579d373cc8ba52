"""The common ops of ONNX Runtime's own domain, so that shapes continue past them."""

from typing import NamedTuple

from onnx import defs, helper
from onnx.defs import OpSchema

from studio.dialects.onnx.dense import Product, transposed
from studio.dialects.onnx.elementwise import Broadcasting
from studio.dialects.onnx.operands import option
from studio.dialects.onnx.pooling import GlobalPool, Pool
from studio.dialects.onnx.schema_op import SchemaOp, refines, shaped
from studio.dialects.onnx.traits import by_name
from studio.graph import Shape
from studio.ops import InferContext, Inferred, Undetermined

DOMAIN = "com.microsoft"


class _Signature(NamedTuple):
    """A port is a name, then ? if it is optional, then :T if it shares its type with others."""

    inputs: str
    outputs: str = "Y:T"
    like: str = ""  # the standard op whose attributes it has
    defaults: tuple[tuple[str, int | float | str], ...] = ()  # of its further attributes


_QUANTISED = "X:T X_scale X_zero_point? Y_scale Y_zero_point?"
_CHANNELS_LAST = (("channels_last", 0),)
_ACTIVATION = (("activation", ""),)
_NORM_OUTPUTS = "output:T mean? inv_std_var? input_skip_bias_sum?:T"
_EPSILON = (("epsilon", 1e-12),)
_TRANSPOSES = ("transA", "transB", "transBatchA", "transBatchB")

_SIGNATURES = by_name(
    {
        "Gelu": _Signature("X:T"),
        "QuickGelu": _Signature("X:T", defaults=(("alpha", 1.702),)),
        "FastGelu": _Signature("X:T bias?:T"),
        "BiasGelu": _Signature("A:T B:T"),
        "FusedConv": _Signature("X:T W:T B?:T Z?:T", like="Conv", defaults=_ACTIVATION),
        "FusedGemm": _Signature("A:T B:T C?:T", like="Gemm", defaults=_ACTIVATION),
        "FusedMatMul": _Signature(
            "A:T B:T", defaults=(("alpha", 1.0), *((key, 0) for key in _TRANSPOSES))
        ),
        "SkipLayerNormalization": _Signature(
            "input:T skip:T gamma beta? bias?", _NORM_OUTPUTS, defaults=_EPSILON
        ),
        "SkipSimplifiedLayerNormalization": _Signature(
            "input:T skip:T gamma bias?", _NORM_OUTPUTS, defaults=_EPSILON
        ),
        "QuantizeLinear": _Signature("x y_scale y_zero_point?:T"),
        "DequantizeLinear": _Signature("x x_scale:T x_zero_point?"),
        "QLinearAdd QLinearMul": _Signature(
            "A:T A_scale A_zero_point? B:T B_scale B_zero_point? C_scale C_zero_point?"
        ),
        "QLinearSigmoid": _Signature(_QUANTISED),
        "QLinearSoftmax": _Signature(_QUANTISED, like="Softmax"),
        "QLinearLeakyRelu": _Signature(_QUANTISED, like="LeakyRelu"),
        "QLinearAveragePool": _Signature(_QUANTISED, like="AveragePool", defaults=_CHANNELS_LAST),
        "QLinearGlobalAveragePool": _Signature(_QUANTISED, defaults=_CHANNELS_LAST),
        "DynamicQuantizeMatMul": _Signature("A:T B b_scale b_zero_point? bias?"),
        "MatMulIntegerToFloat": _Signature(
            "A B a_scale:T b_scale a_zero_point? b_zero_point? bias?"
        ),
    }
)


def schema(name: str) -> OpSchema | None:
    if (signature := _SIGNATURES.get(name)) is None:
        return None
    inputs, outputs = ([_port(text) for text in side.split()] for side in signature[:2])
    tensors = list(defs.get_schema("Size").type_constraints[0].allowed_type_strs)
    borrowed = defs.get_schema(signature.like).attributes.values() if signature.like else ()
    own = (
        OpSchema.Attribute(key, helper.make_attribute(key, value))
        for key, value in signature.defaults
    )
    return OpSchema(
        name,
        DOMAIN,
        1,
        f"ONNX Runtime's {name}. Other runtimes may lack it.",
        inputs=inputs,
        outputs=outputs,
        type_constraints=[
            (variable, tensors, "") for variable in {port.type_str for port in inputs + outputs}
        ],
        attributes=[*borrowed, *own],
    )


def _port(text: str) -> OpSchema.FormalParameter:
    label, _, variable = text.partition(":")
    name, options = label.removesuffix("?"), OpSchema.FormalParameterOption
    optional = options.Optional if label.endswith("?") else options.Single
    return OpSchema.FormalParameter(name, variable or f"T_{name}", param_option=optional)


@refines("FusedMatMul", DOMAIN)
class FusedMatMul(Product):
    def operand(self, ctx: InferContext, slot: int) -> Shape:
        shape, side = super().operand(ctx, slot), "AB"[slot]
        if option(ctx, f"transBatch{side}") and len(shape) > 2:
            shape = (*shape[1:-1], shape[0], shape[-1])
        return transposed(shape) if option(ctx, f"trans{side}") else shape


@refines("QLinearAdd QLinearMul", DOMAIN)
class QLinearBinary(Broadcasting):
    def operand_slots(self, ctx: InferContext) -> tuple[int, int]:
        return 0, 3


@refines("QLinearAveragePool", DOMAIN)
class QLinearAveragePool(Pool):
    def rule(self, ctx: InferContext) -> Inferred:
        if option(ctx, "channels_last"):
            raise Undetermined
        return super().rule(ctx)


@refines("QLinearGlobalAveragePool", DOMAIN)
class QLinearGlobalAveragePool(GlobalPool):
    def rule(self, ctx: InferContext) -> Inferred:
        if not option(ctx, "channels_last"):
            return super().rule(ctx)
        data = ctx.shape(0, min_rank=2)
        return shaped((data[0], *(1,) * (len(data) - 2), data[-1]))


@refines("SkipLayerNormalization SkipSimplifiedLayerNormalization", DOMAIN)
class SkipNormalisation(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        same = shaped(ctx.shape(0))
        return [same, shaped(None), shaped(None), same]
