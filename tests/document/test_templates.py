import numpy as np
import onnx
import pytest

import studio
from studio.document.templates import TEMPLATES

# For each: attributes to change, then a layer and the shape that its first weights must take.
RESIZED = {
    "mlp": ({"dense1": {"output_features": 7}}, "dense2", (7, 64)),
    "lenet": ({"image": {"shape": (2, 3, 32, 32)}}, "dense1", (16 * 6 * 6, 120)),
    "residual-block": ({"conv1": {"output_channels": 5}}, "conv2", (16, 5, 3, 3)),
    "unet": ({"encoder1": {"output_channels": 8}}, "decoder1", (16, 24, 3, 3)),
    "lstm-tagger": ({"lstm": {"hidden_size": 5}, "words": {"shape": (3, 4)}}, "logits", (10, 9)),
    "transformer-block": (
        {"value": {"output_features": 24}, "tokens": {"shape": (2, 5, 9)}},
        "projection",
        (24, 64),
    ),
}


def weights(document, name):
    source = document.network.source_of(document.network[name].inputs[1])
    return document.network[source.layer].attributes["value"].array()


@pytest.mark.parametrize("name", TEMPLATES)
def test_a_template_is_sound_and_its_weights_follow_its_sizes(name, tmp_path):
    document, path = studio.from_template(name), tmp_path / "model.onnx"
    assert document.diagnostics == [] and not document.modified and not document.undo()
    changes, follower, shape = RESIZED[name]
    with document.edit("Resize") as edit:
        for layer, attributes in changes.items():
            for key, value in attributes.items():
                edit.set_attribute(layer, key, value)
    assert document.diagnostics == []
    assert weights(document, follower).shape == shape
    for _ in ("resized", "as it came"):
        document.save(path)
        onnx.checker.check_model(path, full_check=True)
        document.undo()
    (result,) = document.run().values()
    document.close()
    assert np.isfinite(result).all() and result.std() > 0


def test_the_transformer_block_attends_as_numpy_does():
    document = studio.from_template("transformer-block")
    x = np.random.default_rng(0).normal(size=(1, 16, 32)).astype("f")
    found = document.run({"tokens": x}, outputs=["merge"])["merge"]
    document.close()
    x = x[0] @ weights(document, "embedding")
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5)
    heads = (np.split(x @ weights(document, name), 4, 1) for name in ("query", "key", "value"))
    expected = []
    for query, key, value in zip(*heads, strict=True):
        scores = np.exp(query @ key.T / np.sqrt(16))
        expected.append(scores / scores.sum(1, keepdims=True) @ value)
    np.testing.assert_allclose(found[0], np.hstack(expected), atol=1e-4)


def test_an_unknown_template_lists_the_known():
    with pytest.raises(studio.StudioError, match="lenet"):
        studio.from_template("alexnet")
