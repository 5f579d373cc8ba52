"""Runs a model and the file that it was converted to on the same random inputs."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import TypeAlias

from studio.document.comparing import DoesNotRun, compare, difference, repeatable
from studio.document.document import Document, Snapshot
from studio.document.running import Runner
from studio.errors import LayerError
from studio.graph import OutputPort
from studio.ops import Analysed
from studio.progress import Progress
from studio.runtime import tools
from studio.runtime.failures import RunFailure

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
    try:
        found = compare(model, outputs, converted, progress)
    except DoesNotRun as error:
        return [(f"Not compared, as the model does not run on random inputs: {error}", False)]
    for name in found.differing:
        raise LayerError(
            f"After converting, {name!r} has other values on random inputs, so no file "
            "was written. Choosing earlier tensors as the outputs may leave that part out.",
            outputs[name].layer,
        )
    text = f"Both versions agree on random inputs; the largest difference is {found.largest:.2g}."
    return ([(text, True)] if found.differences else []) + _left_out(found.random)


def compare_with_openvino(model: Analysed, xml: Path, progress: Progress) -> list[Finding]:
    """Refuses nothing: a fault may as well lie with OpenVINO's CPU plugin as with the file."""
    if not tools.has_openvino():
        return [("Not checked in OpenVINO, which is not installed.", True)]
    ports = repeatable(model, model.outputs())
    findings = _left_out(name for name in model.outputs() if name not in ports)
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
        if (apart := difference(ours.tensors[port], theirs[name])) is None:
            return [(f"Runs in OpenVINO, but {name!r} has other values on random inputs.", False)]
        largest = max(largest, apart)
    agreement = f"OpenVINO agrees on random inputs; the largest difference is {largest:.2g}."
    return [(agreement, True), *findings]


def _left_out(random: Iterable[str]) -> list[Finding]:
    return [(f"{name!r} is random, so it was not compared.", True) for name in random]
