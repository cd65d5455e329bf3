"""What compiled ops do with the caller's memory, with calls outside their domain, and with narrow or null arguments."""

import shutil
import sys
from pathlib import Path

CALLS = Path(__file__).with_name("calls")


def test_calls_on_the_device(workspace, needs_device):
    shutil.copytree(CALLS, workspace.root, dirs_exist_ok=True)
    pytest = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        "--disable-warnings",
        "-p",
        "no:cacheprovider",
        "on_device.py",
    ]
    assert " passed" in workspace.finish("sim", "--soc", "A2", "--", *pytest)
