import numpy as np
import pytest

from tests.dialects.openvino.building import Fed, any_batch, noise, shaped, single
from tests.dialects.openvino.reference import agree, assert_results, original


@pytest.mark.parametrize("merge", [True, False])
def test_ctc_greedy_decoder(merge):
    marks = np.float32(np.arange(12)[:, None] != [12, 7, 0])
    agree("CTCGreedyDecoder", Fed(noise(12, 3, 3)), Fed(marks), ctc_merge_repeated=merge)


@pytest.mark.parametrize(("merge", "blank"), [(True, ()), (False, (np.int32(1),))])
def test_ctc_greedy_decoder_with_lengths(merge, blank):
    operands = any_batch(noise(3, 12, 3)), any_batch(np.int32([12, 7, 0])), *blank
    types = {"classes_index_type": "i32", "sequence_length_type": "i64"}
    expected = original("opset6.CTCGreedyDecoderSeqLen", *operands, merge_repeated=merge, **types)
    net = single(
        "opset6.CTCGreedyDecoderSeqLen",
        *operands,
        merge_repeated=merge,
        sequence_length_type=np.int64,
    )
    assert_results(net, expected)


@pytest.mark.parametrize("element", [np.int32, np.float32])
def test_gather_tree(element):
    random = np.random.default_rng(0)
    tokens, parents = (Fed(random.integers(0, top, (6, 3, 4)).astype(element)) for top in (9, 4))
    agree("GatherTree", tokens, parents, Fed(element([6, 3, 8])), element(2))


def test_findings():
    assert single("CTCGreedyDecoder", shaped(5, 2, 3), shaped(5, 1)).problem == (
        "shape-mismatch",
        1,
    )
    ids = shaped(5, 2, 3)
    assert single("GatherTree", ids, ids, shaped(3), shaped()).problem == ("shape-mismatch", 2)
