import re
import shutil
from pathlib import Path

import pytest

CATALOGUE = Path(__file__).parents[2] / "specs"


def copy_from_catalogue(ops, specs):
    """The libraries, these ops and those that they call. Generating the others would take longer than verifying."""
    for folder in ("kernels", "functions", "csrc"):
        shutil.copytree(CATALOGUE / folder, specs / folder)
    pending = list(ops)
    while pending:
        source = CATALOGUE / f"{pending.pop()}.yaml"
        if source.exists() and not (specs / source.name).exists():
            shutil.copy(source, specs)
            pending += re.findall(r"\b(?:ops|reference)\.(\w+)", source.read_text())


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """A project folder with the specs of one of this folder's sets, and these ops of the catalogue."""

    def make(name, catalogue=()):
        root = tmp_path_factory.mktemp("a project's folder")
        shutil.copytree(Path(__file__).with_name("specs") / name, root / "specs")
        if catalogue:
            copy_from_catalogue(catalogue, root / "specs")
        return root

    return make
