"""Decides which weights of a saved model go in a side file, and in which."""

from pathlib import Path

from onnx import ModelProto

from studio.formats.onnx.conventions import MAX_FILE_SIZE
from studio.formats.onnx.model_file import side_files
from studio.formats.onnx.tensor_writer import Pending, TensorWriter, embed, refer, write_side_file
from studio.formats.staging import Staging
from studio.graph import FileSlice
from studio.progress import Progress, tracked

_FRAMING_BYTES = 512  # more than the tags and lengths around one tensor, however deep it lies


def place_weights(
    model: ModelProto, tensors: TensorWriter, staging: Staging, progress: Progress
) -> None:
    inside, outside = tensors.large, tensors.external
    if tensors.missing_files:
        # A side file with only the edited weights could be mistaken for the missing one.
        inside = inside + [item for item in outside if isinstance(item[1].storage, bytes)]
        outside = [item for item in outside if not isinstance(item[1].storage, bytes)]
    size = sum(tensor.byte_size + _FRAMING_BYTES for _, tensor in inside)
    if inside and size + model.ByteSize() + _FRAMING_BYTES * len(outside) > MAX_FILE_SIZE:
        inside, outside = [], outside + inside
    for proto, tensor in tracked(inside, "Writing weights", progress):
        embed(proto, tensor)
    if not outside:
        return
    own_files = side_files(staging.path)
    if not _refer_in_place(outside, set(own_files), staging.path.parent):
        name = _side_file_name(staging.path, own_files, tensors.missing_files)
        with staging.create(name) as stream:
            write_side_file(stream, name, outside, progress)


def _refer_in_place(pending: Pending, own_files: set[Path], folder: Path) -> bool:
    """If the model being replaced has all these weights in its side files, leave them there."""
    slices = [tensor.storage for _, tensor in pending if isinstance(tensor.storage, FileSlice)]
    files = {item.file for item in slices}
    if len(slices) < len(pending) or not all(f.path in own_files and f.is_current for f in files):
        return False
    for (proto, _), item in zip(pending, slices, strict=True):
        location = item.file.path.relative_to(folder).as_posix()
        refer(proto, location, item.offset, item.size, same_file=True)
    return True


def _side_file_name(model: Path, own_files: list[Path], reserved: set[str]) -> str:
    """Only a file that is the replaced model's, and is named after it, may be overwritten.

    One with a name such as weights.bin may serve other models too.
    """
    for file in own_files:
        is_namesake = file.name.startswith(model.name) or file.stem == model.stem
        if is_namesake and file.parent == model.parent and file != model:
            if file.name not in reserved:
                return file.name
    name, number = f"{model.name}.data", 2
    while name in reserved or model.with_name(name).exists():
        name, number = f"{model.name}.{number}.data", number + 1
    return name
