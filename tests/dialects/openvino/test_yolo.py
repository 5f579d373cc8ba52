import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree

REGION = {"classes": 3, "coords": 4, "num": 2, "axis": 1, "end_axis": 3, "anchors": [], "mask": []}


@pytest.mark.parametrize(
    "change",
    [{}, {"axis": 2}, {"do_softmax": False, "num": 6, "mask": [3, 4]}, {"coords": 2, "classes": 5}],
    ids=str,
)
def test_region_yolo(change):
    agree("RegionYolo", any_batch(noise(2, 16, 3, 4)), **REGION | {"do_softmax": True} | change)


def test_reorg_yolo():
    agree("opset2.ReorgYolo", Fed(noise(2, 8, 4, 6)), stride=[2])
    agree("opset2.ReorgYolo", any_batch(noise(1, 9, 3, 6)), stride=[3])


def test_findings():
    assert single("RegionYolo", shaped(1, 15, 3, 3), **REGION).problem == ("channel-mismatch", 0)
    backwards = single("RegionYolo", shaped(1, 16, 3, 3), **REGION | {"end_axis": 0})
    assert backwards.problem == ("bad-attribute", "end_axis")
    assert single("ReorgYolo", shaped(1, 4, 3, 4)).problem == ("bad-size", 0)
