"""New input shapes and a new batch, from typed text."""

from typing import Literal

from studio import surgery
from studio.errors import EditError
from studio.graph import Shape
from studio.ops import Analysed, Kind
from studio.ops.values import BAD_VALUE, SHAPE
from studio.ui.session import Session
from studio.ui.surgery import fields
from studio.ui.surgery.request import Incomplete, Request


def reshape_fields(session: Session) -> dict[str, fields.Field]:
    batch = fields.text("Batch", hint="Unchanged; a number, or dynamic", offers=["dynamic"])
    shapes = _shape_texts(session.real.analysis).items()
    return {
        "batch": batch,
        **{f"shape of {name}": fields.text(name, text) for name, text in shapes},
    }


def reshape(request: Request) -> surgery.Proposal:
    shapes = {
        name: parse_shape(typed)
        for name, present in _shape_texts(request.model).items()
        if (typed := request.options.get(f"shape of {name}")) and typed != present
    }
    if not (shapes or request["batch"]):
        raise Incomplete("Type a batch size, or change a shape.")
    return request.propose(surgery.reshape, _parse_batch(request["batch"]), shapes)


def parse_shape(text: str) -> Shape:
    try:
        return SHAPE.parse(text)
    except BAD_VALUE:
        raise EditError(f"A shape must be {SHAPE.description}, not {text!r}.") from None


def _parse_batch(text: str) -> int | Literal["dynamic"] | None:
    if text.lower() in ("dynamic", "?", "-1"):
        return "dynamic"
    if text and not text.isdecimal():
        raise EditError(f"The batch must be a number or the word dynamic, not {text!r}.")
    return int(text) if text else None


def _shape_texts(model: Analysed) -> dict[str, str]:
    inputs = model.layers_of(Kind.INPUT)
    return {layer.name: SHAPE.format(layer.attributes.get("shape") or ()) for layer in inputs}
