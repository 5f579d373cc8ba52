"""Small v2 files, put together entry by entry."""

import numpy as np

from studio.formats.cntk2 import dictionary, entries
from studio.formats.cntk2.entries import vector
from studio.graph import Tensor
from studio.progress import silent

BATCH = "axis", (2**31 - 1, "defaultBatchAxis", False)
W = np.arange(6, dtype="f").reshape(3, 2) / 5 - 0.5
X = np.random.default_rng(0).normal(size=(4, 3)).astype("f")


def variable(uid, kind=0, shape=(3,), **more):
    return {
        "type": "Variable",
        "version": 1,
        "uid": uid,
        "kind": kind,
        "data_type": 1,
        "shape": ("shape", shape[::-1]),
        "dynamic_axis": vector([] if "value" in more else [BATCH]),
        "is_sparse": False,
        "needs_gradient": kind == 2,
        **more,
    }


def parameter(uid, values):
    value = Tensor.from_array(values)
    code = dictionary.ELEMENT_CODES[value.element]
    return variable(uid, 2, value.shape, value=value, data_type=code)


def function(op, uid, *inputs, **more):
    return {
        "type": "PrimitiveFunction",
        "version": 24,
        "uid": uid,
        "op": entries.OP_CODES.get(op, op),
        "inputs": vector(inputs),
        "attributes": {},
        **more,
    }


def composite(root, **more):
    return {"type": "CompositeFunction", "version": 3, "uid": f"of {root}", "root": root, **more}


def block(uid, root, arguments, weights=(), **more):
    return function("Block", uid, *weights, *arguments.values(), **more) | {
        entries.COMPOSITE: composite(root),
        entries.BLOCK_NAME: "Dense",
        entries.ARGUMENTS: vector(arguments),
        entries.ARGUMENT_SOURCES: vector(arguments.values()),
    }


def model(variables, functions, **more):
    lists = {"inputs": vector(variables), "primitive_functions": vector(functions)}
    return composite(functions[-1]["uid"], **lists, **more)


def dense():
    """y = tanh(x W), where the product is a Block within the Block."""
    rank = {"outputRank": 1, "inferInputRankToMap": ("int32", -1)}
    return model(
        [variable("In", name="x"), parameter("W", W), variable("P", 4), variable("Q", 4)],
        [
            function("Times", "T", "W", "Q", attributes=rank),
            block("Inner", "T", {"Q": "P"}, ["W"], name="product"),
            function("Tanh", "A", "Inner_Output_0", name="act"),
            block("Outer", "A", {"P": "In"}, ["W"], name="y"),
        ],
    )


def written(path, tree, **layout):
    with path.open("wb") as stream:
        dictionary.save(tree, dictionary.Layout(**layout), stream, silent)
    return path
