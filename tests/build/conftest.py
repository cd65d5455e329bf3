import shutil
from pathlib import Path

import pytest

import opspec.templates

TEMPLATES = Path(opspec.templates.__file__).parent


@pytest.fixture
def project(tmp_path, needs_device):
    """A generated folder of hand-written ops that between them use all of the support layer."""
    root = tmp_path / "my $project's folder"
    shutil.copytree(Path(__file__).with_name("project"), root, ignore=shutil.ignore_patterns("__pycache__"))
    skipped = shutil.ignore_patterns("__pycache__", "*.j2", "root")
    shutil.copytree(TEMPLATES / "extension", root / "extension", ignore=skipped, dirs_exist_ok=True)
    shutil.copytree(TEMPLATES / "extension/root", root, ignore=skipped, dirs_exist_ok=True)
    shutil.copy(TEMPLATES / "package/_extension.py", root / "probe_ops")
    return root
