"""The controls of one input: its source, and the conversion that is applied to it."""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from PySide6.QtCore import QMimeData, QSize, Qt, Signal
from PySide6.QtGui import QDragEnterEvent, QDropEvent, QImage, QImageReader, QPixmap
from PySide6.QtWidgets import (
    QButtonGroup,
    QComboBox,
    QFileDialog,
    QFormLayout,
    QFrame,
    QHBoxLayout,
    QLabel,
    QSpinBox,
    QVBoxLayout,
    QWidget,
)

from studio.errors import StudioError
from studio.graph import TensorType, is_static
from studio.progress import Progress
from studio.runtime.inputs import (
    FileInput,
    ImageOptions,
    InputSource,
    RandomInput,
    array_keys,
    default_image_options,
    prepare_input,
)
from studio.ui.panels.form import ElidedLabel
from studio.ui.tensors.controls import breakable, tool_button
from studio.ui.tensors.input_files import is_data_file, is_picture
from studio.ui.tensors.latest import Latest
from studio.ui.text import plain_label

_THUMBNAIL = QSize(104, 72)
_PICTURES = "*.png *.jpg *.jpeg *.bmp *.gif *.tif *.tiff *.webp *.ppm *.pgm"


@dataclass(frozen=True)
class _Preview:
    text: str  # the conversion, or why there can be none
    fits: bool = True
    keys: tuple[str, ...] = ()
    thumbnail: QImage | None = None  # None unless the file is a picture


