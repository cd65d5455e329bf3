import shutil
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


class Checkout:
    """A small op-plugin of our own, in git, with a project whose specs land in it."""

    def __init__(self, root, project):
        self.root = root
        self.project = project
        shutil.copytree(HERE / "checkout", root)
        shutil.copytree(HERE / "specs", project.root / "specs", dirs_exist_ok=True)
        self.git("init", "-q")
        self.commit()

    def git(self, *args):
        command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", *args]
        return subprocess.run(command, cwd=self.root, check=True, capture_output=True, text=True).stdout

    def commit(self):
        self.git("add", "-A")
        self.git("commit", "-qm", "A change")

    def read(self, name):
        return (self.root / "op_plugin" / name).read_text("utf-8")

    def edit(self, name, old, new):
        text = self.read(name)
        assert old in text
        (self.root / "op_plugin" / name).write_text(text.replace(old, new), "utf-8")

    def files(self):
        paths = sorted((self.root / "op_plugin").rglob("*"))
        return {path.relative_to(self.root).as_posix(): path.is_file() and path.read_bytes() for path in paths}

    def land(self, *args, status=0):
        return self.project.run("generate", "--into", str(self.root), *args, status=status)

    def audit(self, *args, status=0):
        return self.project.run("audit", str(self.root), *args, status=status)


@pytest.fixture
def checkout(tmp_path, workspace):
    return Checkout(tmp_path / "op plugin", workspace)
