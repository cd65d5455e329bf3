"""What the generated files say, and that the vendor's own tools accept them."""

import re
import shutil
from pathlib import Path

import yaml

from opspec.build.intree import compile_in_tree
from opspec.lang.builtin_table import BUILTINS, FUNCTIONS
from opspec.spec.read import fields

ROOT = Path(__file__).parents[2]


def test_the_catalogue_and_the_samples_compile_in_tree_without_a_warning(workspace, needs_device):
    shutil.copytree(ROOT / "specs", workspace.root / "specs", dirs_exist_ok=True)
    workspace.add_samples()
    workspace.run("generate", "--only", "cpp")
    assert compile_in_tree(workspace.root / "generated") == []


def test_the_tables_hold_each_form_and_each_gradient(workspace):
    workspace.add_samples()
    workspace.run("generate", "--only", "cpp")
    files = workspace.generated()
    table = {
        entry.pop("func"): entry
        for entry in yaml.safe_load(files["op_plugin/config/op_plugin_functions.yaml"])["custom"]
    }
    both = {"acl_op": "all_version", "op_api": "all_version"}
    assert table["shift.out(Tensor self, Tensor other, *, Tensor(a!) result) -> Tensor(a!)"] == both
    assert table["shift_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)"] == both
    assert table["shift.Scalar(Tensor self, float other) -> Tensor"] == {"op_api": "all_version"}
    [every_type] = (func for func in table if func.startswith("every_type("))
    assert "Tensor? state=None" in every_type
    assert table[every_type] == {"op_api": ["v2.7", "newest"]}
    assert yaml.safe_load(files["op_plugin/config/derivatives.yaml"])["backward"] == [
        {
            "name": "shift.Tensor(Tensor self, Tensor other) -> Tensor",
            "self": "grad",
            "other": "grad.sum_to_size(C10_AS_INTARRAYREF_SLOW(other.sym_sizes()))",
            "version": "all_version",
        }
    ]


def test_a_contract_answers_without_torch(workspace):
    workspace.add_samples()
    workspace.run("generate")
    code = """
import sys
sys.modules["torch"] = sys.modules["opspec"] = None
sys.modules["npu_ops"] = package = type(sys)("npu_ops")  # without its __init__, which registers the ops
package.__path__ = ["npu_ops"]
from npu_ops.target.env import Env
from npu_ops.target.socs import Soc
from npu_ops.contracts._tensor import Tensor
from npu_ops.contracts.shift import CONTRACTS
x = Tensor((2, 3), "float32")
hidden = frozenset({"aclnnAdd"})
for env in (Env(), Env(jit=True), Env(Soc.Ascend310B1), Env(missing=hidden), Env(Soc.Ascend950, missing=hidden)):
    plan = CONTRACTS["shift.Tensor"].plan(env, x, x)
    print(plan.route, [launch.kernel.name for launch in plan.launches], plan.error)
"""
    assert workspace.python(code).splitlines() == [
        "op_api ['aclnnAdd'] None",
        *["acl_op ['Add'] None"] * 3,
        "op_api [] aclnnAdd is missing, and Ascend950 has no aclop to fall back to",
    ]


def test_variants_calls_and_gradients_work_on_every_tier(workspace, needs_device):
    workspace.add_samples("shift", "scale", "library")
    assert "passed" in workspace.finish("test", "shift", "--soc", "A2", "--soc", "310B").splitlines()[-1]


def test_wrappers_formats_gates_and_absent_outputs_launch_as_the_contract_says(workspace, needs_device):
    workspace.add_samples("every_type", "library")
    assert "passed" in workspace.finish("test", "--soc", "A2").splitlines()[-1]


def test_the_docs_name_every_key_and_built_in():
    def keys(form):
        inner = [*(form.fields or {}).values(), *filter(None, [form.items, form.values])]
        return {*(form.fields or ()), *(key for each in inner for key in keys(each))}

    pages = ("spec-language.md", "rules.md", "rare-forms.md", "kernels.md")
    docs = "".join((ROOT / "docs" / name).read_text() for name in pages)
    builtins = {name.strip(".()") for name in BUILTINS if name in FUNCTIONS or name.startswith(".")}
    names = keys(fields.OP) | keys(fields.LIBRARY) | {name for name in builtins if name.isidentifier()}
    assert names - set(re.findall(r"\w+", docs)) == set()
