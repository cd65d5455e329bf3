import shutil
from pathlib import Path

import pytest

from opspec.build import vendor
from opspec.errors import Unavailable


@pytest.fixture(scope="session")
def needs_device():
    try:
        vendor.compiler()
        vendor.locate()
    except Unavailable as error:
        pytest.skip(error.reason)


@pytest.fixture(scope="session")
def make_project(tmp_path_factory):
    """A project folder with the specs of one of this folder's sets."""

    def make(name):
        root = tmp_path_factory.mktemp("a project's folder")
        shutil.copytree(Path(__file__).with_name("specs") / name, root / "specs")
        return root

    return make
