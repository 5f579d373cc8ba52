"""Saving takes weights in pieces, and large work does without the cycle collector."""

import gc
import io

import numpy as np
import pytest
from onnx import ModelProto

from benchmarks import scaling
from studio.analysis import Analysis, infer_layer
from studio.errors import FormatError
from studio.formats import read_model, write_model
from studio.formats.splicing import Splicer
from studio.graph import ElementType, FileSlice, Tensor, TensorType, WeightFile
from studio.lowering import lower
from studio.ops import Emitter, dialect
from studio.progress import silent

PIECE = 1000
VALUES = np.arange(5000, dtype=np.float32)


@pytest.fixture
def stored(tmp_path, monkeypatch):
    """A tensor in a file, and the size of each read from that file."""
    monkeypatch.setattr("studio.graph.storage.PIECE_BYTES", PIECE)
    (path := tmp_path / "weights").write_bytes(VALUES.tobytes())
    file, sizes = WeightFile(path), []
    read = file.read
    monkeypatch.setattr(file, "read", lambda at, size: sizes.append(size) or read(at, size))
    return Tensor(ElementType.FLOAT32, VALUES.shape, FileSlice(file, 0, VALUES.nbytes)), sizes


@pytest.mark.parametrize(
    ("codec", "name", "op"),
    [
        ("ir", "openvino", "Add"),
        ("cntk1", "cntk1", "Plus"),
        ("project", "onnx", "Add"),
        ("onnx", "onnx", "Add"),
        ("cntk2", "cntk2", "Plus"),
    ],
)
def test_saving_never_holds_a_whole_weight(stored, tmp_path, codec, name, op):
    tensor, sizes = stored
    emitter = Emitter(dialect(name), infer_layer)
    x = emitter.input("x", TensorType(ElementType.FLOAT32, VALUES.shape))
    emitter.output(emitter.emit(op, x, emitter.constant(tensor)))
    write_model(emitter.finish(), tmp_path / "saved.model", codec)
    assert max(sizes) == PIECE
    network = read_model(tmp_path / "saved.model")
    (saved,) = (layer.attributes["value"] for layer in network if "value" in layer.attributes)
    np.testing.assert_array_equal(saved.array(), VALUES)


@pytest.mark.parametrize("size", [0, 1, 100, 127, 128, 16_383, 16_384, 2**21])
def test_a_spliced_message_is_the_one_that_protobuf_writes(size):
    def message(fill):
        model = ModelProto(ir_version=2**40, doc_string="x" * 200)
        attribute = model.graph.node.add().attribute.add(f=1.5, i=-1)
        attribute.g.initializer.add(raw_data=fill(b"a" * size), doc_string="after")
        model.graph.initializer.add(raw_data=b"small")
        model.graph.initializer.add(raw_data=fill(b"b" * size))
        model.opset_import.add(version=17)
        return model.SerializeToString()

    splicer, stream = Splicer(), io.BytesIO()
    spliced = splicer.splice(message(lambda x: splicer.token(len(x), lambda: [x[:5], x[5:]])))
    spliced.write(stream, silent)
    assert stream.getvalue() == message(bytes)
    assert spliced.size == stream.tell()


def test_comparing_stops_at_the_first_piece_that_differs(stored):
    tensor, sizes = stored
    assert not tensor.same_values(Tensor.from_array(VALUES + 1))
    assert sizes == [PIECE]
    assert tensor.same_values(Tensor.from_array(VALUES))
    assert not tensor.same_values(Tensor.from_array(np.append(VALUES[:-1], 0), tensor.element))


def test_the_collector_rests_while_a_network_is_worked_on(tmp_path):
    path, collecting = tmp_path / "chain.dnn", []

    def progress(stage, fraction):
        collecting.append(gc.isenabled())

    was_collecting = gc.isenabled()
    write_model(scaling.cntk1(8), path, "cntk1", progress)
    model = Analysis(read_model(path, progress), progress=progress)
    lower(model, model.outputs(), progress=progress)
    assert set(collecting) == {False}
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(FormatError):
        read_model(path)
    assert gc.isenabled() == was_collecting
