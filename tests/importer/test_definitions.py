"""Importing a kernel's definition, in C++ or as msopgen's JSON, and files of kinds that `import` does not take."""

import itertools
import json
from pathlib import Path

import pytest
import yaml

from opspec.emit.python.loading import Contracts
from opspec.runtime.contracts.calls import parse_call
from opspec.spec.check.project import check_files
from opspec.target.env import Env
from opspec.target.socs import Soc

GATE = Path(__file__).parent / "team/csrc/gate/op_host/gate_def.cpp"
PICK = {
    "op": "PickRows",
    "input_desc": [
        {"name": "parts", "param_type": "dynamic", "format": ["ND"], "type": ["fp16", "float", "int32"]},
        {"name": "rowIndex", "param_type": "Optional", "type": ["int64"]},
        {"name": "w", "type": ["half", "float32", "int32"]},
    ],
    "output_desc": [{"name": "y", "type": ["float", "float", "int64"]}],
    "attr": [
        {"name": "axes", "param_type": "optional", "type": "list_int", "default_value": "[1, 2]"},
        {"name": "mode", "param_type": "optional", "type": "string", "default_value": "a: b"},
        {"name": "keep", "param_type": "optional", "type": "bool", "default_value": "True"},
        {"name": "k", "param_type": "required", "type": "int", "default_value": 3},
    ],
}


def contract_of(project, name):
    ops = check_files({str(path): path for path in (project.root / "specs").rglob("*.yaml")}).ops
    with Contracts(ops) as contracts:
        return contracts.contract(name, name)


def kernel_of(project, name):
    return yaml.safe_load(project.spec(f"kernels/{name}"))["kernels"][name]


def import_members(project, members):
    project.write("x_def.cpp", f"class Own : public OpDef {{ Own(const char* name) : OpDef(name) {{ {members} }} }};")
    return project.run("import", "x_def.cpp")


def test_a_definition_gives_a_kernel_and_a_spec(project):
    assert project.run("import", GATE).output.endswith("imported 1 of 1 entries\n")
    kernel = kernel_of(project, "aclnnGate")
    assert kernel["params"] == "x, row_bias?, table, inout counts, double limit, int64_t groups, out y"
    assert kernel["socs"] == ["Ascend310P", "A2"]
    assert contract_of(project, "gate").schema == (
        "gate(Tensor x, Tensor table, Tensor(a!) counts, int groups, Tensor? row_bias=None, float limit=7.5) -> Tensor"
    )


def test_exactly_the_listed_combinations_launch(project):
    project.run("import", GATE)
    gate = contract_of(project, "gate")

    def launching(soc):
        found = set()
        for x, table, bias in itertools.product(("f16", "bf16", "f32"), repeat=3):
            call = parse_call(gate, f"x={x}[2], table={table}[2], row_bias={bias}[2], counts=i32[2], groups=1")
            if gate.plan(Env(soc=soc), *call).error is None:
                found.add((x, bias, table))
        return found

    assert launching(Soc.Ascend910B1) == {("f16", "f16", "f16"), ("bf16", "bf16", "bf16"), ("f16", "f16", "f32")}
    assert launching(Soc.Ascend310P3) == {("f16", "f16", "f16")}
    assert launching(Soc.Ascend950) == set()


@pytest.mark.parametrize(
    ("member", "param"),
    [
        ('Input("a").ParamType(DYNAMIC)', "Tensor[] a"),
        ('Input("a").ParamType(OPTIONAL).DataType({ge::DT_INT32, ge::DT_INT64}).ValueDepend(OPTIONAL)', "int[] a?"),
        ('Input("a").DataType({ge::DT_BOOL}).ValueDepend(REQUIRED)', "bool[] a"),
        ('Input("a").Scalar()', "Scalar a"),
        ('Input("a").ScalarList()', "Scalar[] a"),
        ('Attr("a").AttrType(OPTIONAL).String("x;y")', "char* a?"),
        ('Attr("a").AttrType(REQUIRED).ListInt()', "int[] a"),
        ('Attr("a").AttrType(OPTIONAL).Bool(0)', "bool a"),
        ('Attr("lambda").Float()', "double lambda_"),
    ],
)
def test_parameters_are_those_of_the_generated_kernel(project, member, param):
    result = import_members(project, f'this->Output("y"); this->Input("x"); this->{member};')
    assert result.exit_code == 0, result.output
    assert kernel_of(project, "aclnnOwn")["params"] == f"x, {param}, out y"


@pytest.mark.parametrize(
    ("attribute", "declared"),
    [
        ("Int(-1)", "int = -1"),
        ("Int(ge::DT_INT8)", "int = 2"),
        ("Float(1e-6f)", "float = 1e-06"),
        ("ListInt({0, 2})", "int[] = [0, 2]"),
        ('String("none")', 'str = "none"'),
        ("Int(FROM_ANOTHER_FILE)", "int"),
    ],
)
def test_defaults(project, attribute, declared):
    import_members(project, f'Input("x"); Output("y"); Attr("a").AttrType(OPTIONAL).{attribute};')
    assert yaml.safe_load(project.spec("own"))["inputs"]["a"] == declared


