"""Replaces several files as one, even if the process is killed on the way.

A hidden folder beside the model is the journal; the names of its sub-folders are the state.

1. The files are written into `new`.
2. Those that they replace move into `old`, the main file first.
3. `new` is renamed `ready`.
4. Its files move into place, the main file last.

From step 2 until the end there is no main file, so no program can pair it with the wrong weights.
Recovery goes back before step 3 and forward after it. Either way it moves files only to names
that are free and inside the model's folder, so a forged journal can destroy nothing.
"""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from studio.errors import FormatError


class Swap:
    def __init__(self, main: Path) -> None:
        self.main = main
        digest = hashlib.sha256(os.fsencode(main.name)).hexdigest()[:16]
        self.journal = main.with_name(f".saving-{digest}")
        self.new, self._old, self._ready = (self.journal / name for name in ("new", "old", "ready"))

    @contextmanager
    def begin(self) -> Iterator[None]:
        """Inside, write files under `new`, then `commit`. Leaving earlier discards them."""
        if self.journal.is_symlink():
            raise FormatError(f"the link {self.journal.name} is in the way. Remove it.")
        self.journal.mkdir(exist_ok=True)
        with self._locked():
            self._settle()
            try:
                self.new.mkdir()
                yield
            finally:
                self._settle()

    def commit(self, alone: bool) -> None:
        """`alone` says that the model is one file, which a single rename can replace."""
        folder, names = self.main.parent, self._names(self.new)
        moves = [] if alone else [(folder / name, self._old / name) for name in reversed(names)]
        moves = [move for move in moves if os.path.lexists(move[0])]
        moves.append((self.new, self._ready))
        moves += [(self._ready / name, folder / name) for name in names]
        begun = []
        try:
            for source, target in moves:
                begun.append((source, target))
                _move(source, target)
        except BaseException:
            # Ctrl+C can come between any two lines, so the disk says which moves were made.
            if begun != moves or (self._ready / self.main.name).exists():
                for source, target in reversed(begun):
                    if not os.path.lexists(source):
                        _move(target, source)
            raise

    def recover(self) -> None:
        if self.journal.is_dir() and not self.journal.is_symlink():
            with self._locked():
                self._settle()

    def is_inside(self, name: Path) -> bool:
        """Whether a file of this relative name would lie in the model's folder."""
        if name.anchor or ".." in name.parts or not name.name:
            return False
        folder = self.main.parent
        return real_path(folder / name.parent).is_relative_to(folder)

    def _settle(self) -> None:
        """Finish or take back what was begun, and empty the journal."""
        source = self._ready if self._ready.exists() else self._old
        # With the main file in place, the swap is either complete or has not touched the model.
        if not os.path.lexists(self.main):
            for name in self._names(source):
                target = self.main.parent / name
                if os.path.lexists(target) or not self.is_inside(name):
                    raise FormatError(
                        f"a save was interrupted, and {name} is in the way of finishing it. "
                        f"The model's files are in {self.journal}."
                    )
                _move(source / name, target)
        # `ready` goes last: were it gone first, another recovery would go the wrong way.
        for part in (self.new, self._old, self._ready):
            if part.exists():
                shutil.rmtree(part)

    def _names(self, root: Path) -> list[Path]:
        """The files under one of the journal's folders, the main file last."""
        walk = () if root.is_symlink() else os.walk(root)
        names = [
            Path(parent, file).relative_to(root) for parent, _, files in walk for file in files
        ]
        return sorted(names, key=lambda name: (name == Path(self.main.name), name))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Tells a live save from a dead one: the system frees the lock when its holder dies."""
        lock = self.journal / "lock"
        with ExitStack() as stack:
            descriptor = os.open(lock, os.O_RDWR | os.O_CREAT | getattr(os, "O_NOFOLLOW", 0), 0o666)
            stack.callback(os.close, descriptor)
            if not _try_lock(descriptor):
                raise FormatError("it is being saved right now. Try again in a moment.")
            try:
                yield
            finally:
                if sys.platform == "win32":
                    stack.close()  # an open file cannot be deleted there
                with suppress(OSError):
                    lock.unlink()
                    self.journal.rmdir()


def recover(path: Path) -> None:
    """Clear up after a save of this model that was killed, if there was one."""
    main = real_path(path)
    try:
        if main.name:
            Swap(main).recover()
    except (OSError, FormatError):
        if not main.exists():  # otherwise the model is whole, and only litter remains
            raise


def real_path(path: Path) -> Path:
    """Unlike Path.resolve, it leaves a loop of links to be reported by whoever opens the file."""
    return Path(os.path.realpath(path))


def _move(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.replace(target)


def _try_lock(descriptor: int) -> bool:
    try:
        if sys.platform == "win32":
            import msvcrt

            msvcrt.locking(descriptor, msvcrt.LK_NBLCK, 1)
        else:
            import fcntl

            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except (BlockingIOError, PermissionError):
        return False
    except OSError:
        pass  # some network drives have no locks, which must not prevent saving
    return True
