"""A tensor drawn as what it is: feature maps, kernels, a picture, a heat map or bars."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QCheckBox, QComboBox

from studio.graph import Array
from studio.ui.tensors.arrangement import Arrangement, arrangements
from studio.ui.tensors.colour_bar import ColourBar
from studio.ui.tensors.colouring import Maps, colour_maps
from studio.ui.tensors.contents import Content
from studio.ui.tensors.controls import (
    Pickers,
    StepSlider,
    View,
    axis_picks,
    axis_sizes,
    magnitude_note,
    tool_button,
)
from studio.ui.tensors.latest import QUICK_SIZE, Latest
from studio.ui.tensors.map_grid import MapGrid
from studio.ui.tensors.numbers import exact, index_text, real
from studio.ui.tensors.summary import Summary
from studio.ui.theme import icon

if TYPE_CHECKING:
    from studio.ui.tensors.plots import Chart

MOST_POINTS = 50_000


class MapsView(View):
    def __init__(self) -> None:
        super().__init__()
        self.grid = MapGrid()
        self.colour_bar = ColourBar()
        self.chart: Chart | None = None
        self.pickers = Pickers()
        self.steps = StepSlider()
        self.layouts = QComboBox()
        self.layouts.setToolTip("How the axes are drawn")
        self.layouts.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToContents)
        self.separately = QCheckBox()
        self.fit_button = tool_button("Show all", "Show all. Scroll to zoom, and drag to pan.")
        self.fit_button.setIcon(icon("fit"))
        self._options: list[Arrangement] = []
        self._colouring = Latest(self)
        self.body.addWidget(self.grid, 1)
        self.body.addWidget(self.colour_bar)
        for control in (self.steps, self.pickers, self.separately, self.layouts, self.fit_button):
            self.footer.addWidget(control)
        self.grid.hovered.connect(self._hover_cell)
        self.grid.zoomed.connect(self._zoom_changed)
        self.pickers.changed.connect(self._draw)
        self.steps.changed.connect(self._draw)
        self.layouts.activated.connect(self._rearrange)
        self.separately.toggled.connect(self._draw)
        self.fit_button.clicked.connect(self._fit)
        self._colouring.done.connect(self._show_maps)
        self._colouring.failed.connect(self._show_failure)

    @property
    def arrangement(self) -> Arrangement:
        return self._options[self.layouts.currentIndex()]

    @property
    def drawing(self) -> tuple[Arrangement, dict[int, int], bool]:
        """What is drawn: the arrangement, its picks, and whether each map has its own scale."""
        separately = self.separately.isChecked() and not self.separately.isHidden()
        return self.arrangement, self._picks(), separately

    @property
    def _timed(self) -> bool:
        return self.content is not None and self.content.sequence is not None

    def present(self, content: Content, summary: Summary | None) -> None:
        if content is self.content:
            return
        was_timed, self.content, options = self._timed, content, arrangements(content)
        self.grid.clear()
        # For the same shape the zoom stays, to compare layers and runs.
        if options == self._options and was_timed == self._timed:
            self._draw()
            return
        self._options = options
        self.layouts.clear()
        self.layouts.addItems([option.title for option in options])
        self.layouts.setVisible(len(options) > 1)
        self._rearrange()

    def _rearrange(self) -> None:
        arrangement = self.arrangement
        shaded = not arrangement.is_vector and arrangement.colour is None
        several = math.prod(arrangement.shape[axis] for axis in arrangement.maps) > 1
        part = "column" if arrangement.is_table else "map"
        self.separately.setText(f"Per {part}")
        self.separately.setToolTip(f"Give each {part} a colour scale of its own")
        self.separately.setVisible(shaded and (several or arrangement.is_table))
        picked = arrangement.picked
        self.steps.offer(picked.pop(0, 0) if self._timed else 0)
        self.pickers.offer(axis_sizes(picked))
        self.grid.clear()
        self.grid.fit()
        self.grid.setVisible(not arrangement.is_vector)
        self.colour_bar.setVisible(shaded)
        if self.chart:
            self.chart.setVisible(arrangement.is_vector)
        self._draw()

    def _picks(self) -> dict[int, int]:
        picks = axis_picks(self.pickers, self.arrangement.picked)
        if self._timed and 0 in picks:
            picks[0] = self.steps.slider.value()
        return picks

    def _draw(self) -> None:
        assert self.content is not None
        arrangement, picks, separately = self.drawing
        block = arrangement.take(self.content.array, picks)
        self.read_out()
        if arrangement.is_vector:
            self._colouring.drop()
            self._show_vector(self.content, block)
            return
        if self.grid.maps is None:
            self.colour_bar.set_scale(None)
            self.set_notes()
        self._colouring.request(
            lambda _: colour_maps(block, arrangement, separately), block.size <= QUICK_SIZE
        )

    def _show_vector(self, content: Content, vector: Array) -> None:
        if self.chart is None:
            from studio.ui.tensors.plots import Chart

            self.chart = Chart()
            self.chart.hovered.connect(self._hover_bar)
            self.chart.zoomed.connect(self._zoom_changed)
            self.body.addWidget(self.chart, 1)
        step = math.ceil(len(vector) / MOST_POINTS)
        values = real(vector[::step])
        keys = content.keys if self.arrangement.column == content.array.ndim - 1 else ()
        if self._timed and self.arrangement.column == 0:
            keys = tuple(f"t={at}" for at in range(0, len(vector), step))
        units = self.chart.show_vector(np.arange(0, len(vector), step), values, keys)
        self.set_notes(
            magnitude_note(content),
            units,
            f"sampled: 1 value in {step:,}" if step > 1 else "",
            "" if np.isfinite(values).all() else "NaN and infinities left out",
        )

    def _show_maps(self, maps: Maps) -> None:
        assert self.content is not None
        arrangement, keys = self.arrangement, self.content.keys
        long = [at for at, axis in enumerate(arrangement.maps) if arrangement.shape[axis] > 1]

        def caption(number: int) -> str:
            if arrangement.is_table and self._timed and arrangement.column == 0:
                return f"t={number}"
            if arrangement.is_table:
                return keys[number] if keys else str(number)
            index = arrangement.map_index(number) if long else ()
            return ",".join(str(index[at]) for at in long)

        self.grid.set_maps(maps, arrangement.is_table, caption)
        self.colour_bar.set_scale(maps.scale)
        self.set_notes(magnitude_note(self.content), *maps.notes)

    def _show_failure(self, error: Exception) -> None:
        self.set_notes(f"cannot be drawn: {error}")

    def _hover_cell(self, cell: tuple[int, int, int] | None, pointer: QPointF | None) -> None:
        if cell is None or self.content is None:
            self.read_out()
            return
        arrangement, picks = self.arrangement, self._picks()
        place = (*(arrangement.map_index(cell[0]) if arrangement.maps else ()), *cell[1:])
        if arrangement.colour is None:
            self.read_out(self.content.readout(arrangement.index(picks, place)), pointer)
            return
        index: list[object] = list(arrangement.index(picks, (*place, 0)))
        index[arrangement.colour] = ":"
        values = arrangement.take(self.content.array, picks)[place]
        self.read_out(f"{index_text(index)} = {', '.join(map(exact, values))}", pointer)

    def _hover_bar(self, place: float | None, pointer: QPointF | None) -> None:
        arrangement = self.arrangement
        self.read_out()
        if self.content and place is not None and arrangement.column is not None:
            at = min(max(0, round(place)), arrangement.shape[arrangement.column] - 1)
            self.read_out(self.content.readout(arrangement.index(self._picks(), [at])), pointer)

    def _zoom_changed(self) -> None:
        charted = self.chart is not None and self.arrangement.is_vector and self.chart.is_zoomed
        self.fit_button.setEnabled(charted or self.grid.zoom > 1)

    def _fit(self) -> None:
        self.grid.fit()
        if self.chart:
            self.chart.fit()
