import shutil
from pathlib import Path

import pytest

PROJECT = Path(__file__).with_name("project")


@pytest.fixture
def project(workspace):
    shutil.copytree(PROJECT, workspace.root, dirs_exist_ok=True)
    return workspace