class InputCard(QFrame):
    """Shows one input's source, and reports the source that the user asks for."""

    source_chosen = Signal(object)
    file_chosen = Signal(object)  # Path

    def __init__(self, bgr_default: bool) -> None:
        super().__init__()
        self.setObjectName("notice")  # the style sheet's raised frame
        self.setAcceptDrops(True)
        self._bgr_default = bgr_default
        self._type = TensorType()
        self._source: InputSource = None
        self._given: InputSource = None  # values that came with the document, to go back to
        self._previewing = Latest(self)
        self.name, self.type = ElidedLabel(), ElidedLabel(role="muted")
        self.given_button = tool_button("Example", "The values that came with the network", True)
        self.given_button.hide()
        self.random_button = tool_button("Random", "The same seed gives the same values", True)
        self.file_button = tool_button("File…", "Choose or drop an image, an .npy or an .npz", True)
        self.seed = QSpinBox(prefix="seed ", maximum=2**31 - 1)
        self.seed.setKeyboardTracking(False)
        self.seed.setMinimumWidth(70)
        self.file_name = ElidedLabel()
        self.key = QComboBox(placeholderText="Choose an array")
        self.key.setToolTip("The array of the .npz")
        self.key.setMinimumWidth(70)
        self.picture_row, self.thumbnail = QWidget(), QLabel()
        self.channel_order, self.value_range = QComboBox(), QComboBox()
        self.channel_order.addItems(["RGB", "BGR"])
        self.value_range.addItems(["0-255", "0-1"])
        self.description = plain_label(role="muted", wrap=True)
        self.problem = plain_label(role="error", wrap=True)
        self._lay_out()
        self.given_button.clicked.connect(lambda: self.source_chosen.emit(self._given))
        self.random_button.clicked.connect(self._choose_random)
        self.seed.valueChanged.connect(self._choose_random)
        self.file_button.clicked.connect(self._ask_for_file)
        self.key.textActivated.connect(lambda key: self._amend(key=key))
        self.channel_order.activated.connect(self._choose_image_options)
        self.value_range.activated.connect(self._choose_image_options)
        self._previewing.done.connect(self._show_preview)
        self._previewing.failed.connect(
            lambda error: self._show_preview(_Preview(str(error), False))
        )

    def present(self, name: str, type: TensorType, source: InputSource) -> None:
        if source is self._source and (name, type) == (self.name.text(), self._type):
            return
        before, self._source, self._type = self._source, source, type
        self.name.setText(name)
        self.type.setText(str(type))
        self.seed.setVisible(isinstance(source, RandomInput))
        self.file_name.setVisible(isinstance(source, FileInput))
        if isinstance(source, RandomInput):
            self.seed.blockSignals(True)
            self.seed.setValue(source.seed)
            self.seed.blockSignals(False)
        elif isinstance(source, FileInput):
            self.file_name.setText(Path(source.path).name)
            options = source.image or default_image_options(type, self._bgr_default)
            self.channel_order.setCurrentText(options.channel_order)
            self.value_range.setCurrentText(options.value_range)
        else:
            self._given = source
            self.given_button.show()
        self._mark_source()
        if not (isinstance(source, FileInput) and source.path == getattr(before, "path", None)):
            self.key.hide()
            self.picture_row.hide()
        self._describe("Preparing…")
        self._previewing.request(partial(_preview, source, name, type, self._bgr_default))

    def show_used(self, description: str) -> None:
        """A run knows more about random values than a preview can."""
        if isinstance(self._source, RandomInput):
            self._previewing.drop()
            self._describe(description)

    def dragEnterEvent(self, event: QDragEnterEvent) -> None:
        event.setAccepted(_data_file(event.mimeData()) is not None)

    def dropEvent(self, event: QDropEvent) -> None:
        if path := _data_file(event.mimeData()):
            event.acceptProposedAction()
            self.file_chosen.emit(path)

    def _lay_out(self) -> None:
        font = self.name.font()
        font.setBold(True)
        self.name.setFont(font)
        sources, group = QHBoxLayout(), QButtonGroup(self)
        sources.setSpacing(3)
        for button in (self.given_button, self.random_button, self.file_button):
            group.addButton(button)
            sources.addWidget(button)
        sources.addSpacing(4)
        sources.addWidget(self.seed, 100)
        sources.addWidget(self.file_name, 100)
        sources.addStretch(1)
        options = QFormLayout()
        options.setFormAlignment(Qt.AlignmentFlag.AlignVCenter)
        options.addRow("Order", self.channel_order)
        options.addRow("Range", self.value_range)
        self.thumbnail.setFixedSize(_THUMBNAIL)
        self.thumbnail.setAlignment(Qt.AlignmentFlag.AlignCenter)
        picture = QHBoxLayout(self.picture_row)
        picture.setContentsMargins(0, 0, 0, 0)
        picture.setSpacing(10)
        picture.addWidget(self.thumbnail)
        picture.addLayout(options, 1)
        column = QVBoxLayout(self)
        column.setSpacing(5)
        for widget in (
            self.name,
            self.type,
            self.key,
            self.picture_row,
            self.description,
            self.problem,
        ):
            column.addWidget(widget)
        column.insertLayout(2, sources)

    def _mark_source(self) -> None:
        buttons = {RandomInput: self.random_button, FileInput: self.file_button}
        buttons.get(type(self._source), self.given_button).setChecked(True)

    def _choose_random(self) -> None:
        source = RandomInput(self.seed.value())
        if not isinstance(self._source, RandomInput) or source != self._source:
            self.source_chosen.emit(source)

    def _choose_image_options(self) -> None:
        texts: list[Any] = [self.channel_order.currentText(), self.value_range.currentText()]
        self._amend(image=ImageOptions(*texts))

    def _amend(self, **fields: Any) -> None:
        self.source_chosen.emit(replace(self._source, **fields))

    def _ask_for_file(self) -> None:
        self._mark_source()  # it is not the source until a file has been chosen
        folder = Path(self._source.path).parent if isinstance(self._source, FileInput) else ""
        dialog = QFileDialog(self, "Choose an Input", str(folder))
        dialog.setFileMode(QFileDialog.FileMode.ExistingFile)
        dialog.setNameFilters([f"Images and arrays ({_PICTURES} *.npy *.npz)", "All files (*)"])
        dialog.setOption(QFileDialog.Option.HideNameFilterDetails)
        dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        dialog.fileSelected.connect(lambda name: self.file_chosen.emit(Path(name).absolute()))
        dialog.open()

    def _describe(self, text: str, fits: bool = True) -> None:
        for label, used in ((self.description, fits), (self.problem, not fits)):
            label.setText(breakable(text) if used else "")
            label.setVisible(used)

    def _show_preview(self, preview: _Preview) -> None:
        self._describe(preview.text, preview.fits)
        self.key.clear()
        self.key.addItems(preview.keys)
        self.key.setVisible(len(preview.keys) > 1)
        if keys := preview.keys:
            usual = keys[0] if len(keys) == 1 else self.name.text()
            self.key.setCurrentIndex(self.key.findText(self._source.key or usual))
        self.picture_row.setVisible(preview.thumbnail is not None)
        if preview.thumbnail is not None:
            self.thumbnail.setPixmap(QPixmap.fromImage(preview.thumbnail))


def _data_file(dragged: QMimeData) -> Path | None:
    paths = (Path(url.toLocalFile()) for url in dragged.urls() if url.isLocalFile())
    return next(filter(is_data_file, paths), None)


def _preview(
    source: InputSource, name: str, type: TensorType, bgr_default: bool, progress: Progress
) -> _Preview:
    is_plain = is_static(type.shape) and type.element and type.element.is_float
    if isinstance(source, RandomInput) and not is_plain:
        return _Preview(f"random (seed {source.seed}); a run picks sizes and ranges that suit")
    found = _Preview("")
    try:
        if isinstance(source, FileInput):
            path = Path(source.path)
            thumbnail = _thumbnail(path) if is_picture(path) else None
            found = _Preview("", keys=tuple(array_keys(path)), thumbnail=thumbnail)
        return replace(found, text=prepare_input(source, name, type, bgr_default).description)
    except StudioError as error:
        return replace(found, text=str(error), fits=False)


def _thumbnail(path: Path) -> QImage:
    reader = QImageReader(str(path))
    reader.setDecideFormatFromContent(True)
    reader.setAutoTransform(True)
    if (image := reader.read()).isNull():
        return image
    smooth = Qt.TransformationMode.SmoothTransformation
    return image.scaled(_THUMBNAIL, Qt.AspectRatioMode.KeepAspectRatio, smooth)
