"""Turns a picture into the tensor that an input takes, and says how."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

import numpy as np

from studio.errors import StudioError
from studio.graph import UNKNOWN, Array, Dim, ElementType, TensorType
from studio.graph.shapes import nearest_size

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow knows more, but hands some of them to other programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_LAYOUTS = {2: ("HW",), 3: ("CHW", "HWC", "NHW"), 4: ("NCHW", "NHWC")}
_CHANNEL_COUNTS = (1, 3, 4)
_WHITE_16_BIT = 65535


@dataclass(frozen=True)
class ImageOptions:
    channel_order: Literal["RGB", "BGR"] = "RGB"
    value_range: Literal["0-255", "0-1"] = "0-1"

    def __post_init__(self) -> None:
        if self.channel_order not in ("RGB", "BGR") or self.value_range not in ("0-255", "0-1"):
            raise StudioError(
                f"An image is fed as RGB or BGR, in the range 0-255 or 0-1, "
                f"not as {self.channel_order}, {self.value_range}."
            )


def default_image_options(type: TensorType, bgr_default: bool) -> ImageOptions:
    if bgr_default:
        return ImageOptions("BGR", "0-255")
    return ImageOptions("RGB", "0-255" if type.element and type.element.is_integer else "0-1")


def takes_image(type: TensorType) -> bool:
    """Whether the input looks like one for pictures: four axes, one of them for colours."""
    return len(type.shape or ()) == 4 and _axes(type) is not None


def _axes(type: TensorType) -> dict[str, Dim] | None:
    """The input's sizes by the letters of its layout, in order."""
    element = type.element or ElementType.FLOAT32
    if type.containers or not (element.is_float or element.is_integer):
        return None
    shape = (UNKNOWN,) * 4 if type.shape is None else type.shape
    options = [dict(zip(layout, shape, strict=True)) for layout in _LAYOUTS.get(len(shape), ())]
    known = [axes for axes in options if axes.get("C") in _CHANNEL_COUNTS]
    # Of two axes that could hold the colours, the one beside a picture one pixel high does not.
    known.sort(key=lambda axes: 1 in (axes["H"], axes["W"]))
    grey = [axes for axes in options if "C" not in axes and axes["H"] != 1]
    unknown = [axes for axes in options if not isinstance(axes.get("C", 0), int)]
    return next(iter(known + grey + unknown), None)


def read_image(path: Path, type: TensorType, options: ImageOptions) -> tuple[Array, str]:
    """The tensor, and a description of the conversion."""
    image, turned = _open(path)
    axes = _axes(type)
    if axes is None:
        raise StudioError(
            f"it takes {type}, which is not the shape of a picture with 1, 3 or 4 channels. "
            "Give it an .npy or .npz file."
        )
    whole_numbers = bool(type.element and type.element.is_integer)
    if whole_numbers and options.value_range == "0-1":
        raise StudioError(f"it takes {type.element} values, so the range must be 0-255, not 0-1.")
    defaults = {"N": 1, "C": 3 if "C" in axes else 1, "H": image.height, "W": image.width}
    sizes = defaults | {key: nearest_size(dim, defaults[key]) for key, dim in axes.items()}
    if 0 in sizes.values():
        raise StudioError(f"it takes {type}, which has no room for a picture.")
    steps = ["turned upright"] if turned else []
    planes = _planes(image, path, sizes["C"], steps)
    if (size := (sizes["W"], sizes["H"])) != image.size:
        planes = [_resized(plane, size) for plane in planes]
        steps.append(f"resized to {size[0]}×{size[1]} (bilinear)")
    if options.channel_order == "BGR":
        planes[:3] = planes[:3][::-1]
    colours = {1: "grey", 3: options.channel_order, 4: f"{options.channel_order}A"}[sizes["C"]]
    steps += [colours, options.value_range, "".join(axes)]
    if sizes["N"] > 1:
        steps.append(f"repeated {sizes['N']} times")
    pixels = np.stack(planes) / np.float32(255 if options.value_range == "0-1" else 1)
    batch = np.repeat((pixels.round() if whole_numbers else pixels)[None], sizes["N"], axis=0)
    tensor = np.einsum(f"NCHW->{''.join(axes)}", batch)  # an axis that is left out has size 1
    description = f"{path.name} {image.width}×{image.height} → {', '.join(steps)}"
    return np.ascontiguousarray(tensor), description


def _open(path: Path) -> tuple[Image, bool]:
    """The upright picture, and whether it was stored otherwise."""
    from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

    try:
        with Image.open(path, formats=_FORMATS) as stored:
            turned = stored.getexif().get(ExifTags.Base.Orientation) in range(2, 9)
            return ImageOps.exif_transpose(stored), turned
    except UnidentifiedImageError:
        raise StudioError(
            f"{path.name} is not an .npy, an .npz or a picture ({', '.join(_FORMATS)})."
        ) from None
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise StudioError(f"The picture {path.name} cannot be read: {error}") from None


def _planes(image: Image, path: Path, channels: int, steps: list[str]) -> list[Array]:
    """Grey, RGB or RGBA as float32 from 0 to 255."""
    if image.mode == "F" or image.mode.startswith("I"):
        # Pillow's own conversion would clip these at 255.
        grey = np.asarray(image, np.float32)
        white = 1 if image.mode == "F" else _WHITE_16_BIT
        if not 0 <= grey.min() <= grey.max() <= white:
            raise StudioError(f"{path.name} has values outside 0-{white}. Give them as an .npy.")
        steps.append(f"scaled from 0-{white}")
        grey = grey * np.float32(255) / np.float32(white)
        return [grey, grey, grey, np.full_like(grey, 255)][:channels]
    from PIL import Image

    if image.has_transparency_data and channels < 4:
        # What colour lies under a transparent pixel is an accident.
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
        steps.append("on white")
    converted = image.convert("RGBA" if channels == 4 else "RGB")
    bands = [converted.convert("L")] if channels == 1 else converted.split()
    return [np.asarray(band, np.float32) for band in bands]


def _resized(plane: Array, size: tuple[int, int]) -> Array:
    from PIL import Image

    return np.asarray(Image.fromarray(plane).resize(size, Image.Resampling.BILINEAR))
