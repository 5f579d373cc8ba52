"""Lets several layers read one constant, or gives them copies of their own."""

from collections.abc import Iterable
from dataclasses import replace

from studio.errors import EditError
from studio.graph import InputPort, LayerRef
from studio.rewrite.edit import Edit
from studio.rewrite.freezing import is_frozen, set_frozen


def share(edit: Edit, kept: LayerRef, ports: Iterable[InputPort]) -> None:
    """Feed these inputs with `kept`. Constants that nothing reads any more are removed."""
    constant = edit.layer(kept)
    wanted = constant.attributes["value"].type
    for port in ports:
        source = edit.network.source_of(port)
        assert source is not None
        if source.layer == constant.id:
            continue
        old = edit.layer(source.layer)
        if (present := old.attributes["value"].type) != wanted:
            raise EditError(
                f"{edit.layer(port.layer).name!r} cannot use {constant.name!r}, which is {wanted}, "
                f"in place of {old.name!r}, which is {present}."
            )
        edit.clear_input(port)
        edit.connect(constant.outputs[0], port)


def unshare(edit: Edit, ports: Iterable[InputPort]) -> None:
    """Give each of these inputs a copy of its constant, unless it is the only reader."""
    for port in ports:
        source = edit.network.source_of(port)
        if source is None or len(edit.network.targets_of(source)) == 1:
            continue
        shared, user = edit.layer(source.layer), edit.layer(port.layer)
        name = f"{user.name}.{edit.op(user).input_label(user, port.slot)}"
        # The record and the slots stay behind: they hold the original's identity in its file.
        template = replace(edit.op(shared).template(), name=name, attributes=shared.attributes)
        copy = edit.insert(template)
        set_frozen(edit, copy, is_frozen(edit, shared))
        edit.rewire(copy.outputs[0], port)
