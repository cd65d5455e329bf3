import shutil
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """A project folder with the specs of one of this folder's sets."""

    def make(name):
        root = tmp_path_factory.mktemp("a project's folder")
        shutil.copytree(Path(__file__).with_name("specs") / name, root / "specs")
        return root

    return make
