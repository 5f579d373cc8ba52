"""A session for canvases that only look."""

from PySide6.QtCore import QObject

from studio.document import Document
from studio.ops import Analysed
from studio.ui.session import Session


class Viewing(Session):
    """Shows a model that belongs to no document."""

    def __init__(self, model: Analysed, parent: QObject | None = None) -> None:
        super().__init__(Document.new(model.network.dialect), parent)
        self._model = model

    @property
    def model(self) -> Analysed:
        return self._model
