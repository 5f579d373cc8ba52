"""Layers from the palette, with the attributes and operands that each is tried with."""

import numpy as np

import studio
from studio.graph import Role
from tests.formats.ir.files import values

INPUTS = {
    "image": values(2, 4, 6, 8),
    "small": values(2, 4, 3, 5),
    "volume": values(1, 2, 3, 4, 5),
    "cells": values(1, 16, 3, 4),
    "steps": values(5, 2, 3),
    "rows": values(2, 3),
    "state": values(2, 16),
    "scores": values(12, 2, 3),
    "marks": np.float32([[0, 0]] + [[1, 1]] * 7 + [[1, 0]] * 4),
    "indices": np.float32([[2, 0], [9, 3]]),
    "ties": values(2, 4, 6, 8).round(),
}
LINEAR = "caffe.ResampleParameter.LINEAR"
AVERAGE = {"pool-method": "avg", "exclude-pad": False, "kernel": (3, 3), "pads_begin": (1, 1)}
REDUCTIONS = ["Mean", "Sum", "Prod", "Max", "Min", "L1", "L2", "SumSquare", "LogSumExp"]
PLAIN = ["BatchNormalization", "GRN", "Normalize", "MVN", "Tile", "Crop", "Pad", "ArgMax"]


def ints(*items):
    return np.int32(items)


# Each is a type, its attributes, and its operands: names of inputs, or constants.
CASES = [
    *((kind, {}, "image") for kind in [*PLAIN, "Norm", "Resample", "Deconvolution", "Clamp"]),
    *((kind, {}, "image") for kind in ["Sigmoid", "TanH", "Exp", "elu", "ReLU6", "Activation"]),
    *((kind, {}, "image") for kind in ["Power", "Reshape", "Split"]),
    ("Eltwise", {}, "image", "image"),
    ("Concat", {}, "image", "ties"),
    ("Pooling", {**AVERAGE, "pads_end": (1, 1), "rounding_type": "ceil"}, "image"),
    ("Pooling", {**AVERAGE, "pads_end": (0, 2)}, "image"),
    ("Deconvolution", {"group": 2, "pads_end": (0, 2), "strides": (3, 1)}, "image"),
    ("Deconvolution", {"auto_pad": "same_upper", "kernel": (3, 5)}, "image"),
    ("Deconvolution", {"auto_pad": "same_lower", "kernel": (3, 5)}, "image"),
    ("Deconvolution", {"auto_pad": "valid"}, "image"),
    ("Deconvolution", {"dilations": (2, 1), "strides": (1, 1)}, "image"),
    ("Deconvolution", {}, "volume"),
    ("GEMM", {"transpose_b": True}, "image", "ties"),
    ("GEMM", {"transpose_a": True, "alpha": 2, "beta": 3}, "rows", "state", values(3, 16)),
    ("Norm", {"alpha": 2, "k": 2.5, "local-size": 3}, "image"),
    ("Norm", {"alpha": 2, "region": "same", "beta": 0.6}, "image"),
    ("GRN", {}, "rows"),
    ("Normalize", {"across_spatial": True, "channel_shared": True, "eps": 9}, "image"),
    ("Normalize", {"eps": 0.5}, "rows"),
    ("MVN", {"across_channels": True, "eps": 0.5}, "volume"),
    ("MVN", {"normalize_variance": False}, "image"),
    ("Unsqueeze", {}, "rows", ints(0, 2)),
    ("Squeeze", {}, "cells", ints(0)),
    ("Tile", {"axis": -1, "tiles": 3}, "image"),
    ("Crop", {"dim": (2, 3)}, "image"),
    ("Crop", {"offset": (0, 2)}, "image"),
    ("Crop", {"offset": (2, 0)}, "image", "small"),
    ("Pad", {"pad_value": 2}, "volume"),
    *(("Pad", {"pad_mode": mode}, "image") for mode in ("edge", "reflect", "symmetric")),
    ("Gather", {"axis": -2}, "image", ints(5, 0, 0)),
    ("Gather", {"axis": 1}, "image", "indices"),
    *((f"Reduce{name}", {}, "small", ints(1, -1)) for name in REDUCTIONS),
    ("ReduceSum", {"keep_dims": False}, "image", ints(2)),
    ("ReduceLogSum", {}, "marks", ints(0)),
    ("ReduceAnd", {}, "ties", ints(1)),
    ("ReduceOr", {}, "marks", ints(1)),
    ("ArgMax", {}, "ties"),
    ("ArgMax", {"top_k": 3, "axis": -1}, "image"),
    ("ArgMax", {"top_k": 2, "out_max_val": True}, "image"),
    ("ArgMax", {"top_k": 3, "axis": None, "out_max_val": True}, "image"),
    ("ArgMax", {"top_k": 2, "axis": None}, "image"),
    *(("Resample", {"factor": factor}, "image") for factor in (0.5, 1.5, 3)),
    *(("Resample", {"factor": factor, "type": LINEAR}, "image") for factor in (0.5, 1.5, 3)),
    ("Resample", {"factor": 0.5, "type": LINEAR, "antialias": True}, "image"),
    ("Resample", {"sizes": (4, 12), "type": LINEAR, "antialias": True}, "image"),
    ("Resample", {"sizes": (9, 20)}, "image"),
    ("Resample", {}, "volume"),
    ("RegionYolo", {"classes": 3, "num": 2}, "cells"),
    ("RegionYolo", {"classes": 3, "do_softmax": False, "mask": (1, 2)}, "cells"),
    ("CTCGreedyDecoder", {}, "scores", "marks"),
    ("CTCGreedyDecoder", {"ctc_merge_repeated": False}, "scores", "marks"),
    *((kind, {}, "rows", "state") for kind in ("RNNCell", "GRUCell")),
    ("LSTMCell", {}, "rows", "state", "state"),
    *((f"{cell}Sequence", {}, "steps") for cell in ("RNN", "GRU", "LSTM")),
    ("RNNSequence", {"axis": 0, "activations": ("relu",)}, "steps"),
    ("GRUSequence", {"axis": 0, "linear_before_reset": True}, "steps", "state"),
    ("LSTMSequence", {"axis": 0, "direction": "Backward"}, "steps", "state", "state"),
]


