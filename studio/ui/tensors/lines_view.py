"""A line for each feature, over time or over the tensor's rows."""

import math
from dataclasses import replace

import numpy as np
from PySide6.QtCore import QPointF

from studio.ui.tensors.arrangement import Arrangement, flat_arrangement
from studio.ui.tensors.contents import Content
from studio.ui.tensors.controls import Pickers, View, axis_picks, axis_sizes, magnitude_note
from studio.ui.tensors.numbers import real
from studio.ui.tensors.summary import Summary

_LINES = 8  # at a time; more cannot be told apart
_MOST_POINTS = 5000
_PAGE = "lines page"


class LinesView(View):
    def __init__(self) -> None:
        from studio.ui.tensors.plots import Chart

        super().__init__()
        self.chart = Chart()
        self.pickers = Pickers()
        self.note.setProperty("role", "muted")
        self._way = Arrangement("", (), None, None)  # a row for each step, a column for each line
        self.body.addWidget(self.chart)
        self.footer.addWidget(self.pickers)
        self.pickers.changed.connect(self._draw)
        self.chart.hovered.connect(self._hover)

    def present(self, content: Content, summary: Summary | None) -> None:
        if content is self.content:
            return
        self.content, shape = content, content.array.shape
        way = flat_arrangement(shape)
        if content.sequence is not None:
            way = replace(way, row=0, column=way.column or None)
        elif way.is_vector:
            way = replace(way, row=way.column, column=None)
        self._way = way
        pages = math.ceil(self._count / _LINES)
        self.pickers.offer(axis_sizes(way.picked) | ({_PAGE: pages} if pages > 1 else {}))
        self._draw()

    @property
    def _count(self) -> int:
        return 1 if self._way.column is None else self._way.shape[self._way.column]

    @property
    def _lines(self) -> range:
        return range(self._count)[self.pickers.value(_PAGE) * _LINES :][:_LINES]

    def _draw(self) -> None:
        assert self.content is not None
        way, lines, keys = self._way, self._lines, self.content.keys
        block = way.take(self.content.array, axis_picks(self.pickers, way.picked))
        step = math.ceil(len(block) / _MOST_POINTS)
        values = real(block.reshape(len(block), -1)[::step, lines.start : lines.stop])
        names = [keys[at] if len(keys) == self._count else str(at) for at in lines]
        units = self.chart.show_lines(np.arange(0, len(block), step), values, names)
        self.set_notes(
            "over time" if self.content.sequence is not None else f"along axis {way.row}",
            f"lines {lines[0]} to {lines[-1]} of {self._count:,}" if self._count > _LINES else "",
            magnitude_note(self.content),
            units,
            f"sampled: 1 step in {step:,}" if step > 1 else "",
            "" if np.isfinite(values).all() else "NaN and infinities left out",
        )

    def _hover(self, place: float | None, pointer: QPointF | None) -> None:
        way = self._way
        self.read_out()
        if self.content and place is not None and way.row is not None:
            at = min(max(0, round(place)), way.shape[way.row] - 1)
            picks = axis_picks(self.pickers, way.picked)
            places = [[at]] if way.column is None else [[at, line] for line in self._lines]
            texts = (self.content.readout(way.index(picks, each)) for each in places)
            self.read_out("\n".join(texts), pointer)
