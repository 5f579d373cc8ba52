"""Turns the maps of a tensor into pixels, at a cost that is bounded whatever its size."""

import functools
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from PySide6.QtGui import QColor

from studio.graph import Array
from studio.ui.tensors.arrangement import Arrangement
from studio.ui.tensors.numbers import real
from studio.ui.theme import THEME, category_colour

MOST_MAPS = 4096
MOST_PIXELS = 4_000_000
_LONGEST_SIDE = 16_384  # QPainter cannot scale much larger images
_LEVELS = 255  # odd, so that zero has a level of its own
NOT_FINITE = THEME.success


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    diverging: bool
    relative: bool  # each map or column is stretched over the colours by itself


@dataclass(frozen=True)
class Maps:
    pixels: Array  # 0xAARRGGBB by map, row and column
    size: tuple[int, int]  # the rows and columns of one map before sampling
    steps: tuple[int, int]  # a pixel stands for this many rows and columns
    group: int  # so many maps in a row belong together, as the kernels of one filter do
    scale: Scale | None  # None for pictures, and if nothing is finite
    notes: tuple[str, ...]


@functools.cache
def ramp(diverging: bool) -> Array:
    """Zero is dark; positive values glow warm, and negative ones cold."""
    warm = [THEME.canvas, category_colour("ACTIVATION").name(), THEME.warning, THEME.text]
    cold = [THEME.accent, category_colour("LAYER").name()]
    stops = [*cold, *warm[:-1]] if diverging else warm
    channels = np.array([QColor(stop).getRgb() for stop in stops])[:, :3].T
    places = np.linspace(0, len(stops) - 1, _LEVELS)
    return _pack(np.stack([np.interp(places, range(len(stops)), c) for c in channels], axis=-1))


def colour_maps(block: Array, arrangement: Arrangement, separately: bool) -> Maps:
    """`block` is what the arrangement took from the tensor."""
    map_axes = len(arrangement.maps)
    total = math.prod(block.shape[:map_axes])
    count = min(total, MOST_MAPS)
    height, width = block.shape[map_axes : map_axes + 2]
    steps = _steps(height, width, MOST_PIXELS // count)
    sampled = block[(slice(None),) * map_axes + tuple(slice(None, None, step) for step in steps)]
    notes = []
    if count < total:
        sampled = sampled[np.unravel_index(np.arange(count), block.shape[:map_axes])]
        notes.append(f"first {count:,} of {total:,} maps")
    if steps != (1, 1):
        notes.append(f"sampled: 1 value of each {steps[0]}×{steps[1]}")
    values = real(sampled).reshape(count, *sampled.shape[map_axes - block.ndim :])
    finite: Any = np.isfinite(values)
    if not (all_finite := finite.all()):
        values[~finite] = np.nan
        notes.append("green: NaN or infinite")
    if arrangement.colour is None:
        within = ((1,) if arrangement.is_table else (1, 2)) if separately else None
        pixels, scale = _shade(values, within)
    else:
        order = [2, 1, 0] if arrangement.reversed_colours else [0, 1, 2]
        pixels, scale = _picture(values.take(order, axis=-1, mode="clip")), None  # grey repeats
        finite = finite.all(axis=-1)
    if not all_finite:
        pixels[~finite] = QColor(NOT_FINITE).rgb()
    group = block.shape[map_axes - 1] if map_axes > 1 else 1
    return Maps(np.ascontiguousarray(pixels), (height, width), steps, group, scale, tuple(notes))


def _steps(height: int, width: int, budget: int) -> tuple[int, int]:
    down, across = math.ceil(height / _LONGEST_SIDE), math.ceil(width / _LONGEST_SIDE)
    while (rows := math.ceil(height / down)) * (columns := math.ceil(width / across)) > budget:
        down, across = (down + 1, across) if rows > columns else (down, across + 1)
    return down, across


def _shade(values: Array, within: tuple[int, ...] | None) -> tuple[Array, Scale | None]:
    lows = np.fmin.reduce(values, axis=within, keepdims=True)
    highs = np.fmax.reduce(values, axis=within, keepdims=True)
    low, high = float(np.fmin.reduce(lows, axis=None)), float(np.fmax.reduce(highs, axis=None))
    diverging = low < 0 < high
    if diverging:
        highs = np.maximum(-lows, highs)
        lows, high = -highs, max(-low, high)
        low = -high
    levels = _levels(values, lows, highs, _LEVELS - 1, 0.5 if diverging else 0.5 * (lows != 0))
    scale = None if math.isnan(low) else Scale(low, high, diverging, within is not None)
    return ramp(diverging)[levels], scale


def _picture(values: Array) -> Array:
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if low >= 0 and high <= 255:
        low, high = np.float64(0), np.float64(1 if high <= 1 else 255)
    return _pack(_levels(values, low, high, 255, 0.5))


def _levels(values: Array, low: Array, high: Array, top: int, if_constant: Array | float) -> Array:
    """Works in place. Halves keep the widest range of float64 from overflowing."""
    span = high / 2 - low / 2
    values *= 0.5
    values -= low / 2
    values /= np.where(span > 0, span, 1)
    values *= top
    values += np.where(span > 0, 0, if_constant) * top + 0.5
    return np.fmax(values, 0, out=values).astype(np.uint8)


def _pack(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb.astype(np.uint32), -1, 0)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue)
