import numpy as np
import pytest
from PIL import Image

from studio.errors import StudioError
from studio.graph import ElementType, TensorType
from studio.runtime.images import IMAGENET, ImageOptions
from studio.runtime.inputs import FileInput, prepare_input


@pytest.fixture
def feed(tmp_path):
    def prepare(image, shape, options, format="PNG"):
        image.save(path := tmp_path / "picture", format)
        type = TensorType(ElementType.FLOAT32, shape)
        return prepare_input(FileInput(path, image=options), "x", type, False).array

    return prepare


def test_cropping_keeps_the_middle_and_padding_keeps_all(feed):
    image = Image.fromarray(np.array([[10, 20, 30, 40]] * 2, np.uint8))
    assert feed(image, (2, 2), ImageOptions("RGB", "0-255", "crop")).tolist() == [[20, 30]] * 2
    padded = feed(image, (4, 4), ImageOptions("RGB", "0-255", "pad"))
    assert padded[:, 1].tolist() == [0, 20, 20, 0]


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "P", "CMYK"])
def test_the_imagenet_preset_in_every_colour_mode(feed, mode):
    image = Image.new("RGB", (3, 3), (255, 51, 0)).convert(mode)
    expected = [(1 - 0.485) / 0.229, (0.2 - 0.456) / 0.224, -0.406 / 0.225]
    assert feed(image, (1, 3, 2, 2), IMAGENET, "TIFF")[0, :, 0, 0] == pytest.approx(expected, 1e-5)


def test_a_layout_settles_which_axis_holds_the_colours(feed):
    image = Image.new("RGB", (3, 3), (255, 0, 0))
    assert feed(image, (1, 3, 3, 3), ImageOptions(layout="NHWC"))[0, 0, 0].tolist() == [1, 0, 0]
    with pytest.raises(StudioError, match="laid out as NHWC"):
        feed(image, (1, 3, 8, 8), ImageOptions(layout="NHWC"))
    with pytest.raises(StudioError, match="mean has 3 numbers"):
        feed(image, (1, 1, 8, 8), IMAGENET)
    with pytest.raises(StudioError, match="cannot be 0"):
        ImageOptions(scale=(0,))
