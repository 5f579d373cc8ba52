"""File dialogs. None of them blocks: the answer goes to a callback."""

from collections.abc import Callable, Sequence
from pathlib import Path

from PySide6.QtCore import Qt
from PySide6.QtWidgets import QFileDialog, QWidget

# CNTK has no suffix of its own, and its checkpoints end in the epoch's number.
MODELS = "Models and projects (*.onnx *.xml *.studio *.cntk *.dnn *.cmf *.model *.[0-9]*)"


def ask_for_existing_file(
    parent: QWidget,
    folder: Path,
    chosen: Callable[[Path], object],
    kinds: str = MODELS,
    title: str = "Open",
) -> None:
    dialog = QFileDialog(parent, title, str(folder))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
    dialog.setNameFilters([kinds, "All files (*)"])
    _show(dialog, chosen)


def ask_for_models(parent: QWidget, folder: Path, chosen: Callable[..., object]) -> None:
    """`chosen` gets each path as an argument."""
    dialog = QFileDialog(parent, "Open", str(folder))
    dialog.setFileMode(QFileDialog.FileMode.ExistingFiles)
    dialog.setNameFilters([MODELS, "All files (*)"])
    _show(dialog, lambda _: chosen(*map(Path, dialog.selectedFiles())))


def ask_for_new_file(
    parent: QWidget,
    title: str,
    stem: Path,
    kinds: Sequence[tuple[str, str]],
    chosen: Callable[[Path, int], object],
) -> None:
    """`kinds` are descriptions with their suffixes. `chosen` also hears which was picked."""
    suffixes = {f"{description} (*{suffix})": suffix for description, suffix in kinds}
    dialog = QFileDialog(parent, title, str(stem.parent))
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setNameFilters(list(suffixes))
    dialog.setDefaultSuffix(kinds[0][1])
    dialog.selectFile(stem.name + kinds[0][1])
    dialog.filterSelected.connect(lambda name: dialog.setDefaultSuffix(suffixes[name]))
    _show(dialog, lambda path: chosen(path, list(suffixes).index(dialog.selectedNameFilter())))


def _show(dialog: QFileDialog, chosen: Callable[[Path], object]) -> None:
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    dialog.accepted.connect(lambda: chosen(Path(dialog.selectedFiles()[0]).absolute()))
    dialog.open()
