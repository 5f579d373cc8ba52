"""Writes a model in a chosen format, and reports what was checked about the result."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from studio.document.document import Snapshot
from studio.document.running import Runner, named_ports
from studio.errors import Cancelled, StudioError
from studio.formats import FORMATS, write_model
from studio.lowering import lower, require_sound
from studio.ops import Analysed
from studio.progress import Progress, silent
from studio.rewrite.selection import select_outputs
from studio.runtime.failures import RunFailure


@dataclass(frozen=True)
class ExportReport:
    path: Path
    format: str  # as `Document.format`, or "project"
    checks: tuple[str, ...] = ()  # each check that was made, with its result
    passed: bool = True  # False if one of them found something


def export_snapshot(
    snapshot: Snapshot,
    path: Path,
    to: str | None = None,
    outputs: Sequence[str] | None = None,
    progress: Progress = silent,
) -> ExportReport:
    """With `outputs`, only what those tensors need is written."""
    export = _choose(snapshot.model, path, to)
    if outputs:
        chosen = select_outputs(snapshot.model, named_ports(snapshot.model, outputs))
        snapshot = replace(snapshot, model=chosen)
    return export(snapshot, path, progress)


def _to_project(snapshot: Snapshot, path: Path, progress: Progress) -> ExportReport:
    write_model(snapshot.model, path, "project", progress)
    return ExportReport(path, "project")


def _to_own_ir(snapshot: Snapshot, path: Path, progress: Progress) -> ExportReport:
    write_model(snapshot.model, path, "ir", progress)
    return ExportReport(path, _format_of(snapshot.model))


def _to_onnx(snapshot: Snapshot, path: Path, progress: Progress) -> ExportReport:
    model = snapshot.model
    converted = model.dialect.name != "onnx"
    with closing(Runner()) as runner:
        runner.worker.start()
        if converted:
            require_sound(model)  # lowering would look only at what the connected outputs need
            model = lower(model, named_ports(model, None), progress=progress).model
        checks = _OnnxChecks(runner, snapshot, converted, progress)
        write_model(model, path, "onnx", progress, checks.apply)
    return ExportReport(path, _format_of(model), tuple(checks.results), checks.passed)


class _OnnxChecks:
    """The export is not compared with our own run: that is the same conversion."""

    def __init__(
        self, runner: Runner, snapshot: Snapshot, converted: bool, progress: Progress
    ) -> None:
        self._runner, self._snapshot = runner, snapshot
        self._converted, self._progress = converted, progress
        self.results: list[str] = []
        self.passed = True

    def apply(self, file: Path) -> None:
        diagnostics = self._snapshot.model.diagnostics
        if missing := [item.message for item in diagnostics if item.code == "missing-weights"]:
            self._found(f"Not checked. {missing[0]}")
            return
        self._apply_checker(file)
        self._try_run(file)

    def _apply_checker(self, file: Path) -> None:
        try:
            self._runner.worker.check(file, self._progress)
        except RunFailure as failure:
            if self._converted:
                raise StudioError(
                    f"The converted model fails ONNX's checker, so no file was written: {failure} "
                    "Choosing earlier tensors as the outputs may leave that part out."
                ) from None
            self._found(f"Fails ONNX's full checker: {failure}")
        else:
            self.results.append("Passes ONNX's full checker.")

    def _try_run(self, file: Path) -> None:
        try:
            inputs = self._runner.random_inputs(self._snapshot, self._progress)
            feeds = {name: prepared.array for name, prepared in inputs.items()}
            notes = self._runner.worker.run(file, feeds, progress=self._progress).notes
        except Cancelled:
            raise
        except StudioError as error:
            node = error.node if isinstance(error, RunFailure) else None
            place = f", at {node!r}" if node else ""
            self._found(f"Does not run in ONNX Runtime on random inputs{place}: {error}")
            return
        if notes:
            self._found(" ".join(("Runs on random inputs, but not in plain ONNX Runtime.", *notes)))
        else:
            self.results.append("Runs in ONNX Runtime on random inputs; no values were compared.")

    def _found(self, finding: str) -> None:
        self.results.append(finding)
        self.passed = False


_Export = Callable[[Snapshot, Path, Progress], ExportReport]


@dataclass(frozen=True)
class _Target:
    suffix: str
    export: _Export


# What any model can become, by the name that `to` takes.
_TARGETS = {
    "onnx": _Target(FORMATS["onnx"].suffix, _to_onnx),
    "project": _Target(FORMATS["project"].suffix, _to_project),
}


def _targets(model: Analysed) -> Mapping[str, _Target]:
    if model.dialect.name in FORMATS["ir"].dialects:
        return {_format_of(model): _Target(FORMATS["ir"].suffix, _to_own_ir), **_TARGETS}
    return _TARGETS


def _choose(model: Analysed, path: Path, to: str | None) -> _Export:
    targets = _targets(model)
    listed = ", ".join(f"{name} ({target.suffix})" for name, target in targets.items())
    if to is None:
        for target in targets.values():
            if path.suffix.lower() == target.suffix:
                return target.export
        raise StudioError(
            f"The suffix of {path.name} stands for no format that is available for this model. "
            f"Change it, or name the format. Available: {listed}."
        )
    if to not in targets:
        raise StudioError(f"Export to {to!r} is not available for this model. Available: {listed}.")
    return targets[to].export


def _format_of(model: Analysed) -> str:
    return str(model.network.properties["format"])
