import json
import shutil
import sys
from pathlib import Path

from opspec.emit.python.loading import Contracts
from opspec.project import Project
from opspec.review.calls import answer
from opspec.spec.check.project import check_files
from opspec.target.env import Env
from opspec.target.socs import REPRESENTATIVE

ROOT = Path(__file__).parents[2]
# Between them they have each kind of route. The device tier holds every op of the catalogue to its plan.
OPS = ["add", "batch_norm_stats", "topk", "npu_deep_norm", "npu_rotary_mul", "npu_dynamic_quant", "nonzero"]
FAILING = ("never", "gated", "jit-only", "jit-only?")  # with JIT off, as the simulator has it


def test_show_prints_the_routes_that_the_simulator_observes(needs_device, workspace):
    files = Project.open(ROOT).spec_files()
    catalogue = check_files(files).ops
    chosen = {op.name for name in OPS for op in (catalogue[name], *catalogue[name].all_callees())}
    others = {op.span.source.path for op in catalogue.values() if op.name not in chosen}
    for shown in files.keys() - others:
        workspace.write(shown, files[shown].read_bytes())
    shutil.copy(ROOT / "pyproject.toml", workspace.root)
    workspace.finish("sim", "--", sys.executable, str(Path(__file__).with_name("observe_routes.py")), "seen.json")
    seen = json.loads((workspace.root / "seen.json").read_text())

    header, *rows = (line.split() for line in workspace.run("show").partition("\n\n")[0].splitlines())
    printed = {
        (form, family): "error" if word in FAILING else word.replace("?", "")
        for form, *words in rows
        for family, word in zip(header[1:], words, strict=True)
    }
    observed = {}
    for form, family, _, route in seen:
        observed.setdefault((form, family), set()).add(route)
    assert {key: "/".join(sorted(routes - {"error"})) or "error" for key, routes in observed.items()} == printed
    assert {"aclnn", "aclop", "error"} <= set(printed.values())

    ops = check_files(Project.open(workspace.root).spec_files()).ops
    owners = {form.name: op for op in ops.values() for _, form in op.forms()}
    with Contracts(ops) as contracts:
        for form, family, call, route in seen:
            text, works = answer(contracts, owners[form], [form], call, Env(REPRESENTATIVE[family]))
            assert (text.partition("route:")[2].split()[0].rstrip(":") if works else "error") == route, text
