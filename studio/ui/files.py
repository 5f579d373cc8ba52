"""New, open, save and export as the user meets them: dialogs, questions and background work."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtCore import QTimer
from PySide6.QtWidgets import QMessageBox

from studio.document import Document
from studio.document.lengths import sequence_inputs
from studio.document.saving import is_project, native_suffix, save_snapshot
from studio.document.templates import from_template
from studio.errors import Cancelled, StudioError
from studio.progress import Progress
from studio.ui.dialogs import ask_for_models, ask_for_new_file
from studio.ui.example import example_document, example_inputs
from studio.ui.jobs import Job
from studio.ui.notices import NoticeKind
from studio.ui.settings import recent_files, remember_file
from studio.ui.text import describe_failure, message_box
from studio.ui.workspace import Loaded, Workspace, finish_typing

if TYPE_CHECKING:
    from studio.ui.window import MainWindow

Then = Callable[[], object]

_PROJECT = "Network Studio project", ".studio"
_WEIGHT_FILES = ("Safetensors", ".safetensors"), ("NumPy arrays", ".npz")


class FileCommands:
    """One job at a time; later commands wait."""

    def __init__(self, window: MainWindow) -> None:
        self._window = window
        self._job: Job | None = None
        self._loading = False
        self._waiting: list[Then] = []

    @property
    def busy(self) -> bool:
        return self._job is not None

    @property
    def writing(self) -> bool:
        return self.busy and not self._loading

    def cancel(self) -> bool:
        self._waiting.clear()
        if self._job:
            self._job.cancel()
        return self.busy

    def when_idle(self, then: Then) -> None:
        if self.busy:
            self._waiting.append(then)
        else:
            then()

    def new(self, dialect: str) -> None:
        self._load("Starting", lambda progress: Loaded.of(Document.new(dialect), progress))

    def open_example(self) -> None:
        def load(progress: Progress) -> Loaded:
            loaded = Loaded.of(example_document(), progress)
            return replace(loaded, inputs=example_inputs(), runs=True)

        self._load("Opening the example", load)

    def open_template(self, name: str) -> None:
        def load(progress: Progress) -> Loaded:
            return replace(Loaded.of(from_template(name), progress), runs=True)

        self._load("Starting", load)

    def choose_and_open(self) -> None:
        ask_for_models(self._window, self._folder(), self.open)

    def open(self, *paths: Path) -> None:
        """Each in its own tab. One that fails is named, and the others still open."""
        failures: list[str] = []
        for path in paths:
            self.when_idle(partial(self._open, path.absolute(), failures))

    def save(self, then: Then | None = None) -> None:
        if (workspace := self._window.workspace) and workspace.document.path:
            self._save(workspace, workspace.document.path, then)
        else:
            self.save_as(then)

    def save_as(self, then: Then | None = None, project: bool = False) -> None:
        if not (workspace := self._window.workspace):
            return
        document = workspace.document
        native = document.analysis.dialect.title, native_suffix(document.network.dialect)
        # A new network is likely unfinished and arranged by hand, which only a project keeps.
        project = project or document.path is None or is_project(document.path)
        kinds = [_PROJECT, native] if project else [native, _PROJECT]
        stem = self._folder() / Path(document.title).stem
        ask_for_new_file(
            self._window, "Save As", stem, kinds, lambda path, _: self._save(workspace, path, then)
        )

    def choose_and_export(self) -> None:
        from studio.document.exporting import export_targets

        if not (workspace := self._window.workspace):
            return
        model, title = workspace.document.analysis, Path(workspace.document.title)
        choices = [
            (target, with_lengths)
            for target in export_targets(model)
            for with_lengths in (False, True)
            if not with_lengths or (target.takes_lengths and sequence_inputs(model))
        ]

        def chosen(path: Path, picked: int) -> None:
            # A suffix that was typed outweighs the list.
            fitting = (choice for choice in (choices[picked], *choices) if choice[0].fits(path))
            target, with_lengths = next(fitting, choices[picked])
            self._export(workspace, path, target.name, with_lengths)

        kinds = [
            (target.title + " with lengths" * with_lengths, target.suffix)
            for target, with_lengths in choices
        ]
        # Offering the model's own name would invite overwriting it.
        name = f"{title.stem}-export" if title.suffix == kinds[0][1] else title.stem
        ask_for_new_file(self._window, "Export", self._folder() / name, kinds, chosen)

    def choose_and_export_weights(self) -> None:
        from studio.surgery import export_weights

        if not (workspace := self._window.workspace):
            return

        def chosen(path: Path, _: int) -> None:
            finish_typing()
            snapshot = workspace.document.snapshot()

            def work(_: Progress) -> list[str]:
                return export_weights(snapshot, path)

            def exported(notes: list[str]) -> None:
                self._window.notice.tell("done", "\n".join([f"Exported {path.name}.", *notes]))

            self.when_idle(lambda: self._start(f"Exporting {path.name}", work, exported))

        stem = self._folder() / Path(workspace.document.title).stem
        ask_for_new_file(self._window, "Export Weights", stem, _WEIGHT_FILES, chosen)

    def downgrade(self) -> None:
        """The runs that check it take time, so it is a job like an export."""
        from studio.document.downgrading import apply_downgrade, check_downgrade

        if not (workspace := self._window.workspace):
            return
        finish_typing()
        document, notice = workspace.document, self._window.notice
        snapshot = document.snapshot()

        def checked(findings: list[tuple[str, bool]]) -> None:
            if workspace not in self._window.tabs.workspaces:
                return
            try:
                apply_downgrade(document, snapshot)
            except StudioError as error:
                notice.tell("error", str(error))
                return
            kind: NoticeKind = "done" if all(is_good for _, is_good in findings) else "warning"
            notice.tell(kind, "\n".join(text for text, _ in findings))

        work = partial(check_downgrade, snapshot)
        self.when_idle(lambda: self._start("Downgrading", work, checked))

    def in_background(
        self, title: str, work: Callable[[Progress], object], succeeded: Callable[[Any], None]
    ) -> None:
        """For work that only reads, so that closing need not wait for it."""
        self.when_idle(lambda: self._start(title, work, succeeded, loading=True))

    def write_in_background(
        self, title: str, work: Callable[[Progress], object], succeeded: Callable[[Any], None]
    ) -> None:
        self.when_idle(lambda: self._start(title, work, succeeded))

    def confirm_discard(self, workspaces: Sequence[Workspace], then: Then) -> None:
        """Carry on once the unsaved changes of each are saved or given up."""
        if self.writing:
            self.when_idle(lambda: self.confirm_discard(workspaces, then))
            return
        finish_typing()
        tabs = self._window.tabs
        unsaved = [
            each for each in workspaces if each in tabs.workspaces and each.document.modified
        ]
        if not unsaved:
            then()
            return
        workspace = unsaved[0]
        tabs.go_to(workspace)
        buttons = QMessageBox.StandardButton
        text = f"Save the changes to {workspace.document.title}?"
        box = message_box(self._window, QMessageBox.Icon.Question, "Unsaved Changes", text)
        box.setStandardButtons(buttons.Save | buttons.Discard | buttons.Cancel)
        box.setDefaultButton(buttons.Save)

        def answered(button: int) -> None:
            if button == buttons.Save:
                tabs.go_to(workspace)  # a file may have finished opening meanwhile
                # Edits can be made while it saves, so ask again afterwards.
                self.save(lambda: self.confirm_discard(workspaces, then))
            elif button == buttons.Discard:
                self.confirm_discard([each for each in workspaces if each is not workspace], then)

        box.finished.connect(answered)
        box.open()

    def _folder(self) -> Path:
        workspace = self._window.workspace
        path = workspace.document.path if workspace else None
        path = path or next(iter(recent_files()), None)
        return path.parent if path else Path.cwd()

    def _load(self, title: str, work: Callable[[Progress], Loaded]) -> None:
        self.in_background(title, work, self._window.show_document)

    def _open(self, path: Path, failures: list[str]) -> None:
        window = self._window

        def load(progress: Progress) -> Loaded | Exception:
            try:
                return Loaded.of(Document.open(path, progress), progress)
            except StudioError as error:
                if isinstance(error, Cancelled):
                    raise
                return error

        def build(outcome: Loaded | Exception) -> Workspace | Exception:
            return Workspace(outcome, window) if isinstance(outcome, Loaded) else outcome

        def show(outcome: Workspace | Exception) -> None:
            if isinstance(outcome, Exception):
                failures.append(describe_failure(outcome))
            else:
                remember_file(path)
                if outcome in window.tabs.workspaces:
                    window.tabs.go_to(outcome)
                else:
                    window.show_workspace(outcome)
            if failures:  # again, since a new tab hides the notice
                window.notice.tell("error", "\n".join(failures))

        if workspace := window.tabs.holding(path):
            show(workspace)
        else:
            self._start(f"Opening {path.name}", load, show, loading=True, build=build)

    def _save(self, workspace: Workspace, path: Path, then: Then | None) -> None:
        finish_typing()
        document, notice = workspace.document, self._window.notice
        snapshot = document.snapshot()

        def save_as_project() -> None:
            if workspace in self._window.tabs.workspaces:
                self._window.tabs.go_to(workspace)
                self.save_as(then, project=True)

        offer = "Save as Project…", save_as_project

        if self._window.tabs.holding(path) not in (None, workspace):
            notice.tell(
                "error", f"{path.name} is open in another tab. Close it, or choose another name."
            )
            return

        def saved(_: None) -> None:
            document.mark_saved(snapshot, path)
            remember_file(path)
            self._window.status.say(f"Saved {path.name}")
            notice.hide()
            if then:
                then()
            elif workspace.session.arranged_by_hand and not is_project(path):
                workspace.session.arranged_by_hand = False
                notice.tell(
                    "done", f"Saved. {path.name} cannot hold your layout; a project can.", offer
                )

        def work(progress: Progress) -> None:
            save_snapshot(snapshot, path, progress)

        way_out = None if is_project(path) else offer
        self.when_idle(lambda: self._start(f"Saving {path.name}", work, saved, offer=way_out))

    def _export(self, workspace: Workspace, path: Path, to: str, with_lengths: bool) -> None:
        from studio.document.exporting import ExportReport, export_snapshot

        finish_typing()
        snapshot = workspace.document.snapshot()

        def work(progress: Progress) -> ExportReport:
            return export_snapshot(snapshot, path, to, None, progress, with_lengths)

        def exported(report: ExportReport) -> None:
            kind: NoticeKind = "done" if report.passed else "warning"
            self._window.notice.tell(kind, "\n".join([f"Exported {path.name}.", *report.checks]))

        self.when_idle(lambda: self._start(f"Exporting {path.name}", work, exported))

    def _start(
        self,
        title: str,
        work: Callable[[Progress], object],
        succeeded: Callable[[Any], None],
        loading: bool = False,
        offer: tuple[str, Then] | None = None,
        build: Callable[[Any], object] | None = None,
    ) -> None:
        """`build` makes widgets of the result, in a turn of the event loop of its own."""
        window = self._window

        def ended(handle: Callable[[Any], None], outcome: object) -> None:
            self._job, self._loading = None, False
            window.status.end()
            handle(outcome)
            while self._waiting and not self.busy:
                self._waiting.pop(0)()
            window.refresh()

        def failed(error: Exception) -> None:
            if isinstance(error, Cancelled):
                window.status.say("Cancelled")
            else:
                if not loading:  # what waits may count on the file having been written
                    self._waiting.clear()
                window.notice.tell("error", describe_failure(error), offer)

        def worked(result: object) -> None:
            if build is None:
                ended(succeeded, result)
                return
            try:
                built = build(result)
            except Exception as error:
                ended(failed, error)
            else:
                QTimer.singleShot(1, window, lambda: ended(succeeded, built))

        self._job, self._loading = Job(work), loading
        self._job.progressed.connect(window.status.advance)
        self._job.succeeded.connect(worked)
        self._job.failed.connect(lambda error: ended(failed, error))
        window.status.begin(title)
        self._job.start()
        window.refresh()
