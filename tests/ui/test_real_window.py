"""The installed command on a real X server, driven from outside."""

import os
import shutil
import subprocess
import sys
import time

import pytest

import studio
from tests.conftest import missing


@pytest.fixture
def display():
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        missing("Xvfb and xdotool are not installed")
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-screen", "0", "1440x900x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        yield {**os.environ, "DISPLAY": f":{server.stdout.readline().strip()}"}
        server.terminate()


def test_a_file_is_opened_edited_and_saved_with_the_keyboard(display, tmp_path):
    document = studio.new()
    with document.edit("Build") as edit:
        relu = edit.add_layer("Relu", inputs=[edit.add_layer("Input", "x")])
        edit.add_layer("Output", inputs=[relu])
    document.save(path := tmp_path / "tiny.onnx")

    def xdotool(*words):
        subprocess.run(["xdotool", *words], env=display, check=True, timeout=120)

    command = [sys.executable, "-m", "studio", path]
    with subprocess.Popen(command, env=display | {"QT_QPA_PLATFORM": "xcb"}) as editor:
        try:
            xdotool("search", "--sync", "--name", "tiny.onnx", "windowfocus", "--sync")
            xdotool("key", "ctrl+f", "x", "Return", "Tab", "t", "a", "n", "h", "Return", "ctrl+s")
            deadline = time.monotonic() + 120
            while "Tanh" not in [layer.op.name for layer in studio.open(path).network]:
                assert time.monotonic() < deadline, "the edit was never saved"
                time.sleep(0.05)
            xdotool("key", "ctrl+a", "ctrl+c", "ctrl+q")  # with layers on the clipboard
            assert editor.wait(120) == 0
        finally:
            editor.kill()
