"""Saving: a model's files are replaced all together or not at all."""

from __future__ import annotations

import errno
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, BinaryIO

from studio.errors import FormatError
from studio.formats.authorship import remember
from studio.formats.backups import stage_backups
from studio.formats.reading import failure, system_cause
from studio.formats.swap import Swap, real_path
from studio.formats.table import FORMATS, Format, present_side_files
from studio.progress import Progress, silent

if TYPE_CHECKING:
    from studio.ops import Analysed


def write_model(
    model: Analysed,
    path: Path,
    format_name: str,
    progress: Progress = silent,
    check: Callable[[Path], object] | None = None,
) -> None:
    """`check` gets the finished main file, with its side files, before anything is replaced."""
    from studio.graph.collector import collector_paused

    chosen = FORMATS[format_name]
    with _replacing(path) as staging, collector_paused():
        if chosen.dialects:  # a project looks for no weights outside itself
            _refuse_strange_weights(model, staging.path, chosen)
        chosen.codec.write(model, staging, progress)
        if check:
            check(staging.staged_main)
        progress("Finishing", None)  # the last chance to cancel


@contextmanager
def write_file(path: Path) -> Iterator[BinaryIO]:
    """Write any single file with the care that a model gets."""
    with _replacing(path) as staging, staging.create(staging.path.name) as stream:
        yield stream


@contextmanager
def write_files(path: Path) -> Iterator[_Staging]:
    """Write a file and others beside it, so that all are replaced or none."""
    with _replacing(path) as staging:
        yield staging


def refuse_own_weights(model: Path, target: Path) -> None:
    """Raises if something made from a model is about to replace that model's weights file."""
    if os.path.lexists(target) and real_path(target) in map(real_path, present_side_files(model)):
        raise failure("save", target, f"it holds the weights of {model.name}. Choose another name.")


class _Staging:
    def __init__(self, swap: Swap) -> None:
        self._swap = swap
        self.path = swap.main
        self.staged_main = swap.new / swap.main.name
        self.targets: set[Path] = set()

    @contextmanager
    def create(self, name: str) -> Iterator[BinaryIO]:
        target, staged = self.path.parent / name, self._swap.new / name
        if not self._swap.is_inside(Path(name)):
            raise FormatError(f"its file {name!r} would lie outside the model's folder.")
        if target in self.targets:
            raise FormatError(f"two of its files would be named {name!r}. Choose another name.")
        if target.exists() and not target.is_file():
            kind = "a folder" if target.is_dir() else "not an ordinary file"
            raise FormatError(f"{name} is {kind}. Choose another name.")
        self.targets.add(target)
        staged.parent.mkdir(parents=True, exist_ok=True)
        with staged.open("xb") as stream:
            # Before any byte is written, and also for new weights, so private stays private.
            _copy_permissions(target if target.exists() else self.path, staged)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())


@contextmanager
def _replacing(path: Path) -> Iterator[_Staging]:
    try:
        main = real_path(path)
        if main.is_dir():
            raise FormatError("it is a folder. Give the name of a file.")
        if not main.parent.is_dir():
            raise FormatError(f"there is no folder {main.parent}. Create it first.")
        _refuse_split_model(path, main)
        swap = Swap(main)
        with swap.begin():
            staging = _Staging(swap)
            yield staging
            stage_backups(swap, staging.targets)
            swap.commit(alone=len(staging.targets) == 1)
        remember(main, staging.targets)
    except FormatError as error:
        raise failure("save", path, str(error)) from error
    except OSError as error:
        advice = "Make room, or save" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Save"
        raise failure("save", path, f"{system_cause(error)}. {advice} it elsewhere.") from error


def _refuse_split_model(path: Path, main: Path) -> None:
    """Side files are written beside a link's target, so those beside the link would go stale."""
    if path.is_symlink():
        followed = present_side_files(main)
        for file in present_side_files(path):
            if real_path(file) not in followed:
                raise FormatError(
                    f"it is a link to {main}, but its weights, {file.name}, are not beside that "
                    "file. Save it under another name."
                )


def _refuse_strange_weights(model: Analysed, main: Path, chosen: Format) -> None:
    """A reference to missing weights must not come to rest on a file that happens to be there."""
    from studio.formats.references import missing_weight_files

    for name in missing_weight_files(model.network):
        suffix = chosen.weights_suffix
        target = main.with_suffix(suffix) if suffix else main.parent / name
        if target.is_file():
            raise FormatError(
                f"the model's weights are missing, and the {target.name} that is already there "
                "would be taken for them. Save it under another name or in another folder."
            )


def _copy_permissions(old: Path, new: Path) -> None:
    with suppress(OSError):  # there may be no old file, and not every file system has permissions
        shutil.copymode(old, new)
        if sys.platform != "win32":
            status = old.stat()
            os.chown(new, -1, status.st_gid)
            os.chown(new, status.st_uid, -1)  # only root may
