"""opspec renders its own templates without Jinja, unless the project overrides one. Both must give the same files."""

import shutil
import subprocess
import sys
from pathlib import Path

from opspec.driver import pipeline
from opspec.emit import plain_templates
from opspec.emit.jinja_templates import JinjaTemplates
from opspec.host import cores
from opspec.project import TEMPLATES, Project

SPECS = Path(__file__).parents[2] / "specs"
EXTERNAL = """\
op: stretch
inputs: {x: Tensor}
outputs: {y: {shape: "[twice(x.ndim)]", dtype: x.dtype}}
op_api: hand_written
"""
LIBRARY = """\
functions: |
  @external("team::twice", header="twice.h")
  def twice(size: int) -> int:
      return 2 * size
"""


def test_each_template_gives_what_jinja_does(workspace, monkeypatch):
    jinja, render, rendered = JinjaTemplates(None), plain_templates.render, set()

    def compared(name, values):
        text = render(name, values)
        assert text == jinja.render(name, values)
        rendered.add(name)
        return text

    monkeypatch.setattr(plain_templates, "render", compared)
    shutil.copytree(SPECS, workspace.root / "specs", ignore=shutil.ignore_patterns("std"), dirs_exist_ok=True)
    workspace.write("specs/stretch.yaml", EXTERNAL)
    workspace.write("specs/twice.yaml", LIBRARY)
    workspace.write("twice.h", "")
    monkeypatch.setattr(cores, "cores", lambda: 1)
    workspace.run("generate")
    pipeline.simulator_kernels(Project.open(workspace.root))
    shipped = {path.relative_to(TEMPLATES).as_posix() for path in TEMPLATES.rglob("*.j2")}
    assert {name for name in shipped - rendered if not name.startswith("site/")} == {"op_plugin/meta_helpers.py.j2"}


def test_a_short_run_imports_no_library_that_it_does_not_need(workspace):
    workspace.run("init")
    for command in ("check", "generate"):
        code = [sys.executable, "-X", "importtime", "-m", "opspec", command]
        done = subprocess.run(code, cwd=workspace.root, capture_output=True, text=True, check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert "yaml" in imported
        assert not imported & {"jinja2", "torchgen", "multiprocessing"}
