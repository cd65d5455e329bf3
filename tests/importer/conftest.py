import textwrap
from pathlib import Path

import pytest
from click.testing import CliRunner

from opspec.cli.main import main


class Workspace:
    """An empty project, which is the current folder."""

    def __init__(self, root):
        self.root = root
        (root / "specs").mkdir(parents=True)

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return path

    def run(self, *words):
        return CliRunner().invoke(main, [str(word) for word in words], catch_exceptions=False)

    def import_entries(self, entries, *options, section="custom"):
        head = f"all_version: [v2.1, v2.2, v2.6, v2.7, v2.13]\n{section}:\n"
        self.write("table.yaml", head + textwrap.dedent(entries).lstrip("\n"))
        return self.run("import", "table.yaml", *options)

    def spec(self, name):
        return (self.root / "specs" / f"{name}.yaml").read_text(encoding="utf-8")


@pytest.fixture
def project(tmp_path, monkeypatch):
    workspace = Workspace(tmp_path / "a project's folder")
    monkeypatch.chdir(workspace.root)
    return workspace


@pytest.fixture(scope="session")
def upstream():
    path = Path(__file__).parents[3] / "shared/upstream/op_plugin_functions.yaml"
    if not path.is_file():
        pytest.skip("op-plugin's table is not in ../shared/upstream")
    return path
