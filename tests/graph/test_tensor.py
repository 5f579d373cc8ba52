import numpy as np
import pytest

from studio import FormatError
from studio.graph import ElementType, FileSlice, MissingSlice, Tensor, WeightFile


@pytest.mark.parametrize("element", [e for e in ElementType if e is not ElementType.STRING])
def test_every_element_type_keeps_its_values(element):
    values = np.array([1, 1, 1] if element.bits < 4 or element is ElementType.BOOL else [1, 2, 4])
    tensor = Tensor.from_array(values.astype(element.dtype))
    assert tensor.element is element
    assert tensor.byte_size == (3 * element.bits + 7) // 8
    assert tensor.array().tolist() == values.tolist()


def test_int4_is_packed_low_nibble_first():
    assert Tensor(ElementType.INT4, (3,), bytes([0xF1, 0x07])).array().tolist() == [1, -1, 7]


def test_big_endian_arrays_keep_their_values():
    assert Tensor.from_array(np.array([1.5], ">f4")).array().tolist() == [1.5]


def test_strings():
    assert Tensor.from_array(["", "größe"]).array().tolist() == ["", "größe"]


def test_a_tensor_does_not_follow_the_array_it_came_from():
    source = np.zeros(2)
    tensor = Tensor.from_array(source)
    source[0] = 1
    assert tensor.array().tolist() == [0, 0]
    assert not tensor.array().flags.writeable


@pytest.fixture
def on_disk(tmp_path):
    path = tmp_path / "weights.bin"
    path.write_bytes(np.arange(4, dtype=np.float32).tobytes())
    return path, Tensor(ElementType.FLOAT32, (2,), FileSlice(WeightFile(path), 4, 8))


def test_weights_outlive_the_replacement_of_their_file(on_disk, tmp_path):
    path, tensor = on_disk
    (tmp_path / "new").write_bytes(b"other")
    (tmp_path / "new").replace(path)
    assert tensor.array().tolist() == [1, 2]


def test_a_file_changed_in_place_is_not_trusted(on_disk):
    path, tensor = on_disk
    path.write_bytes(bytes(20))
    with pytest.raises(FormatError, match=r"changed weights\.bin"):
        tensor.array()


def test_a_slice_past_the_end_is_refused(on_disk):
    with pytest.raises(FormatError, match="cut short"):
        FileSlice(WeightFile(on_disk[0]), 12, 8)


def test_missing_weights_name_their_file():
    with pytest.raises(FormatError, match=r"model\.bin"):
        Tensor(ElementType.FLOAT32, (1,), MissingSlice("model.bin", 0, 4)).array()
