"""Pooling, resizing and detection."""

from studio.convert.opset1.rules import converted, first_revision, rule, setting
from studio.dialects.openvino.operands import constant_ints
from studio.graph import is_static
from studio.ops import LowerContext, Value

# Pairs of coordinate and rounding modes that just repeat each element, given a whole factor.
_REPEATING = {
    ("asymmetric", "floor"),
    ("asymmetric", "simple"),
    ("tf_half_pixel_for_nn", "floor"),
    *(
        (coordinates, rounding)
        for coordinates in ("half_pixel", "pytorch_half_pixel")
        for rounding in ("round_prefer_floor", "round_prefer_ceil")
    ),
}

rule("Proposal", 4)(first_revision)


@rule("MaxPool", 8, 14)
@rule("AvgPool", 14, 16)
def pool(ctx: LowerContext) -> Value:
    if any(step != 1 for step in setting(ctx, "dilations") or ()):
        ctx.refuse("pooling in opset1 has no dilations")
    if setting(ctx, "rounding_type").lower() != "ceil_torch":
        return first_revision(ctx)[0]
    sizes = (ctx.output_type().shape or ())[2:]
    tried = (first_revision(ctx, rounding_type=rounding)[0] for rounding in ("floor", "ceil"))
    fitting = [pooled for pooled in tried if (pooled.type.shape or ())[2:] == sizes]
    if not (sizes and is_static(sizes) and fitting):
        ctx.refuse("neither floor nor ceil is sure to give the sizes that ceil_torch does")
    return fitting[0]


@rule("AdaptiveAvgPool", 8)
@rule("AdaptiveMaxPool", 8)
def adaptive_pool(ctx: LowerContext) -> Value:
    old, new = ctx.shape(0)[2:], constant_ints(ctx, 1)
    if not is_static(old) or any(size % parts for size, parts in zip(old, new, strict=True)):
        ctx.refuse("its windows are not all of one fixed size")
    kernel = tuple(size // parts for size, parts in zip(old, new, strict=True))
    op, none = ctx.op.id.name.removeprefix("Adaptive"), (0,) * len(kernel)
    window = {"kernel": kernel, "strides": kernel, "pads_begin": none, "pads_end": none}
    averaging = {"exclude-pad": True} if op == "AvgPool" else {}
    return ctx.emit(op, ctx.value(0), **window, **averaging)


@rule("Interpolate", 4, 11)
def interpolate(ctx: LowerContext) -> Value:
    shape, result = ctx.shape(0), ctx.output_type().shape or ()
    old, new = shape[2:], result[2:]
    if len(shape) != 4 or shape[:2] != result[:2] or not (is_static(old) and is_static(new)):
        ctx.refuse("it does not resize a fixed height and width to fixed ones")
    if setting(ctx, "antialias") or any((*setting(ctx, "pads_begin"), *setting(ctx, "pads_end"))):
        ctx.refuse("it pads or antialiases")
    if setting(ctx, "shape_calculation_mode").lower() == "scales":
        scales = ctx.array(2 if ctx.op.id.domain == "opset4" else 1)
        ratios = {1.0, *(after / before for before, after in zip(old, new, strict=True))}
        if scales is None or not set(scales.ravel().tolist()) <= ratios:
            ctx.refuse("its scales do not give whole sizes")
    mode, coordinates, rounding = (
        setting(ctx, key).lower()
        for key in ("mode", "coordinate_transformation_mode", "nearest_mode")
    )
    if mode == "nearest":
        whole = all(after % before == 0 for before, after in zip(old, new, strict=True))
        exact = whole and (coordinates, rounding) in _REPEATING
    else:
        exact = mode in ("linear", "linear_onnx") and coordinates in ("asymmetric", "align_corners")
    if not exact:
        ctx.refuse(f"Interpolate-1 has nothing like {mode} with {coordinates} at these sizes")
    return ctx.emit(
        "Interpolate",
        ctx.value(0),
        ctx.ints(new),
        axes=(2, 3),
        mode=mode.removesuffix("_onnx"),
        align_corners=coordinates == "align_corners",
    )


@rule("PriorBox", 8)
def prior_box(ctx: LowerContext) -> Value:
    if setting(ctx, "min_max_aspect_ratios_order") is False and setting(ctx, "max_size"):
        ctx.refuse("PriorBox-1 orders its boxes differently")
    return first_revision(ctx)[0]


@rule("NonMaxSuppression", 3)
def suppression(ctx: LowerContext) -> Value:
    return converted(ctx, first_revision(ctx)[0], ctx.output_type().element)


@rule("DetectionOutput", 8)
def detection_output(ctx: LowerContext) -> Value:
    if not is_static(sizes := (ctx.shape(1)[-1], ctx.shape(2)[-1])):
        ctx.refuse("its number of classes is not fixed")
    priors = sizes[1] // (4 if setting(ctx, "normalized") else 5)
    return first_revision(ctx, num_classes=sizes[0] // max(priors, 1))[0]
