"""Small v1 files, packed by hand without the codec."""

import struct

import numpy as np

import studio


def text(*strings):
    return b"".join(f"{string}\0".encode("utf-16-le") for string in strings)


def pack(layout, *values):
    return struct.pack(f"<{layout}", *values)


def shape(*dims):
    return pack(f"I{len(dims)}I", len(dims), *dims)


def names(items):
    return pack("Q", len(items)) + text(*items)


def dense(values, dtype="<f4"):
    """`values` is row-major, so its last axis is the matrix's rows."""
    values = np.atleast_2d(np.asarray(values, dtype))
    head = b"d" + text("BMAT") + pack("Q", values.itemsize) + text("unnamed")
    return head + pack("iQQ", 0, *values.shape[::-1]) + values.tobytes() + text("EMAT")


def input_value(version, *dims, axis=""):
    named = pack("I", 1) + text(axis) if version >= 8 else b""
    return pack("QQ", 0, 0) + shape(*dims) + named + (pack("f", 0) if version >= 10 else b"")


def model(version, nodes, groups=None, precision="float"):
    """Each node is its op, name, payload and inputs."""
    data = text("BCN")
    data += text("BVersion") + pack("Q", version) + text("EVersion") if version > 1 else b""
    data += pack("Q", len(nodes)) + text("BNodeList")
    tag = text(precision) if version >= 7 else b""
    data += b"".join(tag + text(op, name) + payload for op, name, payload, _ in nodes)
    data += text("ENodeList", "BRelation")
    data += b"".join(text(name) + names(inputs) for _, name, _, inputs in nodes)
    data += text("ERelation", "BRootNodes")
    current = ("FeatureNodes", "LabelNodes", "CriterionNodes", "EvalNodes", "OutputNodes")
    for marker, members in (groups or dict.fromkeys(current, ())).items():
        data += text(f"B{marker}") + names(members) + text(f"E{marker}")
    return data + text("ERootNodes", "ECN")


def small(version, *more):
    nodes = [("InputValue", "x", input_value(version, 4, 4, 2), []), ("Tanh", "y", b"", ["x"])]
    return model(version, [*nodes, *more])


def opened(folder, data):
    (path := folder / "given.dnn").write_bytes(data)
    return studio.open(path)


def saved(document, folder):
    document.save(path := folder / "saved.dnn")
    return path


def by_way_of_a_project(document, folder):
    document.save(project := folder / "project.studio")
    return saved(studio.open(project), folder).read_bytes()
