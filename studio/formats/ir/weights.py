"""The .bin file: bytes without a header, which the XML refers to by offset and size."""

import math
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from xml.etree.ElementTree import Element

from studio.errors import FormatError
from studio.formats.ir.topology import number
from studio.formats.staging import Staging
from studio.graph import FileSlice, MissingSlice, Tensor, WeightFile
from studio.graph.tensor import Storage
from studio.progress import Progress


def weights_path(model: Path) -> Path:
    return model.with_suffix(".bin")


class WeightSource:
    def __init__(self, model: Path) -> None:
        path = weights_path(model)
        self._name = path.name
        self._file = None
        if path != model and path.is_file():
            if path.resolve().parent not in (model.parent.resolve(), model.resolve().parent):
                raise FormatError(
                    f"{path.name} is a link to a file outside the model's folder. "
                    "Copy that file into the folder."
                )
            self._file = WeightFile(path)

    @property
    def exists(self) -> bool:
        return self._file is not None

    def storage(self, parts: Sequence[Element]) -> bytes | FileSlice | MissingSlice:
        """The bytes that these elements refer to, one after the other."""
        spans = [(number(part, "offset"), number(part, "size")) for part in parts]
        if any(value < 0 for span in spans for value in span):
            raise FormatError(f"An element <{parts[0].tag}> has a negative offset or size.")
        start, total = spans[0][0], sum(size for _, size in spans)
        if self._file is None:
            return MissingSlice(self._name, start, total)
        slices = [FileSlice(self._file, *span) for span in spans]
        if all(sum(span) == after[0] for span, after in pairwise(spans)):
            return FileSlice(self._file, start, total)
        return b"".join(self._file.read(item.offset, item.size) for item in slices)


class WeightSink:
    """Collects tensors, and tells the elements that refer to them where they were put."""

    def __init__(self) -> None:
        self._users: dict[Storage, list[tuple[Tensor, Sequence[Element]]]] = {}

    def add(self, tensor: Tensor, parts: Sequence[Element]) -> None:
        """Each of the elements gets an equal share of the tensor."""
        self._users.setdefault(tensor.storage, []).append((tensor, parts))

    def write(self, staging: Staging, even_if_empty: bool, progress: Progress) -> None:
        path = weights_path(staging.path)
        if path == staging.path:
            raise FormatError("The suffix .bin is for the weights. Give the model the suffix .xml.")
        if missing := [key for key in self._users if isinstance(key, MissingSlice)]:
            self._keep_references(missing, path)
        elif self._users or even_if_empty:
            with staging.create(path.name) as stream:
                end = 0
                total = sum(users[0][0].byte_size for users in self._users.values()) or 1
                for key in sorted(self._users, key=self._old_offset):
                    tensor = self._users[key][0][0]
                    end += stream.write(bytes(-end % tensor.element.byte_size(1)))
                    self._refer(key, end)
                    for piece in tensor.pieces():
                        progress("Saving", min(end / total, 1.0))
                        end += stream.write(piece)

    def _keep_references(self, missing: list[MissingSlice], path: Path) -> None:
        if len(missing) < len(self._users) or len({key.file_name for key in missing}) > 1:
            raise FormatError(
                f"{missing[0].complaint} New weights cannot be added to it. "
                "Save a .studio project instead."
            )
        if path.name != missing[0].file_name and path.exists():
            raise FormatError(
                f"{missing[0].complaint} The saved model would take {path.name} for it. "
                "Choose another name."
            )
        for key in missing:
            # Several parts need not be adjacent, and their elements still say where they are.
            self._users[key] = [user for user in self._users[key] if len(user[1]) == 1]
            self._refer(key, key.offset)

    def _old_offset(self, key: Storage) -> float:
        """Keeping the order keeps the bytes of a file whose weights did not change."""
        first = self._users[key][0][1][0]
        return number(first, "offset") if "offset" in first.attrib else math.inf

    def _refer(self, key: Storage, offset: int) -> None:
        for tensor, parts in self._users[key]:
            size = tensor.byte_size // len(parts)
            for index, part in enumerate(parts):
                part.attrib.update(offset=str(offset + index * size), size=str(size))
