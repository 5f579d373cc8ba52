"""Models that current OpenVINO writes, and runs of ours in it."""

import numpy as np
import openvino as ov


def save(path, results, parameters, sinks=()):
    model = ov.Model([node.output(0) for node in results], list(sinks), parameters, "made")
    ov.save_model(model, path, compress_to_fp16=False)
    return path


def compile_file(path):
    return ov.Core().compile_model(path, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})


def run_file(path, inputs):
    """Inputs and outputs go by their tensors' names."""
    results = compile_file(path)(inputs)
    return {name: value for port, value in results.items() for name in port.get_names()}


def noise(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)
