"""The corpus's own scorer: every check, on every case that it applies to."""

import subprocess
import sys

import pytest

CHECKS = ("open", "run", "save", "onnx", "original", "upgrade")
FAMILIES = {"onnx": CHECKS[:3], "cntk": CHECKS, "openvino": CHECKS}


@pytest.mark.parametrize(
    ("family", "check"), [(name, check) for name, checks in FAMILIES.items() for check in checks]
)
def test_corpus(request, shared, family, check):
    command = [sys.executable, shared / "corpus" / "check.py", check, f"{family}/*"]
    if check in ("original", "upgrade"):
        command += ["--oracles", request.getfixturevalue("oracles")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=1800)
    assert done.returncode == 0, done.stdout + done.stderr
