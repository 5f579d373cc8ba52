"""Measure Network Studio beside its peers, and print the table of docs/performance.md."""

import argparse
import importlib
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import Bench, Figure

# Each is a module with `measure(bench) -> Iterable[Figure]`.
PARTS = ("opening", "canvas", "stalls", "running", "cntk", "legacy_ir", "memory", "scaling")


def rounded(number: float) -> str:
    return f"{number:.3g}" if number < 100 else f"{number:,.0f}"


def row(figure: Figure) -> str:
    target = "" if figure.limit is None else f"≤ {figure.limit:.3g}"
    cells = (
        figure.what,
        f"{rounded(figure.ours)} {figure.unit}",
        f"{figure.against}: {rounded(figure.theirs)}",
        f"{figure.ratio:.3g}",
        target if figure.holds else f"{target}, **missed**",
    )
    return f"| {' | '.join(cells)} |"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    default_folder = Path(tempfile.gettempdir()) / "network-studio-benchmarks"
    parser.add_argument("--folder", type=Path, default=default_folder, help="for generated models")
    parser.add_argument("--netron-python", default=sys.executable, help="one that has Netron")
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)!r}")
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    arguments.folder.mkdir(exist_ok=True)
    bench, missed = Bench(arguments.folder, arguments.netron_python), 0
    print("| What | Ours | Against | Ratio | Target |\n|---|---:|---:|---:|---|")
    for part in arguments.parts or PARTS:
        for figure in importlib.import_module(f"benchmarks.{part}").measure(bench):
            print(row(figure), flush=True)
            missed += not figure.holds
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
