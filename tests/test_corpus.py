"""The corpus's own scorer, on every family of cases that is supported."""

import subprocess
import sys

import pytest

SUPPORTED = {
    "onnx/*": ("open", "run", "save"),
    "cntk/*": ("open", "run", "save", "onnx", "original", "upgrade"),
    "openvino/real-v[1-7]-*": ("open", "run", "save", "onnx", "original"),
}


@pytest.mark.parametrize(
    ("cases", "check"), [(cases, check) for cases, checks in SUPPORTED.items() for check in checks]
)
def test_corpus(request, shared, cases, check):
    command = [sys.executable, shared / "corpus" / "check.py", check, cases]
    if check == "original":
        command += ["--oracles", request.getfixturevalue("oracles")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr
