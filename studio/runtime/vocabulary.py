"""Lists of words or labels, one to a line: the line's position is the index."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from studio.errors import StudioError
from studio.graph import Array, format_shape
from studio.runtime.text_files import read_text


def read_words(path: Path) -> list[str]:
    """An empty line inside the list keeps its place, or every later index would shift."""
    words = [line.strip(" \t") for line in read_text(path).split("\n")]
    while words and not words[-1]:
        words.pop()
    if not words:
        raise StudioError(f"{path.name} is empty. It should hold one word or label per line.")
    return words


def label_steps(scores: Array, labels: Sequence[str], lengths: Array | None = None) -> list[str]:
    """A line for each item of the batch, with the best label of each of its steps.

    `scores` has a last axis as long as `labels`, or holds indices.
    """
    while scores.ndim > 2 and scores.shape[-1] == 1 and len(labels) > 1:
        scores = scores[..., 0]  # a classifier that ends in a convolution
    if scores.shape[-1:] == (len(labels),) and scores.dtype.kind not in "iuOU":
        best = scores.argmax(axis=-1)
    elif scores.dtype.kind in "iu" and np.all((scores >= 0) & (scores < len(labels))):
        best = scores
    else:
        raise StudioError(f"{len(labels)} labels do not fit {format_shape(scores.shape)} values.")
    rows = [np.ravel(row) for row in np.atleast_1d(best)]
    if lengths is not None:
        rows = [row[:length] for row, length in zip(rows, lengths, strict=True)]
    return [" ".join(labels[index] for index in row) for row in rows]
