"""How the values of a tensor are distributed."""

import math

import numpy as np
from PySide6.QtCore import QPointF
from PySide6.QtWidgets import QCheckBox

from studio.ui.tensors.contents import Content
from studio.ui.tensors.controls import View, magnitude_note
from studio.ui.tensors.numbers import is_whole
from studio.ui.tensors.summary import Summary


class HistogramView(View):
    def __init__(self) -> None:
        from studio.ui.tensors.plots import Chart

        super().__init__()
        self._summary: Summary | None = None
        self.chart = Chart()
        self.chart.hovered.connect(self._hover)
        self.logarithmic = QCheckBox("Logarithmic counts")
        self.logarithmic.toggled.connect(self._draw)
        self.body.addWidget(self.chart)
        self.footer.addWidget(self.logarithmic)

    def present(self, content: Content, summary: Summary | None) -> None:
        self.content, self._summary = content, summary
        self._draw()

    def _draw(self) -> None:
        summary = self._summary
        self.read_out()
        if self.content is None or summary is None or summary.spread is None:
            self.chart.clear()
            self.set_notes("no value is finite" if summary else "counting…")
            return
        spread, left_out = summary.spread, summary.nans + summary.infinities
        units = self.chart.show_histogram(spread.edges, spread.counts, self.logarithmic.isChecked())
        omitted = f"{left_out:,} NaN or infinite left out" if left_out else ""
        self.set_notes(magnitude_note(self.content), units, omitted)

    def _hover(self, place: float | None, pointer: QPointF | None) -> None:
        spread = self._summary.spread if self._summary else None
        self.read_out()
        if self.content is None or spread is None or place is None:
            return
        if 0 <= (at := int(np.searchsorted(spread.edges, place)) - 1) < len(spread.counts):
            low, high = spread.edges[at : at + 2]
            if len(spread.counts) == 1:
                ends = [f"{spread.low:.6g}"]
            elif is_whole(self.content.array):
                ends = [str(math.ceil(low)), str(math.floor(high))]
            else:
                ends = [f"{low:.4g}", f"{high:.4g}"]
            count = spread.counts[at]
            share = count / self.content.array.size
            self.read_out(f"{' to '.join(dict.fromkeys(ends))}: {count:,} ({share:.2%})", pointer)
