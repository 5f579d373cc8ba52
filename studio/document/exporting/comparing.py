"""Runs a model and the file that it was converted to on the same random inputs."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from studio.document.document import Document, Snapshot
from studio.document.running import Runner
from studio.errors import LayerError
from studio.graph import OutputPort
from studio.graph.traversal import downstream
from studio.ops import Analysed, Kind
from studio.progress import Progress
from studio.rewrite.selection import select_outputs
from studio.runtime import tools
from studio.runtime.failures import RunFailure

_RELATIVE = 1e-4
_OF_LARGEST = 1e-5  # sums of large terms leave this much on results near zero
_RANDOM_OPS = ("Random", "Bernoulli", "Multinomial")  # how their names begin

Finding: TypeAlias = tuple[str, bool]  # with whether it is good news


def compare_runs(
    model: Analysed, outputs: Mapping[str, OutputPort], file: Path, progress: Progress
) -> list[Finding]:
    """Raises LayerError if the numbers differ."""
    return compare_models(model, outputs, lambda: Document.open(file, progress).analysis, progress)


def compare_models(
    model: Analysed,
    outputs: Mapping[str, OutputPort],
    converted: Callable[[], Analysed],
    progress: Progress,
) -> list[Finding]:
    """Raises LayerError if the numbers differ."""
    ports, findings = _repeatable(model, outputs)
    if not ports:
        return findings
    with closing(Runner()) as runner:
        runner.worker.start()
        original = Snapshot(select_outputs(model, ports), 0, None)
        try:
            before = runner.run(original, {}, list(ports.values()), progress=progress)
        except LayerError as error:
            return [(f"Not compared, as the model does not run on random inputs: {error}", False)]
        written = converted()
        twins = written.find_tensors(list(ports))
        names = {layer.name for layer in written.layers_of(Kind.INPUT)}
        inputs = {name: given.array for name, given in before.inputs.items() if name in names}
        after = runner.run(Snapshot(written, 1, None), inputs, list(twins.values()), 1, progress)
        largest = 0.0
        for name, port in ports.items():
            difference = _difference(before.tensors[port], after.tensors[twins[name]])
            if difference is None:
                raise LayerError(
                    f"After converting, {name!r} has other values on random inputs, so no file "
                    "was written. Choosing earlier tensors as the outputs may leave that part out.",
                    port.layer,
                )
            largest = max(largest, difference)
    agreement = f"Both versions agree on random inputs; the largest difference is {largest:.2g}."
    return [(agreement, True), *findings]


def compare_with_openvino(model: Analysed, xml: Path, progress: Progress) -> list[Finding]:
    """Refuses nothing: a fault may as well lie with OpenVINO's CPU plugin as with the file."""
    if not tools.has_openvino():
        return [("Not checked in OpenVINO, which is not installed.", True)]
    ports, findings = _repeatable(model, model.outputs())
    if not ports:
        return findings
    try:
        with closing(Runner()) as runner:
            ours = runner.run(Snapshot(model, 0, None), {}, list(ports.values()), 1, progress)
    except LayerError as error:
        return [(f"Not checked in OpenVINO, as the model does not run here: {error}", False)]
    try:
        feeds = {name: given.array for name, given in ours.inputs.items()}
        theirs = tools.run_in_openvino(xml, feeds, progress)
    except RunFailure as failure:
        return [(f"Does not run in OpenVINO on random inputs: {failure}", False)]
    largest = 0.0
    for name, port in ports.items():
        if name not in theirs:
            return [(f"Runs in OpenVINO, but gives no result named {name!r}.", False)]
        if (difference := _difference(ours.tensors[port], theirs[name])) is None:
            return [(f"Runs in OpenVINO, but {name!r} has other values on random inputs.", False)]
        largest = max(largest, difference)
    agreement = f"OpenVINO agrees on random inputs; the largest difference is {largest:.2g}."
    return [(agreement, True), *findings]


def _repeatable(
    model: Analysed, outputs: Mapping[str, OutputPort]
) -> tuple[dict[str, OutputPort], list[Finding]]:
    drawing = (layer.id for layer in model.network if _draws(layer.op.name))
    by_chance = downstream(model.network, drawing)
    ports = {name: port for name, port in outputs.items() if port.layer not in by_chance}
    skipped = (name for name in outputs if name not in ports)
    return ports, [(f"{name!r} is random, so it was not compared.", True) for name in skipped]


def _draws(op: str) -> bool:
    return op.startswith(_RANDOM_OPS) and op != "RandomSampleInclusionFrequency"


def _difference(before: Any, after: Any) -> float | None:
    """None if it is more than rounding explains. Where the original is undefined, anything goes."""
    if isinstance(before, dict) and isinstance(after, dict) and before.keys() == after.keys():
        before, after = list(before.values()), [after[key] for key in before]
    if isinstance(before, list) and isinstance(after, list) and len(before) == len(after):
        parts = [part for part in map(_difference, before, after) if part is not None]
        return max(parts, default=0.0) if len(parts) == len(before) else None
    if isinstance(before, dict | list):
        return None
    if np.asarray(before).dtype.kind in "OU":
        return 0.0 if np.array_equal(before, after) else None
    wanted, found = np.asarray(before, np.float64), np.asarray(after, np.float64)
    # CNTK v1 gives a scalar one axis of size 1.
    if wanted.squeeze().shape != found.squeeze().shape:
        return None
    defined = np.isfinite(wanted)
    wanted, found = wanted[defined], found.reshape(defined.shape)[defined]
    slack = _OF_LARGEST * np.abs(wanted).max(initial=1)
    if not np.allclose(found, wanted, _RELATIVE, slack):
        return None
    return float(np.abs(found - wanted).max(initial=0))
