"""New, open, save and export as the user meets them: dialogs, questions and background work."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from PySide6.QtWidgets import QMessageBox

from studio.document import Document
from studio.document.lengths import sequence_inputs
from studio.document.saving import is_project, native_suffix, save_snapshot
from studio.errors import Cancelled, StudioError
from studio.progress import Progress
from studio.ui.dialogs import ask_for_existing_file, ask_for_new_file
from studio.ui.example import example_document, example_inputs
from studio.ui.jobs import Job
from studio.ui.notices import NoticeKind
from studio.ui.text import describe_failure, message_box
from studio.ui.workspace import Loaded, Workspace, finish_typing

if TYPE_CHECKING:
    from studio.ui.window import MainWindow

Then = Callable[[], object]

_PROJECT = "Network Studio project", ".studio"
_WEIGHT_FILES = ("Safetensors", ".safetensors"), ("NumPy arrays", ".npz")


class FileCommands:
    """One job at a time. Later commands wait, except that a new load ends the old one."""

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
            return replace(Loaded.of(example_document(), progress), inputs=example_inputs())

        self._load("Opening the example", load)

    def choose_and_open(self) -> None:
        ask_for_existing_file(self._window, self._folder(), self.open)

    def open(self, path: Path) -> None:
        def load(progress: Progress) -> Loaded:
            return Loaded.of(Document.open(path, progress), progress)

        self._load(f"Opening {path.name}", load)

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
            if workspace is not self._window.workspace:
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
        """For work that only reads, so that a new load may end it."""
        self.when_idle(lambda: self._start(title, work, succeeded, loading=True))

    def confirm_discard(self, then: Then) -> None:
        """Carry on once unsaved changes are saved or given up."""
        finish_typing()
        workspace = self._window.workspace
        if workspace is None or not workspace.document.modified:
            then()
            return
        buttons = QMessageBox.StandardButton
        text = f"Save the changes to {workspace.document.title}?"
        box = message_box(self._window, QMessageBox.Icon.Question, "Unsaved Changes", text)
        box.setStandardButtons(buttons.Save | buttons.Discard | buttons.Cancel)
        box.setDefaultButton(buttons.Save)

        def answered(button: int) -> None:
            if button == buttons.Save:
                # Edits can be made while it saves, so ask again afterwards.
                self.save(lambda: self.confirm_discard(then))
            elif button == buttons.Discard:
                then()

        box.finished.connect(answered)
        box.open()

    def _folder(self) -> Path:
        workspace = self._window.workspace
        path = workspace.document.path if workspace else None
        return path.parent if path else Path.cwd()

    def _load(self, title: str, work: Callable[[Progress], Loaded]) -> None:
        def loaded(result: Loaded) -> None:
            # Asked only now: a file that fails to open costs nothing, and no late edit is lost.
            self.confirm_discard(lambda: self._window.show_document(result))

        if self._loading:
            self.cancel()
        self.when_idle(lambda: self._start(title, work, loaded, loading=True))

    def _save(self, workspace: Workspace, path: Path, then: Then | None) -> None:
        finish_typing()
        document, notice = workspace.document, self._window.notice
        snapshot = document.snapshot()
        offer = "Save as Project…", lambda: self.save_as(then, project=True)

        def saved(_: None) -> None:
            document.mark_saved(snapshot, path)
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
    ) -> None:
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
                self._waiting.clear()
                window.notice.tell("error", describe_failure(error), offer)

        self._job, self._loading = Job(work), loading
        self._job.progressed.connect(window.status.advance)
        self._job.succeeded.connect(lambda result: ended(succeeded, result))
        self._job.failed.connect(lambda error: ended(failed, error))
        window.status.begin(title)
        self._job.start()
        window.refresh()
