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
from studio.ui.theme import DARK, category_colour

MOST_MAPS = 4096
MOST_PIXELS = 4_000_000
_LONGEST_SIDE = 16_384  # QPainter cannot scale much larger images
_LEVELS = 255  # odd, so that zero has a level of its own
_TAIL_SHARE = 0.003
_LEAST_CLIPPED = 2000  # values; among fewer, none counts as an outlier
NOT_FINITE = DARK.success


@dataclass(frozen=True)
class Scale:
    low: float
    high: float
    diverging: bool
    relative: bool  # each map or column is stretched over the colours by itself
    clipped: tuple[bool, bool]  # whether some values lie below it, and above it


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
    """Zero is dark; positive values glow warm, and negative ones cold, in either theme."""
    warm = [DARK.canvas, category_colour("ACTIVATION").name(), DARK.warning, DARK.text]
    cold = [DARK.accent, category_colour("LAYER").name()]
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
        by_column = separately and arrangement.is_table
        groups = values[0].T if by_column else values.reshape(count if separately else 1, -1)
        pixels, scale = _shade(groups, clip=not arrangement.is_table)
        pixels = (pixels.T if by_column else pixels).reshape(values.shape)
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


def _shade(groups: Array, clip: bool) -> tuple[Array, Scale | None]:
    """Each row of `groups` gets a scale of its own."""
    lows, highs = (end.reduce(groups, axis=1, keepdims=True) for end in (np.fmin, np.fmax))
    least, most = float(np.fmin.reduce(lows, axis=None)), float(np.fmax.reduce(highs, axis=None))
    if clip and groups.shape[1] >= _LEAST_CLIPPED:
        lows, highs = _without_outliers(groups, lows, highs)
    if diverging := least < 0 < most:
        highs = np.maximum(-lows, highs)
        lows = -highs
    levels = _levels(groups, lows, highs, _LEVELS - 1, 0.5 if diverging else 0.5 * (lows != 0))
    low, high = float(lows[0, 0]), float(highs[0, 0])
    scale = Scale(low, high, diverging, len(groups) > 1, (least < low, most > high))
    return ramp(diverging)[levels], None if math.isnan(least) else scale


def _without_outliers(groups: Array, lows: Array, highs: Array) -> tuple[Array, Array]:
    """Activations have long tails; a scale that took them in would leave all else dark."""
    count = groups.shape[1]
    sample = np.sort(groups[:, np.random.default_rng(0).integers(count, size=min(count, 8000))])
    tail = int(sample.shape[1] * _TAIL_SHARE)
    low, high = sample[:, [tail]], sample[:, [-1 - tail]]
    usable = low < high  # not for a sparse map, nor for one with much NaN
    return np.where(usable, low, lows), np.where(usable, high, highs)


def _picture(values: Array) -> Array:
    low, high = np.fmin.reduce(values, axis=None), np.fmax.reduce(values, axis=None)
    if low >= 0 and high <= 255:
        low, high = np.float64(0), np.float64(1 if high <= 1 else 255)
    return _pack(_levels(values, low, high, 255, 0.5))


def _levels(values: Array, low: Array, high: Array, top: int, if_constant: Array | float) -> Array:
    """Works in place. Halves keep the widest range of float64 from overflowing."""
    span = high / 2 - low / 2
    np.clip(values, low, high, out=values)
    values *= 0.5
    values -= low / 2
    values /= np.where(span > 0, span, 1)
    values *= top
    values += np.where(span > 0, 0, if_constant) * top + 0.5
    return np.fmax(values, 0, out=values).astype(np.uint8)


def _pack(rgb: Array) -> Array:
    red, green, blue = np.moveaxis(rgb.astype(np.uint32), -1, 0)
    return np.asarray(0xFF000000 | red << 16 | green << 8 | blue)
