"""Reading, analysing, lowering and writing, in each format, at 1,000 and 10,000 nodes.

The graph is a chain of residual blocks with weights. Each figure is CPU time through the calls
that a script makes, with Python's collector on. The large graph is timed once, between three
runs of the small one, whose median counts.
"""

import gc
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks.harness import Bench, Figure
from studio.analysis import Analysis, infer_layer
from studio.convert.cntk import to_v2
from studio.convert.ir_versions import as_version, upgraded
from studio.formats import read_model, write_model
from studio.graph import ElementType, TensorType
from studio.lowering import lower
from studio.ops import Analysed, Emitter, dialect

SMALL, LARGE = 1_000, 10_000
LIMIT = 12
WIDTH = 4
_WEIGHTS = np.eye(WIDTH, dtype=np.float32)


def measure(bench: Bench) -> Iterator[Figure]:
    with tempfile.TemporaryDirectory(dir=bench.folder) as folder:
        for title, (codec, make) in SUBJECTS.items():
            small, large = (Path(folder, f"{codec}-{nodes}.model") for nodes in (SMALL, LARGE))
            write_model(make(SMALL), small, codec)
            write_model(make(LARGE), large, codec)
            timed_stages(small, codec)  # pays for imports
            before, many, *after = (timed_stages(x, codec) for x in (small, large, small, small))
            for stage in many:
                ours = 1000 * many[stage]
                theirs = 1000 * statistics.median(run[stage] for run in (before, *after))
                what = f"{title}: {stage} {LARGE:,} nodes"
                yield Figure(what, ours, f"{SMALL:,} nodes", theirs, "ms", LIMIT)


def timed_stages(path: Path, codec: str) -> dict[str, float]:
    seconds = {}

    @contextmanager
    def stage(name: str) -> Iterator[None]:
        gc.collect()
        started = time.process_time()
        yield
        seconds[name] = time.process_time() - started

    with stage("read"):
        network = read_model(path)
    with stage("analyse"):
        model = Analysis(network)
    with stage("lower"):
        lower(model, model.outputs())
    with stage("write"):
        write_model(model, path.with_stem("written"), codec)
    return seconds


def onnx(nodes: int) -> Analysed:
    return _chain("onnx", nodes, (1, WIDTH), "MatMul", "Relu", "Add")


def cntk1(nodes: int) -> Analysed:
    return _chain("cntk1", nodes, (WIDTH,), "ElementTimes", "RectifiedLinear", "Plus")


def legacy_ir(nodes: int) -> Analysed:
    emitter = Emitter(dialect("ie"), infer_layer)
    last = emitter.input("x", TensorType(ElementType.FLOAT32, (1, WIDTH)))
    for index in range(nodes // 4):
        emitter.prefix = f"block{index}"
        weights = emitter.constant(_WEIGHTS + index)
        product = emitter.emit("FullyConnected", last, weights, **{"out-size": WIDTH})
        last = emitter.emit("Eltwise", last, emitter.emit("ReLU", product), operation="sum")
    emitter.output(last)
    return emitter.finish()


def modern_ir(nodes: int) -> Analysed:
    legacy = legacy_ir(nodes)
    return as_version(upgraded(legacy, legacy.outputs()), 11)


def _chain(
    name: str, nodes: int, shape: tuple[int, ...], product: str, relu: str, add: str
) -> Analysed:
    emitter = Emitter(dialect(name), infer_layer)
    last = emitter.input("x", TensorType(ElementType.FLOAT32, shape))
    for index in range(nodes // 4):
        emitter.prefix = f"block{index}"
        weights = emitter.constant((_WEIGHTS if len(shape) > 1 else _WEIGHTS[0]) + index)
        last = emitter.emit(add, last, emitter.emit(relu, emitter.emit(product, last, weights)))
    emitter.output(last)
    return emitter.finish()


SUBJECTS: dict[str, tuple[str, Callable[[int], Analysed]]] = {
    "ONNX": ("onnx", onnx),
    "Legacy IR": ("ir", legacy_ir),
    "IR v11": ("ir", modern_ir),
    "CNTK v1": ("cntk1", cntk1),
    "CNTK v2": ("cntk2", lambda nodes: to_v2(cntk1(nodes))),
    "Project": ("project", onnx),
}
