"""Draws frames and notes, behind all else."""

from PySide6.QtGui import QColor, QPainter

from studio.document.layout import Box
from studio.document.layout.annotations import (
    COLOURS,
    NOTE_INSET,
    NOTE_LINE,
    TITLE_HEIGHT,
    Annotation,
    note_lines,
)
from studio.ui.canvas import inks
from studio.ui.canvas.camera import SHAPE_ZOOM, TEXT_ZOOM, rect_of
from studio.ui.canvas.lettering import Style, elided, write, write_whole
from studio.ui.canvas.stage import Stage
from studio.ui.theme import category_colour

_RADIUS = 8


def colour_of(item: Annotation) -> QColor:
    return category_colour(COLOURS[item.colour])


def paint_annotations(painter: QPainter, stage: Stage) -> None:
    annotations, zoom, view = stage.diagram.annotations, stage.camera.zoom, stage.camera.visible
    for key, box in annotations.boxes.items():
        if box.overlaps(view):
            item = annotations.items[key]
            selected = key == stage.session.selected_annotation
            ink = inks.ACCENT if selected else colour_of(item)
            painter.setPen(inks.pen(ink, (1 + selected) * max(1, 0.8 / zoom)))
            painter.setBrush(inks.faded(colour_of(item), 0.13 if item.is_frame else 0.3))
            painter.drawRoundedRect(rect_of(box), _RADIUS, _RADIUS)
            if item.is_frame and zoom >= SHAPE_ZOOM:
                _title(painter, item, box, Style.TITLE if zoom >= TEXT_ZOOM else Style.BLOCK)
            elif zoom >= SHAPE_ZOOM:
                _note_text(painter, item, box)


def _title(painter: QPainter, frame: Annotation, box: Box, style: Style) -> None:
    painter.setPen(inks.NO_PEN)
    painter.setBrush(colour_of(frame))
    painter.drawRoundedRect(rect_of(box._replace(bottom=box.top + TITLE_HEIGHT)), _RADIUS, _RADIUS)
    text = elided(frame.text, style, box.width - 2 * NOTE_INSET)
    write(painter, text, style, inks.TITLE, box.left + NOTE_INSET, box.top + TITLE_HEIGHT / 2)


def _note_text(painter: QPainter, note: Annotation, box: Box) -> None:
    left, room = box.left + NOTE_INSET, box.width - 2 * NOTE_INSET
    for index, line in enumerate(note_lines(note.text)):
        y = box.top + NOTE_INSET + (index + 0.5) * NOTE_LINE
        write_whole(painter, line, Style.BODY, inks.TEXT, left, y, room)
