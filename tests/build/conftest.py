import shutil
from pathlib import Path

import pytest

import opspec.runtime

RUNTIME = Path(opspec.runtime.__file__).parent


@pytest.fixture
def project(tmp_path, needs_device):
    """A generated folder of hand-written ops that between them use all of the support layer."""
    root = tmp_path / "my $project's folder"
    shutil.copytree(Path(__file__).with_name("project"), root, ignore=shutil.ignore_patterns("__pycache__"))
    skipped = shutil.ignore_patterns("__pycache__", "root")
    shutil.copytree(RUNTIME / "extension", root / "extension", ignore=skipped, dirs_exist_ok=True)
    shutil.copytree(RUNTIME / "extension/root", root, ignore=skipped, dirs_exist_ok=True)
    (root / "probe_ops/runtime/pytorch").mkdir(parents=True)
    for name in (
        "__init__.py",
        "pytorch/__init__.py",
        "pytorch/binding.py",
        "pytorch/namespace.py",
        "pytorch/native.py",
    ):
        shutil.copy(RUNTIME / name, root / "probe_ops/runtime" / name)
    (root / "probe_ops/runtime/settings.py").write_text('NAMESPACE = "probe_ops"\nMOVED = None\nLIBRARY = ""\n')
    return root
