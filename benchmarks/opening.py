"""From launch to the painted graph.

`studio FILE` starts on a virtual screen, with default settings and fresh user folders. The clock
runs from the start of the process until the window's title names the file, which it does once the
graph is painted. Byte-code is compiled first, as set-up does. Each figure is the median of three
launches. Netron's clock starts later, when its browser is already running.

Large networks open in groups. For the figure without them, the file is a project in which Group
by Name is off and no node has a position, so that all layers are laid out.
"""

import compileall
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from benchmarks.editor import ungrouped
from benchmarks.harness import ROOT, Bench, Figure

_LAUNCHES = 3
_PATIENCE_SECONDS = 120
_POLL_SECONDS = 0.02
_USER_FOLDERS = ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME")


def measure(bench: Bench) -> Iterator[Figure]:
    compileall.compile_dir(ROOT / "studio", quiet=1)
    graph, resnet = bench.graph(5000), bench.case("cntk/real_resnet20_v1_18")
    document, project = ungrouped(graph), bench.folder / "ungrouped-5000.studio"
    document.save(project)
    rows = (
        ("5,000 nodes", graph, "Netron", graph, 0.1),
        ("50,000 nodes", bench.graph(50_000), "Netron, 5,000 nodes", graph, 1),
        ("ResNet-20", resnet, "Netron", resnet, 1),
        ("5,000 nodes, ungrouped", project, "Netron", graph, None),
    )
    for what, model, against, netron_model, limit in rows:
        with virtual_screen() as display:
            ours = statistics.median(launch_seconds(model, display) for _ in range(_LAUNCHES))
        theirs = bench.netron(netron_model)["open_s"]
        yield Figure(f"Launch to painted graph, {what}", ours, against, theirs, "s", limit)


@contextmanager
def virtual_screen() -> Iterator[str]:
    """Gives the name of the display."""
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-screen", "0", "1440x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()


def launch_seconds(model: Path, display: str) -> float:
    with tempfile.TemporaryDirectory() as home:
        environment = os.environ | dict.fromkeys(_USER_FOLDERS, home)
        environment |= {"DISPLAY": display, "QT_QPA_PLATFORM": "xcb"}
        command = [Path(sys.executable).with_name("studio"), model]
        started = time.perf_counter()
        with subprocess.Popen(command, env=environment) as editor:
            try:
                while not _has_window(model.name, environment):
                    if editor.poll() is not None:
                        sys.exit(f"The editor ended before it showed {model.name}.")
                    if time.perf_counter() - started > _PATIENCE_SECONDS:
                        sys.exit(f"The editor did not show {model.name}.")
                    time.sleep(_POLL_SECONDS)
                return time.perf_counter() - started
            finally:
                editor.kill()


def _has_window(title: str, environment: dict[str, str]) -> bool:
    search = ["xdotool", "search", "--name", title]
    return subprocess.run(search, env=environment, capture_output=True).returncode == 0
