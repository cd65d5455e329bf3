import json
import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from opspec.cli.main import main

SAMPLE_CHECKOUT = Path(__file__).parent / "cpp/checkout"
ALL_VERSIONS = "all_version: [v2.1, v2.2, v2.6, v2.7, v2.13]\n"


class Workspace:
    """An empty project."""

    def __init__(self, root):
        self.root = root
        (root / "specs").mkdir(parents=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def run(self, *words):
        before = Path.cwd()
        os.chdir(self.root)
        try:
            return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)
        finally:
            os.chdir(before)

    def run_apart(self, *words):
        """In a process of its own."""
        command = [sys.executable, "-m", "opspec", *map(str, words)]
        return subprocess.run(command, cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    def write_table(self, name, entries, section):
        self.write(name, f"{ALL_VERSIONS}{section}:\n" + textwrap.dedent(entries).lstrip("\n"))

    def import_entries(self, entries, *options, section="custom"):
        self.write_table("table.yaml", entries, section)
        return self.run("import", "table.yaml", *options)

    def import_cpp(self, entries, sources, *options, section="custom"):
        """Imports a checkout of these entries. `sources` gives each file's C++ by its path under op_plugin/."""
        self.write_table("checkout/op_plugin/config/op_plugin_functions.yaml", entries, section)
        for name, code in sources.items():
            self.write(f"checkout/op_plugin/{name}", code)
        return self.import_checkout(*options)

    def add_checkout(self):
        """The sample one. Gives its folder op_plugin/."""
        return shutil.copytree(SAMPLE_CHECKOUT, self.root / "checkout") / "op_plugin"

    def import_checkout(self, *options):
        return Import(self.run("import", "checkout", "--format", "json", *options))

    def spec(self, name):
        return (self.root / "specs" / f"{name}.yaml").read_text(encoding="utf-8")

    def specs(self):
        """The text of each file under specs/."""
        paths = sorted((self.root / "specs").rglob("*.yaml"))
        return {path.relative_to(self.root / "specs").as_posix(): path.read_text(encoding="utf-8") for path in paths}


class Import:
    """What `opspec import --format json` printed."""

    def __init__(self, result):
        self.exit_code = result.exit_code
        self.findings = json.loads(result.stdout or "[]")
        self.remarks = result.stderr.splitlines()

    def about(self, entry):
        return [finding for finding in self.findings if finding["message"].startswith(f"{entry}: ")]


@pytest.fixture
def project(tmp_path, monkeypatch):
    """It is the current folder."""
    workspace = Workspace(tmp_path / "a project's folder")
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture(scope="session")
def new_project(tmp_path_factory):
    """For a fixture that imports once for a whole module."""
    return lambda: Workspace(tmp_path_factory.mktemp("import") / "a project's folder")


@pytest.fixture(scope="session")
def upstream():
    path = Path(__file__).parents[3] / "shared/upstream/op_plugin_functions.yaml"
    if not path.is_file():
        pytest.skip("op-plugin's table is not in ../shared/upstream")
    return path
