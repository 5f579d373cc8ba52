"""The ops of ai.onnx.ml for which ONNX has no shape rule, or one that runtimes do not follow."""

from studio.dialects.onnx.operands import option
from studio.dialects.onnx.schema_op import SchemaOp, refines, shaped
from studio.graph import UNKNOWN, Dim
from studio.graph.shapes import element_count
from studio.ops import InferContext, Inferred

DOMAIN = "ai.onnx.ml"


def _rows(ctx: InferContext) -> Dim:
    """A vector is one sample."""
    data = ctx.type(0).shape
    return UNKNOWN if data is None else data[0] if len(data) > 1 else 1


@refines("LinearRegressor SVMRegressor TreeEnsembleRegressor", DOMAIN)
class Regressor(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        return shaped((_rows(ctx), option(ctx, "targets") or option(ctx, "n_targets") or 1))


@refines("FeatureVectorizer", DOMAIN)
class FeatureVectorizer(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        return shaped((_rows(ctx), sum(option(ctx, "inputdimensions") or (UNKNOWN,))))


@refines("ArrayFeatureExtractor", DOMAIN)
class ArrayFeatureExtractor(SchemaOp):
    def rule(self, ctx: InferContext) -> Inferred:
        data, indices = ctx.shape(0, min_rank=1), ctx.type(1).shape
        return shaped(
            (*(data[:-1] or (1,)), UNKNOWN if indices is None else element_count(indices))
        )
