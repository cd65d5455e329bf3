import os
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from opspec.cli.main import main
from opspec.errors import Unavailable
from opspec.host import vendor

SAMPLES = Path(__file__).parent / "samples"


class Workspace:
    """A project in a temporary folder, driven through the command line."""

    def __init__(self, root):
        self.root = root
        (root / "specs").mkdir(parents=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def add_samples(self, *names):
        for path in sorted(SAMPLES.glob("*.yaml")):
            if not names or path.stem in names:
                self.write(f"specs/{path.name}", path.read_bytes())

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def run(self, *args, status=0):
        before = Path.cwd()
        os.chdir(self.root)
        try:
            result = CliRunner().invoke(main, args, catch_exceptions=False)
        finally:
            os.chdir(before)
        assert result.exit_code == status, result.output
        return result.output

    def start(self, *args, **options):
        """In a process of its own."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True} | options
        return subprocess.Popen([sys.executable, "-m", "opspec", *args], cwd=self.root, **options)

    def finish(self, *args, status=0, **options):
        process = self.start(*args, **options)
        output = process.communicate(timeout=600)[0]
        assert process.returncode == status, output
        return output

    def python(self, code):
        """Runs code with generated/ on the path, and gives what it prints."""
        done = subprocess.run(
            [sys.executable, "-B", "-c", code], cwd=self.root / "generated", capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def generated(self):
        folder = self.root / "generated"
        files = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture
def new_workspace(tmp_path):
    return lambda name: Workspace(tmp_path / name)


@pytest.fixture
def workspace(new_workspace):
    return new_workspace("a project")


@pytest.fixture(scope="session")
def needs_device():
    try:
        vendor.compiler()
        vendor.locate()
    except Unavailable as error:
        if os.environ.get("CI"):
            raise
        pytest.skip(str(error))