def test_the_newest_version_is_imported_and_an_output_may_follow_an_input(project):
    members = 'Input("x").DataTypeList({DT_FLOAT, DT_INT8}); Output("y").Follow("x"); Attr("n").Version(2).Int();'
    import_members(project, members)
    assert kernel_of(project, "aclnnOwnV2") == {
        "params": "x, int64_t n, out y",
        "requires": ["x.dtype in [float32, int8]", "y.dtype == x.dtype"],
    }


def test_dtypes_that_cannot_be_read_refuse_nothing(project):
    import_members(project, 'Input("x").DataType({DT_FLOAT, MORE_TYPES}); Output("y").DataType({DT_INT4, DT_INT8});')
    assert "requires" not in kernel_of(project, "aclnnOwn")


@pytest.mark.parametrize("saved", [json.dumps([PICK]), "\ufeff" + json.dumps(PICK, indent=2).replace("\n", "\r\n")])
def test_msopgens_json(project, saved):
    (project.root / "pick.JSON").write_bytes(saved.encode())
    assert project.run("import", "pick.JSON").exit_code == 0
    assert kernel_of(project, "aclnnPickRows")["params"] == (
        "Tensor[] parts, row_index?, w, int[] axes?, char* mode?, bool keep, int64_t k, out y"
    )
    pick = contract_of(project, "pick_rows")
    assert pick.schema == (
        'pick_rows(Tensor[] parts, Tensor w, int k, Tensor? row_index=None, int[] axes=[1,2], str mode="a: b", '
        "bool keep=True) -> Tensor"
    )
    plans = [pick.plan(Env(), *parse_call(pick, f"parts=[i32[2]], w={w}[2], k=1")) for w in ("i32", "f32")]
    assert plans[0].outputs[0].dtype == "int64"
    assert plans[1].error is not None


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"input_desc": {"name": "x"}}, "`input_desc` must be a list of objects"),
        ({"input_desc": [{"name": "x\ny"}]}, "`name` must be a name"),
        ({"input_desc": [{"name": "x", "type": ["fp17"]}]}, "`x` has the type `fp17`"),
        ({"input_desc": [{"name": "x", "type": ["fp16", "fp32"]}]}, "different numbers of dtypes"),
        ({"input_desc": [{"name": "x", "param_type": "optinal"}]}, "did you mean `optional`?"),
        ({"input_desc": [{"name": "x"}, {"name": "x"}]}, "it has `x` twice"),
        ({"attr": [{"name": "a", "type": "listListInt"}]}, "which no aclnn kernel takes"),
        ({"attr": [{"name": "a", "type": "int", "param_type": "optional", "default_value": "x"}]}, "is no int"),
        ({"op": "../Up"}, "`op` must be a name"),
    ],
)
def test_one_bad_op_of_the_json_leaves_the_others(project, change, cause):
    project.write("ops.json", json.dumps([PICK | {"op": "Good"}, PICK | change], indent=1))
    result = project.run("import", "ops.json")
    assert cause in result.output
    assert result.output.startswith("ops.json:")
    assert (result.exit_code, result.output.splitlines()[-1]) == (1, "imported 1 of 2 entries")


@pytest.mark.parametrize(
    ("name", "data", "message"),
    [
        ("ops.py", b"import torch\nx: {", "ops.py is Python, and `import` does not take that"),
        ("libops.so", b"\x7fELF\0\xff", "libops.so is compiled code"),
        ("CMakeLists.txt", b"project(ops)", "CMakeLists.txt is not a kind of file that `import` takes"),
        ("tiling.cpp", b"int f() { return 1; }", "tiling.cpp is C++ that defines no op"),
        ("binding.cpp", b"TORCH_LIBRARY(a, m) {}", "name the folder that holds it"),
        ("adapter.h", b"at::Tensor f();", "name the folder that holds it"),
        ("cut_def.cpp", b'class A : public OpDef { Input("x"', "a bracket of `A` is never closed"),
        ("presets.json", b'{"version": 1}', "presets.json is JSON, but describes no op for msopgen"),
        ("op.json", b'[\n{"op": "A",}]', "op.json:2:12: error[syntax]: this is not JSON"),
        ("deep.json", b"[" * 200_000, "nested too deep"),
        ("x_def.cpp", GATE.read_text(encoding="utf-8").encode("utf-16"), "the file is UTF-16"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_not_taken_is_named_for_what_it_is(project, name, data, message):
    (project.root / name).write_bytes(data)
    result = project.run("import", name)
    assert message in result.output
    assert (result.exit_code, project.specs()) == (1, {})
