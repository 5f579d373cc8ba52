"""Small legacy IR files, written as text so that they owe nothing to our writer."""

from xml.etree import ElementTree

import numpy as np

IMAGE = (1, 2, 7, 8)


def values(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def dims(shape):
    return "".join(f"<dim>{size}</dim>" for size in shape)


def layer(key, name, kind, inputs, outputs, inner="", precision="FP32"):
    """Ports are numbered from 0, inputs first."""
    ports = [f'<port id="{i}">{dims(shape)}</port>' for i, shape in enumerate([*inputs, *outputs])]
    sides = {"input": ports[: len(inputs)], "output": ports[len(inputs) :]}
    groups = "".join(f"<{side}>{''.join(group)}</{side}>" for side, group in sides.items() if group)
    head = f'id="{key}" name="{name}" type="{kind}" precision="{precision}"'
    return f"<layer {head}>{inner}{groups}</layer>"


def edges(*links):
    edge = '<edge from-layer="{}" from-port="{}" to-layer="{}" to-port="{}"/>'
    return "".join(edge.format(*link) for link in links)


def blobs(**arrays):
    """The arrays lie one after the other, from the start of the .bin."""
    offsets = np.cumsum([0, *(array.nbytes for array in arrays.values())])
    pairs = zip(arrays.items(), offsets, strict=False)
    return "".join(f'<{key} offset="{at}" size="{array.nbytes}"/>' for (key, array), at in pairs)


def write_net(folder, layers, links, arrays=(), version=7, extra=""):
    path = folder / "model.xml"
    path.write_text(
        f'<net name="n" version="{version}" batch="1"><layers>{"".join(layers)}</layers>'
        f"<edges>{edges(*links)}</edges>{extra}</net>",
        "utf-8",
    )
    path.with_suffix(".bin").write_bytes(b"".join(array.tobytes() for array in arrays))
    return path


def write_single(folder, kind, inner="", before=IMAGE, after=None, **options):
    """An Input "x" that feeds one layer "y"."""
    layers = [
        layer(0, "x", "Input", [], [before]),
        layer(1, "y", kind, [before], [after or before], inner),
    ]
    return write_net(folder, layers, [(0, 0, 1, 0)], **options)


def write_dense(folder):
    """y = x · Wᵀ + B, from 3 values to 2."""
    arrays = {"weights": values(2, 3), "biases": values(2)}
    inner = f'<data out-size="2"/><blobs>{blobs(**arrays)}</blobs>'
    return write_single(folder, "FullyConnected", inner, (1, 3), (1, 2), arrays=arrays.values())


def rewrite(path, old, new):
    text = path.read_text("utf-8")
    assert old in text
    path.write_text(text.replace(old, new), "utf-8")
    return path


def content(path):
    """All that a model says, apart from the order of elements and where its weights lie."""
    side = path.with_suffix(".bin")
    stored = side.read_bytes() if side.exists() else None

    def plain(element):
        attributes = dict(element.attrib)
        if stored is not None and {"offset", "size"} <= attributes.keys():
            attributes["offset"] = stored[int(attributes["offset"]) :][: int(attributes["size"])]
        children = [plain(child) for child in element]
        if element.tag in ("net", "body", "layers", "layer", "edges"):
            children.sort(key=repr)
        return element.tag, sorted(attributes.items()), (element.text or "").strip(), children

    return plain(ElementTree.parse(path).getroot())


def find(path, query):
    return ElementTree.parse(path).find(query)


def errors(document):
    return [item for item in document.diagnostics if item.severity == "error"]


def windows(data, kernel, strides=(1, 1), pads=((0, 0), (0, 0)), dilations=(1, 1), fill=0):
    """[N, C, rows, columns, kernel height, kernel width]"""
    padded = np.pad(data, [(0, 0), (0, 0), *pads], constant_values=fill)
    span = [(size - 1) * step + 1 for size, step in zip(kernel, dilations, strict=True)]
    view = np.lib.stride_tricks.sliding_window_view(padded, span, (2, 3))
    return view[:, :, :: strides[0], :: strides[1], :: dilations[0], :: dilations[1]]


def convolve(data, filters, **window):
    return np.einsum("nchwij,ocij->nohw", windows(data, filters.shape[2:], **window), filters)


def assert_close(actual, expected):
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
