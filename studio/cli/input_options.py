"""The options of `studio run` that say how files and text become tensors."""

from collections.abc import Callable
from typing import Any, TypeVar

import click

_Command = TypeVar("_Command", bound=Callable[..., Any])

# Each takes [NAME=]VALUE and can be repeated.
_OPTIONS = {
    "text": ("TEXT", "Words or indices for an input. Each use adds a line to the batch."),
    "vocabulary": ("FILE", "One word per line. The input's text then holds words."),
    "labels": ("FILE", "One label per line. Prints the best label of each step of an output."),
    "resize": ("MODE", "For images: stretch (the default), crop or pad."),
    "channel-order": ("ORDER", "For images: RGB or BGR."),
    "range": ("RANGE", "For images: 0-1 or 0-255."),
    "layout": ("LAYOUT", "For images: NCHW, NHWC, CHW, HWC, NHW or HW."),
    "mean": ("A,B,C", "For images: subtracted from each channel."),
    "scale": ("A,B,C", "For images: divides each channel, after the mean."),
    "preset": ("imagenet", "For images: RGB, 0-1, and ImageNet's mean and scale."),
    "decimal": ("MARK", "For tables: the decimal mark, '.' or ','."),
    "header-rows": ("N", "For tables: the number of rows above the data."),
}


def input_options(command: _Command) -> _Command:
    click.option("--indices", is_flag=True, help="Text files hold indices, not tables.")(command)
    for name, (value, text) in reversed(_OPTIONS.items()):
        click.option(f"--{name}", multiple=True, metavar=f"[NAME=]{value}", help=text)(command)
    return command
