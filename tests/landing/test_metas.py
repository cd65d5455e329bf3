import json
import shutil
from pathlib import Path

from opspec.landing.table import Table

HERE = Path(__file__).parent
METAS = "op_plugin/python/meta/_meta_registrations.py"
COMPARES_BOOLS = """op: npu_signs
inputs:
  x: {shape: [rows], dtype: [float32]}
  flag: bool
outputs:
  y: {shape: "[rows if (rows < 4) == flag else 2 * rows]", dtype: x.dtype}
op_api:
  steps: aclnnSigns(x, flag, y)
"""


def test_the_catalogues_landed_metas_give_the_fakes_shapes_and_dtypes(checkout):
    project = checkout.project
    shutil.rmtree(project.root / "specs")
    shutil.copytree(HERE.parents[1] / "specs", project.root / "specs", ignore=shutil.ignore_patterns("std"))
    project.write("specs/npu_signs.yaml", COMPARES_BOOLS)
    project.run("generate")
    # The catalogue's own table, with a definition for each hand-written backend to fall back to.
    shutil.rmtree(checkout.root / "op_plugin/ops")
    shutil.copytree(project.root / "generated/op_plugin/config", checkout.root / "op_plugin/config", dirs_exist_ok=True)
    signatures = Table("table", checkout.read("config/op_plugin_functions.yaml")).declared
    stubs = "".join(f"void {signature} {{}}\n" for signature in signatures)
    (checkout.root / "op_plugin/Stubs.cpp").write_text(f"namespace acl_op {{\n{stubs}}}\n")
    (checkout.root / METAS).write_text('import torch\n\nm = torch.library.Library("npu", "IMPL", "Meta")\n')
    (checkout.root / ".clang-format").unlink()
    checkout.commit()
    assert "not landed" not in checkout.land()

    script = f"import runpy, sys; sys.argv[1:] = [{str(checkout.root / METAS)!r}]"
    found = json.loads(project.python(f"{script}; runpy.run_path({str(HERE / 'compare_metas.py')!r})"))
    assert found["faults"] == {}
    assert len(found["compared"]) >= 20
    assert all(found["compared"].values())
