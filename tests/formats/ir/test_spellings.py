import numpy as np
import pytest

import studio
from tests.formats.ir.files import (
    IMAGE,
    assert_close,
    blobs,
    convolve,
    dims,
    find,
    layer,
    rewrite,
    values,
    windows,
    write_dense,
    write_net,
    write_single,
)

X, FILTERS = values(*IMAGE), values(3, 2, 3, 2)
XY = 'kernel-y="3" kernel-x="2"'

CONVOLUTIONS = {
    'data kernel="3,2"': {},
    'data kernel="3.0, 2.0" strides="2,1" dilations=""': {"strides": (2, 1)},
    'data kernel="3,2" pads_begin="1,2"': {"pads": ((1, 1), (2, 2))},
    'data kernel="3,2" pads_begin="1,2" pads_end="0,1"': {"pads": ((1, 0), (2, 1))},
    'data kernel="3,2" kernel-x="5" stride-x="2"': {},
    'data kernel="3,2" pads_begin="1,1" auto_pad="valid"': {},
    'data kernel="3,2" auto_pad="same_upper"': {"pads": ((1, 1), (0, 1))},
    f'data {XY} auto_pad="same_lower"': {"pads": ((1, 1), (1, 0))},
    f'data {XY} stride="1,1,3,3" stride-y="2"': {"strides": (2, 1)},
    f'convolution_data {XY} pad-y="1" pad-x="2" pad-r="0"': {"pads": ((1, 1), (2, 0))},
    f'convolution {XY} dilation-x="3"': {"dilations": (1, 3)},
}


@pytest.mark.parametrize("version", [2, 7])
@pytest.mark.parametrize("spelling", CONVOLUTIONS)
def test_convolution_windows(spelling, version, tmp_path, run, assert_lossless):
    expected = convolve(X, FILTERS, **CONVOLUTIONS[spelling])
    inner = f'<{spelling} output="3"/>{blobs(weights=FILTERS)}'
    path = write_single(
        tmp_path, "Convolution", inner, after=expected.shape, arrays=[FILTERS], version=version
    )
    assert_close(run(studio.open(path), x=X)["y"], expected)
    assert_lossless(path)


OVERHANG = {"strides": (2, 2), "pads": ((0, 1), (0, 0)), "fill": np.nan}
POOLINGS = {
    'data kernel="2,2"': (np.max, {}),
    'pooling_data kernel-x="2" kernel-y="2" pool-method="avg"': (np.mean, {}),
    'data kernel="2,2" pads_begin="1,1" pool-method="avg"': (np.mean, {"pads": ((1, 1), (1, 1))}),
    'data kernel="2,2" pads_begin="1,1" pool-method="avg" exclude-pad="True"': (
        np.nanmean,
        {"pads": ((1, 1), (1, 1)), "fill": np.nan},
    ),
    # The output dims decide the rounding, whatever the attribute says.
    'data kernel="2,2" strides="2,2" rounding-type="ceil"': (np.max, {"strides": (2, 2)}),
    'data kernel="2,2" strides="2,2" rounding_type="floor"': (np.nanmax, OVERHANG),
    'data kernel="2,2" strides="2,2" pool-method="avg"': (np.nanmean, OVERHANG),
    'data kernel_size="2" stride="2" pool="caffe.PoolingParameter.AVE"': (np.nanmean, OVERHANG),
    'data kernel_h="2" kernel_w="2" stride_h="1" stride_w="3"': (np.max, {"strides": (1, 3)}),
}


@pytest.mark.parametrize("spelling", POOLINGS)
def test_pooling_windows(spelling, tmp_path, run, assert_lossless):
    reduce, window = POOLINGS[spelling]
    expected = reduce(windows(X, (2, 2), **window), axis=(4, 5))
    path = write_single(tmp_path, "POOLING", f"<{spelling}/>", after=expected.shape)
    assert_close(run(studio.open(path), x=X)["y"], expected)
    assert_lossless(path)


@pytest.mark.parametrize(
    ("kind", "inner", "key", "value"),
    [
        ("InnerProduct", '<fc_data out-size="2"/>', "out-size", 2),
        ("FullyConnected", '<fc out-size="2.0"/>', "out-size", 2),
        ("Eltwise", '<elementwise_data operation="MUL" coeff=""/>', "operation", "mul"),
        ("Eltwise", '<elementwise operation="max"/>', "operation", "max"),
        ("ReLU", '<relu_data negative_slope="0.5"/>', "negative_slope", 0.5),
        ("Norm", '<norm_data local-size="3"/>', "local-size", 3),
        ("Norm", '<lrn local-size="3"/>', "local-size", 3),
        ("BatchNormalization", '<batch_norm_data epsilon="0.5"/>', "epsilon", 0.5),
        ("Crop", '<crop-data><crop axis="2" offset="1" dim="7"/></crop-data>', "offset", (1,)),
        ("DetectionOutput", '<data clip="true"/>', "clip_before_nms", True),
    ],
)
def test_old_tags_and_keys(kind, inner, key, value, tmp_path, assert_lossless):
    path = write_single(tmp_path, kind, inner)
    # A type without a definition keeps its attributes as text.
    assert studio.open(path).network["y"].attributes[key] in (value, str(value))
    assert_lossless(path)


