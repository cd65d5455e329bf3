"""Starting is most of a short run, so it must not import the libraries that it can do without."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(("command", "unneeded"), [("check", {"jinja2", "torchgen"}), ("generate", {"torchgen"})])
def test_a_short_run_imports_no_library_that_it_does_not_need(workspace, command, unneeded):
    workspace.run("init")
    words = [sys.executable, "-X", "importtime", "-m", "opspec", command]
    done = subprocess.run(words, cwd=workspace.root, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "yaml" in imported
    assert not imported & unneeded
