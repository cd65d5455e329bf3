import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def run(tmp_path_factory):
    """Runs a script of the repository's against the catalogue, and gives what it prints."""
    project = tmp_path_factory.mktemp("the catalogue")
    shutil.copytree(ROOT / "specs", project / "specs", ignore=shutil.ignore_patterns("std"))
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(ROOT / "examples"), str(project / "generated")])}

    def python(*words):
        done = subprocess.run([sys.executable, *words], cwd=project, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def run(script, *args, sim=None):
        """`sim` holds the options of `opspec sim`. Without it, there is no NPU."""
        under = [] if sim is None else ["-m", "opspec", "sim", *sim, "--", sys.executable]
        return python(*under, ROOT / script, *args)

    python("-m", "opspec", "generate")
    return run
