"""OpenVINO IR: a graph in NAME.xml and its weights in NAME.bin."""

from pathlib import Path

from studio.errors import FormatError
from studio.formats.ir.legacy.reader import read_legacy
from studio.formats.ir.legacy.writer import write_legacy
from studio.formats.ir.modern.reader import read_modern
from studio.formats.ir.modern.writer import write_modern
from studio.formats.ir.topology import number
from studio.formats.ir.tree import parse, serialise
from studio.formats.ir.weights import WeightSink, WeightSource, weights_path
from studio.formats.staging import Staging
from studio.graph import Network
from studio.ops import Analysed
from studio.progress import Progress, silent

LEGACY_VERSIONS = range(1, 8)
MODERN_VERSIONS = (10, 11)


def read(path: Path, progress: Progress = silent) -> Network:
    progress("Reading", None)
    net = parse(path.read_bytes())
    if net.tag.lower() != "net":
        raise FormatError(f"It is XML, but no OpenVINO model: it holds <{net.tag}>, not <net>.")
    if (version := number(net, "version")) in MODERN_VERSIONS:
        return read_modern(net, WeightSource(path), progress)
    if version not in LEGACY_VERSIONS:
        raise FormatError(
            f"It is OpenVINO IR v{version}, and only v1 to v7, v10 and v11 can be opened. "
            "Open the model that it was converted from, if that is ONNX."
        )
    return read_legacy(net, WeightSource(path), progress)


def write(model: Analysed, staging: Staging, progress: Progress = silent) -> None:
    weights = WeightSink()
    write_net = write_legacy if model.network.dialect == "ie" else write_modern
    net = write_net(model, weights, progress)
    weights.write(staging, model.network.properties.get("has_weights_file", True), progress)
    with staging.create(staging.path.name) as stream:
        stream.write(serialise(net))


def side_files(path: Path) -> list[Path]:
    """The other files that belong to the model at this path."""
    weights = weights_path(path)
    return [weights] if weights != path and weights.is_file() else []
