"""Turns a loop of CNTK layers into one ONNX LSTM or GRU if it is one, and else into a Scan.

In a Scan's body every sequence keeps its time axis, with one step. So all ops lower there as they
do outside a loop.
"""

from studio.analysis.loops import Loop
from studio.dialects import folding
from studio.dialects.cntk2 import steps
from studio.dialects.cntk2.axes import Sample
from studio.dialects.cntk2.delays import Delay
from studio.dialects.cntk2.primitive import Primitive
from studio.dialects.cntk2.sequences import on_axis_of
from studio.graph import ElementType, Layer, OutputPort, TensorType
from studio.lowering.cells import Cell, find_cell
from studio.lowering.translation import Refusal, Translation
from studio.ops import Value
from studio.ops.emitter import Merging

_TIME_FIRST = (1, 0, 2)  # and back again


def lower_loop(outer: Translation, loop: Loop) -> None:
    _Recurrence(outer, loop).emit()


class _Recurrence:
    def __init__(self, outer: Translation, loop: Loop) -> None:
        self._outer, self._model, self._loop = outer, outer.model, loop
        network = self._model.network
        self._layers = [network.layers[key] for key in loop.members]
        self._members = set(loop.members)
        self._delays = [item for item in self._layers if isinstance(self._model.op(item), Delay)]
        self._first = self._delays[0]
        self._entering = dict.fromkeys(
            source
            for layer in self._layers
            if layer not in self._delays
            for source, _ in network.incoming(layer.id)
            if source.layer not in self._members
        )
        self._scanned = [port for port in self._entering if self._sample(port).is_sequence]
        axes = self._sample(self._first.outputs[0]).axes
        self._on_own_axis = [port for port in self._scanned if self._sample(port).axes == axes]
        self._leaving = [
            port
            for layer in self._layers
            for port in layer.outputs
            if any(target.layer not in self._members for target in network.targets_of(port))
        ]
        self._backward = self._delay(self._first).backward
        self._body = Translation(self._model, outer.emitter.nested(), outer.rules, top_level=False)

    def emit(self) -> None:
        self._check()
        if cell := self._cell():
            self._emit_cell(cell)
        else:
            self._emit_scan()

    def _cell(self) -> Cell | None:
        merging = self._outer.emitter.merging
        offsets = {layer.attributes.get("offset", 1) for layer in self._delays}
        if merging is Merging.NONE or offsets != {1}:
            return None
        cell = find_cell(self._outer, self._loop, self._leaving)
        return cell if cell and (merging is Merging.ALL or cell.peepholes is None) else None

    def _emit_cell(self, cell: Cell) -> None:
        outer, network = self._outer, self._model.network
        like = outer.values[self._on_own_axis[0]]
        states = [self._initial_state(network[port.layer], cell) for port in cell.states]
        with outer.at(self._first) as ctx:
            data = folding.concat(ctx, [outer.values[port] for port in cell.inputs], 2)
            # Going forwards it needs no lengths, since the padding comes last.
            lengths = like.lengths if self._backward else None
            operands = [
                folding.transpose(ctx, data, _TIME_FIRST),
                *(ctx.like(array[None], data) for array in cell.weights),
                lengths and folding.cast(ctx, lengths, ElementType.INT32),
                *states,
                None if cell.peepholes is None else ctx.like(cell.peepholes[None], data),
            ]
            while operands[-1] is None:
                operands.pop()
            result = ctx.emit(
                cell.op,
                *operands,
                hidden_size=cell.weights[1].shape[1],
                direction="reverse" if self._backward else None,
                **cell.attributes,
            )
            result = ctx.emit("Squeeze", result, ctx.ints([1]))
        for port in self._leaving:
            with outer.at(network[port.layer]) as ctx:
                value = folding.transpose(ctx, result, _TIME_FIRST)
                outer.define(port, value.with_lengths(like.lengths))

    def _initial_state(self, layer: Layer, cell: Cell) -> Value | None:
        """None for zeros, which a cell starts from by itself."""
        with self._outer.at(layer) as ctx:
            delay = self._delay(layer)
            known = folding.contents(ctx.value(delay.initial_state))
            if known is not None and not known.any():
                return None
            state = delay.initial_steps(ctx, self._outer.values[cell.inputs[0]])
            return folding.transpose(ctx, state, _TIME_FIRST)

    def _emit_scan(self) -> None:
        like = self._outer.values[self._on_own_axis[0]]
        # Scan can walk backwards, but would then start in the padding of shorter sequences.
        turned = self._backward and like.lengths is not None
        states = []
        for layer in self._delays:
            with self._outer.at(layer) as ctx:
                states.append(self._delay(layer).initial_steps(ctx, like))
        with self._outer.at(self._first) as ctx:
            # Sequences on another axis, which the loop reconciles, may be padded differently.
            scanned = [
                value if port in self._on_own_axis else on_axis_of(ctx, value, like)
                for port in self._scanned
                for value in [self._outer.values[port]]
            ]
            scanned = [steps.reversed_in_time(ctx, item) if turned else item for item in scanned]
            scanned = [ctx.emit("Unsqueeze", item, ctx.ints([2])) for item in scanned]
        self._build_body(states)
        with self._outer.at(self._first) as ctx:
            direction = [int(self._backward and not turned)]
            attributes = {
                "num_scan_inputs": len(scanned),
                "scan_input_axes": [1] * len(scanned),
                "scan_input_directions": direction * len(scanned),
                "scan_output_axes": [1] * len(self._leaving),
                "scan_output_directions": direction * len(self._leaving),
            }
            count, body = len(states) + len(self._leaving), {"body": self._body.emitter}
            results = ctx.emitter.emit_many("Scan", [*states, *scanned], attributes, count, body)
        for port, stack in zip(self._leaving, results[len(states) :], strict=True):
            with self._outer.at(self._model.network[port.layer]) as ctx:
                value = ctx.emit("Squeeze", stack, ctx.ints([2])).with_lengths(like.lengths)
                self._outer.define(port, steps.reversed_in_time(ctx, value) if turned else value)

    def _build_body(self, states: list[Value]) -> None:
        body, network = self._body, self._model.network
        body.values.update({port: self._outer.values[port] for port in self._entering})
        held = [
            body.emitter.input(f"{layer.name}/state", state.type)
            for layer, state in zip(self._delays, states, strict=True)
        ]
        for port in self._scanned:
            name = f"{self._first.name}/step/{network.tensor_name(port)}"
            body.values[port] = body.emitter.input(name, _one_step(self._outer.values[port].type))
        for layer, state in zip(self._delays, held, strict=True):
            with body.at(layer) as ctx:
                body.define(layer.outputs[0], self._delay(layer).oldest(ctx, state))
        for layer in self._layers:
            if layer not in self._delays:
                body.layer(layer)
        results = []
        for layer, state in zip(self._delays, held, strict=True):
            with body.at(layer) as ctx:
                results.append(self._delay(layer).advanced(ctx, state))
        for place, value in enumerate([*results, *(body.values[port] for port in self._leaving)]):
            # One value may leave the body twice, and each time it needs a name of its own.
            named = f"{self._first.name}/result{place}"
            body.emitter.output(body.emitter.emit("Identity", value), named)

    def _check(self) -> None:
        if not self._on_own_axis:
            raise Refusal(self._first, "no sequence enters its loop, so it has no length.")
        for layer in self._layers:
            op = self._model.op(layer)
            if isinstance(op, Delay):
                if op.backward != self._backward:
                    raise Refusal(layer, "its loop has both a PastValue and a FutureValue.")
                if self._model.network.sources[layer.inputs[1]].layer in self._members:
                    raise Refusal(layer, "its initial state depends on its own loop.")
            elif isinstance(op, Primitive) and not op.is_stepwise(layer):
                raise Refusal(layer, "it needs whole sequences, so it cannot be part of a loop.")
            elif not all(self._sample(port).is_sequence for port in layer.outputs):
                raise Refusal(layer, "it gives no sequence, so it cannot be part of a loop.")

    def _delay(self, layer: Layer) -> Delay:
        op = self._model.op(layer)
        assert isinstance(op, Delay)
        return op

    def _sample(self, port: OutputPort) -> Sample:
        return Sample.of(self._model.type(port))


def _one_step(type: TensorType) -> TensorType:
    return type if type.shape is None else type.with_shape(type.shape[0], 1, *type.shape[2:])
