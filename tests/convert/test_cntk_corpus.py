"""Real and synthetic files, converted or edited here and then run in CNTK 2.7."""

import numpy as np
import pytest

import studio
from studio.convert.cntk import to_v1
from studio.formats import write_model

# The op of the layer that each refusal names.
REFUSED = {
    "batch_axis_v2": "UnpackBatch",
    "conv_free_size_v2": "Input",
    "open_random_assign_v2": "Assign",
    "sequence_reduce_v2": "Block",
    "sequence_unpack_v2": "ToSequence",
}


def wanted(case):
    if case.meta.get("open_only"):
        return []
    return [key for key in case.expected if not key.endswith(".lengths")]


def agrees(found, expected, case):
    return all(
        found[key].shape == array.shape
        and np.allclose(found[key], array, case.meta["rtol"], case.meta["atol"], equal_nan=True)
        for key, array in expected.items()
    )


def test_every_v2_case_gives_its_numbers_as_v1(shared, corpus, cntk_batch, tmp_path):
    folder, refused, cases = shared / "corpus" / "cntk", {}, {}
    for name in sorted(path.name for path in folder.glob("*_v2")):
        case = corpus(f"cntk/{name}")
        model = studio.open(case.model).analysis
        try:
            converted = to_v1(model, model.find_tensors(wanted(case)))
        except studio.LayerError as error:
            layer = model.network[error.layer]
            assert repr(layer.name) in str(error)
            refused[name] = layer.op.name
            continue
        write_model(converted, tmp_path / name, "cntk1")
        if wanted(case):
            cases[name] = case
    assert refused == REFUSED
    assert not any((folder / name.replace("_v2", "_v1")).exists() for name in refused)
    results = cntk_batch([(tmp_path / n, case.inputs, wanted(case)) for n, case in cases.items()])
    faults = {
        name: found if isinstance(found, str) else "other numbers"
        for (name, case), found in zip(cases.items(), results, strict=True)
        if isinstance(found, str) or not agrees(found, case.expected, case)
    }
    assert faults == {}


def check_edit(document, case, cntk_batch, folder):
    """In both versions, CNTK gives what we give, which is not what it was before the edit."""
    files = [folder / "cntk-v1", folder / "cntk-v2"]
    for file in files:
        document.export(file, file.name)
    ours = document.run(case.inputs, wanted(case))
    document.close()
    assert not agrees(ours, case.expected, case)
    for theirs in cntk_batch([(file, case.inputs, wanted(case)) for file in files]):
        assert not isinstance(theirs, str), theirs
        assert agrees(ours, theirs, case)


def test_a_resnet_with_a_layer_inserted(corpus, cntk_batch, tmp_path):
    case = corpus("cntk/real_resnet20_v1_18")
    document = studio.open(case.model)
    relus = [layer for layer in document.network if layer.op.name == "RectifiedLinear"]
    with document.edit("Insert") as edit:
        edit.splice(edit.add_layer("Tanh", "squash"), after=relus[len(relus) // 2].outputs[0])
    check_edit(document, case, cntk_batch, tmp_path)


@pytest.mark.parametrize("name", ["real_slu_forward_v1_10", "real_atis_v2"])
def test_a_tagger_with_an_activation_replaced(name, corpus, cntk_batch, tmp_path):
    case = corpus(f"cntk/{name}")
    document = studio.open(case.model)
    with document.edit("Replace") as edit:
        assert replace_a_tanh(edit, document.network)
    check_edit(document, case, cntk_batch, tmp_path)


def replace_a_tanh(edit, network):
    for layer in list(network):
        if layer.op.name == "Tanh":
            edit.splice(edit.add_layer("Sigmoid", "gate"), after=layer.outputs[0])
            edit.remove_and_join(layer)
            return True
        for key, body in layer.bodies.items():
            with edit.body(layer, key) as inner:
                if replace_a_tanh(inner, body):
                    return True
    return False
