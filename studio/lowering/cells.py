"""Finds the loops that are exactly an ONNX LSTM or GRU, and the weights that they have there."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import permutations

import numpy as np

from studio.analysis.loops import Loop
from studio.graph import Array, OutputPort, Values
from studio.lowering.algebra import (
    BIAS,
    Equations,
    Factor,
    Form,
    Mismatch,
    Sum,
    Term,
    negated,
    term,
)
from studio.lowering.translation import Translation


@dataclass(frozen=True)
class Cell:
    op: str
    states: list[OutputPort]  # of the delays: the output's, then an LSTM's memory
    inputs: list[OutputPort]  # side by side, they are X
    weights: list[Array]  # W, R and B
    peepholes: Array | None = None
    attributes: Values = field(default_factory=dict)


def find_cell(outer: Translation, loop: Loop, leaving: Sequence[OutputPort]) -> Cell | None:
    """None also if more than the cell's output leaves the loop, since ONNX keeps nothing else."""
    try:
        with np.errstate(all="ignore"):
            equations = Equations(outer, loop)
        given = {_only(equations.sums[port], Form.NEXT) for port in leaving}
        if len(given) == 1:
            states = sorted(equations.updates, key=lambda at: equations.updates[at] not in given)
            if equations.updates[states[0]] in given and len(states) <= 2:
                return _lstm(equations, *states) if len(states) == 2 else _gru(equations, *states)
    except Mismatch:
        pass
    return None


def _lstm(equations: Equations, h: Factor, c: Factor) -> Cell:
    """c' = f c + i g, and h' = o tanh(c')."""
    arguments, new_c = equations.arguments, equations.updates[c]
    output, memory = (arguments.get(equations.updates[state], {}) for state in (h, c))
    o, squashed = _pair(output, Form.SIGMOID, Form.TANH)
    i, g = _pair(memory, Form.SIGMOID, Form.TANH)
    _, f = _pair(memory, Form.STATE, Form.SIGMOID)
    if not (
        _equals(output, {term(o, squashed): 1})
        and _equals(arguments[squashed], {term(new_c): 1})
        and _equals(memory, {term(f, c): 1, term(i, g): 1})
    ):
        raise Mismatch
    gates, zeros = [dict(arguments[gate]) for gate in (i, o, f, g)], _zeros(equations, h)
    seen = zip(gates[:3], (c, new_c, c), strict=True)
    peepholes = np.concatenate([gate.pop(term(state), zeros) for gate, state in seen])
    inputs, weights = _weights(equations, gates, h, [_recurrent(h, gate) for gate in gates])
    return Cell("LSTM", [h.port, c.port], inputs, weights, peepholes if peepholes.any() else None)


def _gru(equations: Equations, h: Factor) -> Cell:
    """h' = (1 - z) g + z h, where a gate r scales h either before or after g's matrix."""
    arguments = equations.arguments
    output = arguments.get(equations.updates[h], {})
    z, g = _pair(output, Form.SIGMOID, Form.TANH)
    for opened, closed in permutations((h, g)):
        if _equals(output, {term(closed): 1, term(z, closed): -1, term(z, opened): 1}):
            update = dict(arguments[z]) if opened == h else negated(arguments[z])
            break
    else:
        raise Mismatch
    candidate = dict(arguments[g])
    if resets_after := any(at.form is Form.GROUP for key in candidate for at in key.factors):
        r, group = _pair(candidate, Form.SIGMOID, Form.GROUP)
        scale = candidate.pop(term(r, group), None)
        if scale is None or arguments[group].keys() - {BIAS, term(h, has_matrix=True)}:
            raise Mismatch
        inner = {key: array * scale for key, array in arguments[group].items()}
    else:
        _, r = _pair(candidate, Form.STATE, Form.SIGMOID)
        if (matrix := candidate.pop(term(h, r, has_matrix=True), None)) is None:
            raise Mismatch
        inner = {term(h, has_matrix=True): matrix}
    gates = [update, dict(arguments[r]), candidate]
    recurrent = [_recurrent(h, gates[0]), _recurrent(h, gates[1]), inner]
    inputs, weights = _weights(equations, gates, h, recurrent)
    return Cell("GRU", [h.port], inputs, weights, None, {"linear_before_reset": int(resets_after)})


def _recurrent(h: Factor, gate: Sum) -> Sum:
    """Takes the state's term out of the gate."""
    key = term(h, has_matrix=True)
    return {key: gate.pop(key)} if key in gate else {}


def _weights(
    equations: Equations, gates: list[Sum], h: Factor, recurrent: list[Sum]
) -> tuple[list[OutputPort], list[Array]]:
    """Only biases and the inputs' matrices may be left in the gates."""
    fed = list(dict.fromkeys(key for gate in gates for key in gate if key != BIAS))
    forms = {(key.has_matrix, *(factor.form for factor in key.factors)) for key in fed}
    if forms != {(True, Form.FED)}:
        raise Mismatch
    zeros = _zeros(equations, h)

    def stacked(sums: list[Sum], factor: Factor) -> Array:
        key = term(factor, has_matrix=True)
        absent = np.broadcast_to(zeros, (equations.width(factor.port), zeros.size))
        return np.concatenate([terms.get(key, absent).T for terms in sums])

    w = np.concatenate([stacked(gates, key.factors[0]) for key in fed], axis=1)
    b = np.concatenate([terms.get(BIAS, zeros) for terms in gates + recurrent])
    return [key.factors[0].port for key in fed], [w, stacked(recurrent, h), b]


def _zeros(equations: Equations, state: Factor) -> Array:
    return np.zeros(equations.width(state.port), np.float32)


def _pair(terms: Sum, *forms: Form) -> tuple[Factor, ...]:
    """The factors of the first term that has these forms."""
    for key in terms:
        if tuple(factor.form for factor in key.factors) == forms:
            return key.factors
    raise Mismatch


def _only(terms: Sum, form: Form) -> Factor:
    (factor,) = _pair(terms, form)
    if not _equals(terms, {term(factor): 1}):
        raise Mismatch
    return factor


def _equals(terms: Sum, wanted: dict[Term, int]) -> bool:
    return terms.keys() == wanted.keys() and all((terms[at] == wanted[at]).all() for at in wanted)