def write_v1(folder):
    inner = f'<fc_data out-size="2"/>{blobs(weights=values(2, 3))}'
    layers = [layer(0, "y", "InnerProduct", [(3,)], [(2,)], inner)]
    extra = f'<input name="x">{dims([3])}</input>'
    return rewrite(
        write_net(folder, layers, [], [values(2, 3)], 1, extra), 'batch="1"', 'batch="4"'
    )


def test_v1_has_its_input_and_batch_on_the_net(tmp_path, run, assert_lossless):
    document = studio.open(path := write_v1(tmp_path))
    assert document.format == "ir-v1"
    assert_close(run(document, x=values(4, 3))["y"], values(4, 3) @ values(2, 3).T)
    assert_lossless(path)


def test_an_edited_v1_file_still_omits_the_batch(tmp_path, saved):
    document = studio.open(write_v1(tmp_path))
    with document.edit("Batch") as edit:
        edit.set_attribute("x", "shape", (6, 3))
    net = find(saved(document), ".")
    assert net.get("batch") == "6"
    assert [dim.text for dim in net.iter("dim")] == ["3", "3", "2"]


def test_operands_follow_port_ids_and_not_the_order_of_elements(tmp_path, run, assert_lossless):
    layers = [
        layer(9, "y", "Eltwise", [(1, 3)] * 2, [(1, 3)], '<data operation="sub"/>').replace(
            'port id="0"', 'port id="10"'
        ),
        layer(4, "a", "Input", [], [(1, 3)]),
        layer(2, "b", "Input", [], [(1, 3)]),
    ]
    path = write_net(tmp_path, layers, [(4, 0, 9, 10), (2, 0, 9, 1)])
    a, b = values(1, 3), values(1, 3, seed=1)
    assert_close(run(studio.open(path), a=a, b=b)["y"], b - a)
    assert_lossless(path)


@pytest.mark.parametrize(
    ("net", "on_layer", "port", "blob"),
    [
        ("FP32", "FP32", "FP32", "FP16"),
        ("FP32", "FP16", "FP32", ""),
        ("FP16", "", "FP32", ""),
        ("", "", "FP16", ""),
    ],
)
def test_a_blob_takes_the_nearest_precision(net, on_layer, port, blob, tmp_path, run):
    def stated(precision):
        return f' precision="{precision}"' if precision else ""

    weights = values(2, 3).astype(np.float16)
    path = write_dense(tmp_path)
    path.with_suffix(".bin").write_bytes(weights.tobytes())
    rewrite(path, 'size="24"/><biases offset="24" size="8"', f'size="12"{stated(blob)}')
    rewrite(path, '"FullyConnected" precision="FP32"', f'"FullyConnected"{stated(on_layer)}')
    rewrite(path, '<port id="1"', f'<port id="1"{stated(port)}')
    rewrite(path, "<net", f"<net{stated(net)}")
    assert_close(run(studio.open(path), x=values(1, 3))["y"], values(1, 3) @ weights.T)


@pytest.mark.parametrize(("precision", "dtype"), [("FP32", "f4"), ("FP16", "f2"), ("I32", "i4")])
def test_a_shape_may_be_stored_in_any_precision(precision, dtype, tmp_path, run, assert_lossless):
    shape = np.array([0, -1, 4], dtype)
    layers = [
        layer(0, "x", "Input", [], [IMAGE]),
        layer(1, "s", "Const", [], [(3,)], f"<blobs>{blobs(custom=shape)}</blobs>", precision),
        layer(2, "y", "Reshape", [IMAGE, (3,)], [(1, 28, 4)]),
    ]
    path = write_net(tmp_path, layers, [(0, 0, 2, 0), (1, 0, 2, 1)], [shape], 6)
    assert_close(run(studio.open(path), x=X)["y"], X.reshape(1, 28, 4))
    assert_lossless(path)


def test_an_edited_window_keeps_the_xy_spelling(tmp_path, saved):
    inner = '<pooling_data kernel-x="2" kernel-y="3" stride="1,1,1,1" eta="7"/>'
    document = studio.open(write_single(tmp_path, "Pooling", inner, after=(1, 2, 5, 7), version=2))
    with document.edit("Stride") as edit:
        edit.set_attribute("y", "strides", (2, 3))
    path = saved(document)
    data = find(path, ".//pooling_data").attrib
    assert data.items() >= {"stride-y": "2", "stride-x": "3", "kernel-y": "3", "eta": "7"}.items()
    assert not data.keys() & {"stride", "strides", "kernel"}
    assert [dim.text for dim in find(path, ".//layer[@name='y']/output/port")] == list("1233")
