"""Keeps the files of a model that we did not write, before it is overwritten."""

import filecmp
import itertools
import os
import shutil
from collections.abc import Collection
from pathlib import Path

from studio.formats.authorship import are_ours
from studio.formats.swap import Swap
from studio.formats.table import present_side_files


def stage_backups(swap: Swap, targets: Collection[Path]) -> None:
    """Add the backups to the new files, so that they appear only if the save succeeds."""
    folder = swap.main.parent
    side_files = [
        file
        for file in present_side_files(swap.main)
        if file.is_relative_to(folder) and swap.is_inside(file.relative_to(folder))
    ]
    involved = {*targets, *side_files}
    present = [file for file in involved if os.path.lexists(file)]
    if are_ours(swap.main, present):
        return
    # One ending serves the whole set, so that files of different models never look like a pair.
    for number in itertools.count(1):
        ending = ".bak" if number == 1 else f".{number}.bak"
        backups = {file: file.with_name(file.name + ending) for file in involved}
        if all(_is_copy(backups[file], file) for file in present):
            return
        if not any(os.path.lexists(name) or name in targets for name in backups.values()):
            break
    for file in present:
        staged = swap.new / backups[file].relative_to(folder)
        staged.parent.mkdir(parents=True, exist_ok=True)
        # A file that stays in use gets a true copy, which later changes cannot reach.
        if not (file in targets and _link(file, staged)):
            shutil.copy2(file, staged, follow_symlinks=False)


def _is_copy(backup: Path, file: Path) -> bool:
    return backup.is_file() and file.is_file() and filecmp.cmp(backup, file, shallow=False)


def _link(file: Path, twin: Path) -> bool:
    """A second name costs neither time nor space, but not every file system offers it."""
    try:
        os.link(file, twin, follow_symlinks=False)
    except (OSError, NotImplementedError):
        return False
    return True