def build(cases):
    """A document with all these layers side by side, and its inputs."""
    document = studio.new("ie")
    used = {item for _, _, *operands in cases for item in operands if isinstance(item, str)}
    with document.edit("Build") as edit:
        for name in sorted(used):
            edit.add_layer("Input", name, attributes={"shape": INPUTS[name].shape})
        for kind, attributes, *operands in cases:
            inputs = [
                edit.layer(item) if isinstance(item, str) else edit.add_constant(item)
                for item in operands
            ]
            for port in edit.add_layer(kind, inputs=inputs, attributes=attributes).outputs:
                edit.add_layer("Output", inputs=[port])
        if len(used) > 1:  # the old engine takes only a network in one piece
            row = {"dim": (1, -1)}
            rows = [
                edit.add_layer("Reshape", inputs=[edit.layer(name)], attributes=row)
                for name in sorted(used)
            ]
            edit.add_layer("Output", inputs=[edit.add_layer("Concat", inputs=rows)])
    # New biases and variances are all alike, which would hide a mix-up.
    network, model = document.network, document.analysis
    with document.edit("Vary") as edit:
        for target, source in network.sources.items():
            layer = network[target.layer]
            if model.op(layer).role(layer, target.slot) is Role.WEIGHTS:
                array = network[source.layer].attributes["value"].array()
                varied = array + np.abs(values(*array.shape, seed=target.slot)) * (
                    np.ptp(array) == 0
                )
                edit.set_constant(target, varied)
    return document, {name: INPUTS[name] for name in used}
