"""Tensors as plain images: thumbnails, and pictures to save. Any thread may make them."""

import math

import numpy as np
from PySide6.QtGui import QColor, QImage

from studio.graph import Array, ElementType
from studio.ui.tensors.arrangement import Arrangement, arrangements
from studio.ui.tensors.colouring import NOT_FINITE, colour_maps
from studio.ui.tensors.contents import Content
from studio.ui.tensors.numbers import element_of, real
from studio.ui.theme import DARK

_SIDE = 96  # pixels of a thumbnail, which leaves some to spare for zooming in
_MAPS_IN_THUMBNAIL = 4


def is_drawable(array: Array) -> bool:
    return array.size > 1 and element_of(array) is not ElementType.STRING


def mosaic(block: Array, way: Arrangement, separately: bool = False) -> tuple[QImage, list[str]]:
    """A pixel for each value of what the arrangement took, and notes on what was left out."""
    if way.is_vector:
        block, way = block[None], Arrangement("", (1, block.size), 0, 1)
    maps = colour_maps(block, way, separately)
    count, height, width = maps.pixels.shape
    columns = math.ceil(math.sqrt(count))
    size = math.ceil(count / columns) * (height + 1) - 1, columns * (width + 1) - 1
    pixels = np.full(size, QColor(DARK.border).rgb(), np.uint32)
    for number, tile in enumerate(maps.pixels):
        top, left = number // columns * (height + 1), number % columns * (width + 1)
        pixels[top : top + height, left : left + width] = tile
    return _image(pixels), list(maps.notes)


def thumbnail(content: Content) -> QImage | None:
    if not is_drawable(content.array):
        return None
    ways = arrangements(content)
    # Three channels would leave a hole in the grid.
    way = next((way for way in ways if way.colour is not None), ways[0])
    block = way.take(content.array, {})
    if way.is_vector:
        return _bars(block)
    axes = len(way.maps)
    first = [slice(1)] * (axes - 1) + [slice(_MAPS_IN_THUMBNAIL)] * bool(axes)
    steps = [slice(None, None, math.ceil(size / _SIDE)) for size in block.shape[axes : axes + 2]]
    return mosaic(block[(*first, *steps)], way, separately=not way.is_table)[0]


def _bars(vector: Array) -> QImage:
    """A bar that stands for several values shows their extremes, so a single peak stays visible."""
    starts = np.unique(np.arange(_SIDE) * len(vector) // _SIDE)
    values = real(vector)
    broken = np.logical_or.reduceat(~np.isfinite(values), starts)
    values[~np.isfinite(values)] = 0
    values /= np.abs(values).max() or 1
    highs = np.maximum(np.maximum.reduceat(values, starts), 0)
    lows = np.minimum(np.minimum.reduceat(values, starts), 0)
    levels = np.linspace(highs.max(), lows.min(), _SIDE)[:, None]
    filled = (lows <= levels) & (levels <= highs) & (lows < highs)
    pixels = np.where(filled, QColor(DARK.accent).rgb(), QColor(DARK.base).rgb())
    pixels[:, broken] = QColor(NOT_FINITE).rgb()
    return _image(pixels.astype(np.uint32))


def _image(pixels: Array) -> QImage:
    height, width = pixels.shape
    return QImage(pixels.data, width, height, QImage.Format.Format_RGB32).copy()
