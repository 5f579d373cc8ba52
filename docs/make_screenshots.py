"""Remakes the pictures in docs/images: python docs/make_screenshots.py CORPUS_FOLDER"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image
from PySide6.QtCore import QSettings
from PySide6.QtWidgets import QApplication

from studio.ui.appearance import choose_theme, follow_theme
from studio.ui.window import MainWindow
from studio.ui.workspace import Workspace

IMAGES = Path(__file__).parent / "images"
DETECTOR = "openvino/real-v6-face-detection-adas-0001"
_PATIENCE_SECONDS = 120
_QUIET_SECONDS = 2  # panels compute in the background, and fill in after the run


def wait(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError("The editor did not get ready.")
        QApplication.processEvents()
        time.sleep(0.01)


def rest(window: MainWindow) -> None:
    later = time.monotonic() + _QUIET_SECONDS
    wait(lambda: time.monotonic() > later and not window.busy)


def shoot(window: MainWindow, name: str, scratch: Path) -> None:
    rest(window)
    window.grab().save(str(scratch / name))
    with Image.open(scratch / name) as image:
        image.convert("RGB").save(IMAGES / name, optimize=True)


def opened(window: MainWindow) -> Workspace:
    wait(lambda: not window.busy)
    if window.workspace is None:
        raise SystemExit(window.notice.text)
    return window.workspace


def show_layer(workspace: Workspace, name: str) -> None:
    workspace.session.select([workspace.document.network[name].id])
    wait(lambda: workspace.tensors.shown is not None)


def main(corpus: Path, scratch: Path) -> None:
    QSettings.setPath(QSettings.Format.IniFormat, QSettings.Scope.UserScope, str(scratch))
    app = QApplication(["studio", "-platform", "offscreen"])
    follow_theme(app)
    window = MainWindow()
    window.resize(1040, 560)
    window.show()
    shoot(window, "start.png", scratch)

    choose_theme("light")
    window.resize(1280, 720)
    window.files.open_template("lenet")
    show_layer(workspace := opened(window), "conv1")
    shoot(window, "template.png", scratch)
    window.discard(workspace)

    choose_theme("dark")
    window.resize(1440, 900)
    bgr = np.load(corpus / DETECTOR / "inputs.npz")["data"][0]
    Image.fromarray(bgr[::-1].transpose(1, 2, 0).astype(np.uint8)).save(scratch / "portrait.png")
    window.files.open(corpus / DETECTOR / "model.xml")
    workspace = opened(window)
    window.docks.reset()
    workspace.inputs.offer_file(scratch / "portrait.png")
    rest(window)
    workspace.run()
    show_layer(workspace, "conv1")
    shoot(window, "editor.png", scratch)
    window.discard(workspace)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path, help=f"the folder that holds {DETECTOR}")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args().corpus.absolute(), Path(folder))
