"""Runs a model and the file that it was converted to on the same random inputs."""

from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from studio.document.document import Document, Snapshot
from studio.document.running import Runner
from studio.errors import LayerError
from studio.graph import OutputPort
from studio.graph.traversal import downstream
from studio.ops import Analysed, Kind
from studio.progress import Progress
from studio.rewrite.selection import select_outputs

_RELATIVE = 1e-4
_OF_LARGEST = 1e-5  # sums of large terms leave this much on results near zero


def compare_runs(
    model: Analysed, outputs: Mapping[str, OutputPort], file: Path, progress: Progress
) -> list[tuple[str, bool]]:
    """Findings, each with whether it is good news. Raises LayerError if the numbers differ."""
    drawing = (layer.id for layer in model.network if layer.op.name == "RandomSample")
    by_chance = downstream(model.network, drawing)
    ports = {name: port for name, port in outputs.items() if port.layer not in by_chance}
    skipped = (name for name in outputs if name not in ports)
    findings = [(f"{name!r} is random, so it was not compared.", True) for name in skipped]
    if not ports:
        return findings
    with closing(Runner()) as runner:
        runner.worker.start()
        original = Snapshot(select_outputs(model, ports), 0, None)
        try:
            before = runner.run(original, {}, list(ports.values()), progress=progress)
        except LayerError as error:
            return [(f"Not compared, as the model does not run on random inputs: {error}", False)]
        written = Document.open(file, progress).analysis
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


def _difference(before: object, after: object) -> float | None:
    """None if it is more than rounding explains. Where the original is undefined, anything goes."""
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
