"""Checks on the inputs of ops, and the reading of those that must be constant."""

from collections.abc import Iterable

from studio.graph import ElementType, is_static
from studio.ops import Attribute, Invalid, LayerContext, LowerContext
from studio.ops.inference import PortRef
from studio.ops.values import STRING, ValueKind


def choice(*choices: str, doc: str = "") -> Attribute[str]:
    """One of some words, by default the first. OpenVINO reads them in either case."""
    spellings = {word.lower(): word for word in choices}

    def spell(word: str) -> str:
        return spellings.get(STRING.coerce(word).lower(), word)

    return Attribute(ValueKind("text", spell, spell), default=choices[0], choices=choices, doc=doc)


def common_element(ctx: LayerContext, ports: Iterable[PortRef]) -> ElementType | None:
    """The element type that all connected ones of these inputs must share."""
    common = None
    for port in filter(ctx.connected, ports):
        element = ctx.type(port).element
        if common and element and element is not common:
            raise Invalid(
                "type-mismatch",
                f"{ctx.label(port)} is {element}, but the input before it is {common}.",
                f"Put a Convert to {common} before it.",
                port,
            )
        common = common or element
    return common


def float_element(ctx: LayerContext, *ports: PortRef) -> ElementType | None:
    element = common_element(ctx, ports)
    if element and not element.is_float:
        raise wrong_element(ctx, ports[0], "floating-point numbers")
    return element


def numeric_element(ctx: LayerContext, *ports: PortRef) -> ElementType | None:
    element = common_element(ctx, ports)
    if element and not (element.is_float or element.is_integer):
        raise wrong_element(ctx, ports[0], "numbers")
    return element


def require_integer_lists(ctx: LayerContext, *ports: PortRef) -> None:
    """Shapes, axes and bounds: whole numbers, as a list or a scalar."""
    for port in filter(ctx.connected, ports):
        given = ctx.type(port)
        if given.element and not given.element.is_integer:
            raise wrong_element(ctx, port, "whole numbers")
        if given.shape is not None:
            ctx.shape(port, max_rank=1)


def wrong_element(ctx: LayerContext, port: PortRef, wanted: str) -> Invalid:
    return Invalid(
        "wrong-type",
        f"{ctx.label(port)} needs {wanted}, but is {ctx.type(port).element}.",
        "Put a Convert before it.",
        port,
    )


def known_ints(ctx: LayerContext, port: PortRef) -> tuple[int, ...] | None:
    values = ctx.dims(port)
    return values if is_static(values) else None


def constant_ints(ctx: LowerContext, port: PortRef) -> tuple[int, ...]:
    if (values := known_ints(ctx, port)) is None:
        ctx.refuse(f"{ctx.label(port)} is known only at run time; connect a constant")
    return values
