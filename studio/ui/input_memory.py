"""Keeps the sources of runs in step with the choices that the document remembers."""

from pathlib import Path

from PySide6.QtCore import QObject

from studio.document import Changed
from studio.document.chosen_inputs import (
    as_properties,
    files_of,
    lies_within,
    property_keys,
    remembered,
)
from studio.errors import StudioError
from studio.graph import LayerId
from studio.ops import Kind
from studio.runtime.inputs import FileInput, InputSource, RandomInput, TextInput, Unconfirmed
from studio.ui.runs import Runs
from studio.ui.session import Session


class InputMemory(QObject):
    def __init__(self, session: Session, runs: Runs, parent: QObject) -> None:
        super().__init__(parent)
        self._session, self._runs, self._document = session, runs, session.document
        # Saving somewhere else later makes no more files readable.
        self._folder = self._document.path.parent if self._document.path else None
        self._allowed: set[Path] = set()
        self._given: dict[LayerId, InputSource] = {}  # arrays, which no property holds
        session.changed.connect(self._document_changed)
        for layer in self._inputs():
            if property_keys(layer)[0] in self._document.network.properties:
                self._apply(layer)

    def allow(self, *paths: Path) -> None:
        """The user has picked or confirmed these files."""
        self._allowed.update(paths)

    def confirm(self, layer: LayerId) -> None:
        self.allow(*files_of(remembered(self._document.network.properties, layer)))
        self._apply(layer)

    def choose(self, layer: LayerId, source: InputSource) -> None:
        """One undo step, of the outermost network whichever is in view."""
        if not isinstance(source, FileInput | TextInput | RandomInput):
            self._given[layer] = source
        properties = as_properties(layer, source)
        if all(self._document.network.properties.get(key) == properties[key] for key in properties):
            self._apply(layer)  # the file may have changed
            return
        with self._document.edit("Choose Input") as edit:
            for key, value in properties.items():
                edit.set_property(key, value)
        self._session.arranged_by_hand = True  # only a project can keep the choice

    def _inputs(self) -> list[LayerId]:
        return [layer.id for layer in self._document.analysis.layers_of(Kind.INPUT)]

    def _document_changed(self, event: Changed) -> None:
        if any("input." in key for key in event.change.properties):
            for layer in self._inputs():
                if event.change.properties.keys() & property_keys(layer):
                    self._apply(layer)

    def _apply(self, layer: LayerId) -> None:
        name = self._document.network[layer].name
        before = self._runs.sources.get(name)
        if hasattr(before, "shape"):
            self._given[layer] = before
        try:
            source = remembered(self._document.network.properties, layer)
        except StudioError as error:
            self._session.refused.emit(str(error))
            source = None
        unread = [path for path in files_of(source) if path not in self._allowed]
        if outside := tuple(path for path in unread if not lies_within(path, self._folder)):
            assert source is not None
            source = Unconfirmed(source, outside)
        self._runs.set_source(name, source or self._given.get(layer, RandomInput()))
