"""The inspector's page for one layer."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QPushButton

from studio.convert.provenance import provenance_of
from studio.document import node_groups
from studio.document.scopes import feed_of
from studio.document.weights import weight_in
from studio.graph import ElementType, InputPort, Layer, LayerId, Port, Role, Severity, Tensor
from studio.ops import Attribute, Kind, values
from studio.rewrite import Edit
from studio.rewrite.freezing import is_frozen, set_frozen
from studio.ui.fixing import Fixer
from studio.ui.panels.editors import (
    ChoiceEditor,
    Editor,
    TextEditor,
    editor_kind,
    improvised_spec,
    is_typeable,
    make_editor,
    tensor_kind,
)
from studio.ui.panels.fix_buttons import FixButtons
from studio.ui.panels.form import ElidedLabel, Form
from studio.ui.panels.op_documentation import FoldedText, documentation
from studio.ui.panels.share_button import ShareButton, ask_to_discard
from studio.ui.session import Session
from studio.ui.text import plain_label, plain_tooltip

_MAX_PORT_ROWS = 40
_OUTPUT_COUNT = Attribute(values.INT, key="count")
_MEMBER = Attribute(values.BOOL, key="member")
_FROZEN = Attribute(values.BOOL, key="frozen")
_MAX_OUTPUTS = 1024


@dataclass(frozen=True)
class _Field:
    editor: Editor
    read: Callable[[], Any]
    attribute: str | None = None


class LayerForm(Form):
    """`refresh` updates it in place, which keeps the focus, for as long as `structure` holds."""

    def __init__(self, session: Session, layer: LayerId, fixer: Fixer) -> None:
        self._fixer = fixer
        self._session, self._model, self._id = session, session.model, layer
        self._op = op = self._model.op(layer)
        super().__init__(
            str(self._layer.op), "Unknown op" if op.kind is Kind.UNKNOWN else op.category
        )
        self.editors: dict[str, Editor] = {}
        self.share_buttons: dict[str, ShareButton] = {}
        self._fields: list[_Field] = []
        self._types: list[tuple[ElidedLabel, Callable[[], str]]] = []
        self.built_for = self.structure()
        self.problems = plain_label(role="error", wrap=True)
        self.problems.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
        self.add_wide(self.problems)
        self.fixes = FixButtons(fixer)
        self.add_wide(self.fixes)
        self._add_field(
            "Name",
            TextEditor(values.STRING, ""),
            lambda: self._layer.name,
            lambda edit, name: edit.rename(layer, name or ""),
        )
        self._add_bodies()
        self._add_attributes()
        self._add_weights()
        self._add_groups()
        self._add_inputs()
        self._add_outputs()
        if origin := provenance_of(self._layer):
            self.add_heading("Provenance")
            self.add_row("Made by", origin.made_by)
            self.add_row("Replaces", f"{origin.layer} ({origin.op})")
        if text := documentation(op):
            self.add_heading("About")
            self.about = FoldedText(text)
            self.add_wide(self.about)
        self.refresh()

    @property
    def _layer(self) -> Layer:
        return self._model.network[self._id]

    def structure(self) -> object:
        layer = self._layer
        editors = [(spec.key, editor_kind(spec, self._value(spec))) for spec in self._specs()]
        tensors = [v.element for v in layer.attributes.values() if isinstance(v, Tensor)]
        inputs = [(self._is_typed_in(port), self._element_of(port)) for port in layer.inputs]
        feed = feed_of(self._model, self._id)
        ports = inputs, len(layer.output_slots), self._weights()
        return layer.id, layer.op, feed, editors, tensors, ports, self._shows_groups

    def refresh(self) -> None:
        problems = self._session.problems_of(self._id)
        self.problems.setText("\n".join(f"{item.message} {item.hint}".strip() for item in problems))
        self.problems.setVisible(bool(problems))
        has_error = any(item.severity is Severity.ERROR for item in problems)
        self.problems.setProperty("role", "error" if has_error else "warning")
        self.problems.style().polish(self.problems)
        self.fixes.offer(self._fixer.at(self._id))
        at_fault = {item.attribute for item in problems if item.attribute}
        for field in self._fields:
            field.editor.show(field.read())
            field.editor.mark(field.attribute in at_fault)
        for label, describe in self._types:
            label.setText(describe())
        for button in self.share_buttons.values():
            button.refresh()

    def _specs(self) -> list[Attribute[Any]]:
        stored, known = self._layer.attributes, self._op.attributes
        # A setting steers generated weights; a layer with trained ones has none.
        specs = [s for s in known.values() if not s.hidden and (s.key in stored or not s.setting)]
        if node_groups.has_groups(self._model, self._layer):
            specs = [spec for spec in specs if spec.key != node_groups.GROUPS]
        specs.sort(key=lambda spec: not spec.setting)
        return specs + [improvised_spec(key, stored[key]) for key in stored if key not in known]

    def _value(self, spec: Attribute[Any]) -> Any:
        return self._layer.attributes.get(spec.key, spec.default)

    def _add_attributes(self) -> None:
        specs = self._specs()
        if specs:
            self.add_heading("Attributes")
        for spec in specs:
            value = self._value(spec)
            write = partial(self._write_attribute, spec.key)
            name = spec.key.replace("_", " ") if spec.setting else spec.key
            read = partial(self._value, spec)
            self._add_field(name, make_editor(spec, value), read, write, spec)
            if isinstance(value, Tensor) and is_typeable(value):
                self._add_element_choice(spec.key)
        if self._op.makes_weights:
            self.reinitialise = QPushButton("Re-initialise Weights")
            self.reinitialise.setToolTip("Replace the weights with fresh ones of the right shape")
            self.reinitialise.clicked.connect(self._ask_to_reinitialise)
            self.add_wide(self.reinitialise)

    def _add_bodies(self) -> None:
        """The ways into the layer, or for a body's input, what comes in."""
        session, model, layer = self._session, self._model, self._id
        for key in self._layer.bodies:
            button = QPushButton(f"Open {key}".replace("&", "&&"))
            button.clicked.connect(lambda _=False, key=key: session.enter(layer, key))
            self.add_wide(button)
        if feed := feed_of(model, layer):
            self.add_row("Fed by", feed.name)

    def _weights(self) -> dict[Port, LayerId]:
        """The constants with weights that the layer reads, or is, by the port in question."""
        model, layer = self._model, self._layer
        if weight_in(model, model.network, layer):
            return {layer.outputs[0]: layer.id}
        return {
            port: source.layer
            for source, port in model.network.incoming(layer.id)[:_MAX_PORT_ROWS]
            if (tensor := weight_in(model, model.network, model.network[source.layer]))
            if tensor.count > 1 or self._op.role(layer, port.slot) is Role.WEIGHTS
        }

    def _add_weights(self) -> None:
        def freeze(constant: LayerId, edit: Edit, frozen: bool) -> None:
            set_frozen(edit, constant, frozen)

        if weights := self._weights():
            self.add_heading("Weights")
        for port, constant in weights.items():
            name = "" if constant == self._id else self._op.input_label(self._layer, port.slot)
            read, write = partial(is_frozen, self._model, constant), partial(freeze, constant)
            self._add_field(f"{name} frozen".strip(), make_editor(_FROZEN, False), read, write)
            self.share_buttons[name] = ShareButton(self._session, port)
            self.add_row(f"{name} sharing".strip(), self.share_buttons[name])

    @property
    def _shows_groups(self) -> bool:
        """Outside CNTK v1, only once the network has groups, since most never will."""
        has_table = node_groups.TABLE in self._model.network.properties
        is_node = bool(self._layer.output_slots)
        return node_groups.has_groups(self._model, self._layer) or (has_table and is_node)

    def _add_groups(self) -> None:
        def is_member(group: str) -> bool:
            return node_groups.is_member(self._model, self._layer, group)

        def write(group: str, edit: Edit, member: bool) -> None:
            from studio.surgery.groups import set_members

            set_members(edit, self._model, group, [self._layer], member)

        if self._shows_groups:
            self.add_heading("Node groups")
            for name in node_groups.NAMES:
                editor = make_editor(_MEMBER, False)
                self._add_field(name, editor, partial(is_member, name), partial(write, name))

    def _write_attribute(self, key: str, edit: Edit, value: Any) -> None:
        edit.set_attribute(self._id, key, value)

    def _add_element_choice(self, key: str) -> None:
        def cast(edit: Edit, element: ElementType) -> None:
            present = self._layer.attributes[key].array().astype(element.dtype)
            edit.set_attribute(self._id, key, present)

        plain = [e for e in ElementType if is_typeable(Tensor(e, (), b""))]
        self._add_field(
            "element", ChoiceEditor(plain), lambda: self._layer.attributes[key].element, cast
        )

    def _add_inputs(self) -> None:
        layer = self._layer
        if layer.input_slots:
            self.add_heading("Inputs")
        for port in layer.inputs[:_MAX_PORT_ROWS]:
            name = self._op.input_label(layer, port.slot)
            if self._is_typed_in(port):
                editor = TextEditor(tensor_kind(self._element_of(port)), "wire it, or type values")
                read, write = partial(self._constant_at, port), partial(self._write_constant, port)
                self._add_field(name, editor, read, write)
            else:
                self._add_type_row(name, partial(self._describe_input, port))
        self._note_rest(len(layer.input_slots))

    def _add_outputs(self) -> None:
        layer, op = self._layer, self._op
        if layer.output_slots:
            self.add_heading("Outputs")
        can_vary = any(port.variadic or port.optional for port in op.outputs)
        if can_vary and not layer.bodies and op.output_count(layer.attributes) is None:
            self._add_field(
                "count",
                make_editor(_OUTPUT_COUNT, 1),
                lambda: len(self._layer.output_slots),
                lambda edit, count: edit.set_output_count(layer, min(max(count, 1), _MAX_OUTPUTS)),
            )
        for port in layer.outputs[:_MAX_PORT_ROWS]:
            self._add_type_row(op.output_label(port.slot), partial(self._describe, port))
            self._add_type_row("", partial(self._model.network.tensor_name, port))
        self._note_rest(len(layer.output_slots))

    def _note_rest(self, count: int) -> None:
        if count > _MAX_PORT_ROWS:
            self.add_row("", f"and {count - _MAX_PORT_ROWS} more")

    def _add_type_row(self, name: str, describe: Callable[[], str]) -> None:
        self._types.append((label := ElidedLabel(role="muted"), describe))
        self.add_row(name, label)

    def _describe(self, port: Port) -> str:
        fact = self._model.fact(port)
        return "not known yet" if fact.blocked else str(fact.type)

    def _describe_input(self, port: InputPort) -> str:
        return self._describe(port) if self._model.network.source_of(port) else "not connected"

    def _constant_at(self, port: InputPort) -> Tensor | None:
        source = self._model.network.source_of(port)
        is_constant = source and self._model.op(source.layer).kind is Kind.CONSTANT
        return self._model.fact(port).constant if is_constant else None

    def _element_of(self, port: InputPort) -> ElementType | None:
        constant = self._constant_at(port)
        return constant.element if constant else None

    def _is_typed_in(self, port: InputPort) -> bool:
        """Whether the port takes a small constant, such as a shape, that can be typed here."""
        role = self._op.role(self._layer, port.slot)
        if port.slot == self._op.data_slot or role is not Role.DATA:
            return False
        constant = self._constant_at(port)
        return is_typeable(constant) if constant else not self._model.network.source_of(port)

    def _write_constant(self, port: InputPort, edit: Edit, tensor: Tensor | None) -> None:
        if tensor is None:
            edit.clear_input(port)
        else:
            edit.set_constant(port, tensor)

    def _add_field(
        self,
        name: str,
        editor: Editor,
        read: Callable[[], Any],
        write: Callable[[Edit, Any], object],
        spec: Attribute[Any] | None = None,
    ) -> None:
        def enter(value: Any) -> None:
            if not self._session.edit(f"Change {name}", lambda edit: write(edit, value)):
                editor.show(read())

        def reject(reason: str) -> None:
            self._session.refused.emit(f"{name}: {reason}")
            editor.show(read())

        editor.entered.connect(enter)
        editor.rejected.connect(reject)
        editor.widget.setToolTip(plain_tooltip(spec.doc if spec else ""))
        self._fields.append(_Field(editor, read, spec.key if spec else None))
        self.editors[spec.key if spec else name] = editor
        self.add_row(name, editor.widget, spec.doc if spec else "")

    def _ask_to_reinitialise(self) -> None:
        session, layer = self._session, self._layer

        def reinitialise() -> None:
            session.edit("Re-initialise Weights", lambda edit: edit.initialise_weights(layer))

        ports = [p for p in layer.inputs if self._op.role(layer, p.slot) is Role.WEIGHTS]
        if all(tensor.generated for tensor in filter(None, map(self._constant_at, ports))):
            reinitialise()
            return
        text = f"Discard the trained weights of {layer.name!r} for random ones?"
        ask_to_discard(self, "Re-initialise Weights", text, reinitialise)
