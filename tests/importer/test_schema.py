import re

import pytest
import yaml

from opspec.build.intree import compile_in_tree
from opspec.errors import UserError
from opspec.importer.schema import spec_from_schema


@pytest.mark.parametrize(
    "schema",
    [
        "my_op(Tensor x, Tensor? w=None, *, int[2] size=[1,2], str mode='a,b', float eps=1e-05) -> (Tensor, Tensor)",
        "my_op.dim(Tensor self, int? dim=None, bool keepdim=False) -> (Tensor values, Tensor indices)",
        "my_op.out(Tensor self, Scalar alpha=1, *, Tensor(a!) out) -> Tensor(a!)",
        "my_op_(Tensor(a!) self, Tensor[] others) -> Tensor(a!)",
        "my_op(Tensor x, Tensor(a!) cache) -> ()",
        "my_op(Tensor x, Tensor(a!) k, Tensor(b!) v, str sep='a=b, c') -> (Tensor, Tensor)",
    ],
)
def test_the_schema_comes_back_in_the_generated_table(project, schema):
    result = project.run("new", "my_op", "--schema", schema)
    assert result.exit_code == 0, result.output
    assert project.run("generate").exit_code == 0
    table = yaml.safe_load((project.root / "generated/op_plugin/config/op_plugin_functions.yaml").read_text())
    assert [entry["func"].replace('"', "'") for entry in table["custom"]] == [schema]


@pytest.mark.parametrize(
    "schema", ["(Tensor x) -> Tensor", "npu::my_op(Tensor x) -> Tensor", " my_op ( Tensor   x ,*)->(Tensor)"]
)
def test_the_name_may_be_left_out_or_have_a_namespace_and_spacing_is_free(schema):
    assert "aclnnMyOp(x, out)" in spec_from_schema("my_op", schema)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ("my_op(Tensor x)", "has the form"),
        ("other(Tensor x) -> Tensor", "not of `my_op`"),
        ("my_op(Tensor x, Tensor x) -> Tensor", "a name of its own"),
        ("my_op(Tensr x) -> Tensor", "unrecognized type Tensr"),
        ("my_op(Tensor x, int n=) -> Tensor", "lacks a default"),
        ("my_op(Tensor x, int) -> Tensor", "a name of its own"),
        ("my_op(Tensor x) -> str", "cannot return str"),
        ("my_op(Tensor(a) x) -> Tensor(a)", "a view"),
        ("my_op(Tensor x, Dimname dim) -> Tensor", "Dimname"),
    ],
)
def test_a_bad_schema_is_refused_with_the_reason(schema, reason):
    with pytest.raises(UserError, match=reason):
        spec_from_schema("my_op", schema)


@pytest.mark.parametrize(
    ("name", "schema", "launch"),
    [
        ("div", "div.Tensor(Tensor self, Tensor other) -> Tensor", "aclnnDiv(self, other, out)"),
        ("div", "div.Scalar(Tensor self, Scalar other) -> Tensor", "aclnnDivTodo(self, other, out)  # TODO"),
        ("div", "div_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", "aclnnInplaceDiv(self, other)"),
        ("div_", "div_.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)", "aclnnInplaceDiv(self, other)"),
        ("softshrink", "softshrink(Tensor self) -> Tensor", "CANN has aclnnSoftshrink(self, Scalar lambd, out out)"),
    ],
)
def test_a_known_kernel_is_launched_only_where_it_fits(name, schema, launch):
    assert launch in spec_from_schema(name, schema)


OF_EACH_TYPE = [
    "lists(Tensor[] xs, Tensor[]? more, Tensor?[] some, Scalar[] weights, float[]? scales, bool[3] mask) -> Tensor[]",
    "writes(Tensor(a!)[] xs, Tensor(b!)? state, Tensor! cache) -> ()",
    "numbers(Tensor x, int cmd, Scalar? low=None, str? mode=None) -> (int, float, bool, Scalar, Tensor?)",
    "sized(Tensor x, SymInt n, SymInt? m, SymInt[2] size, SymInt[]? more=None) -> (Tensor, SymInt)",
    "made(int[] size, *, Generator? generator=None, ScalarType? dtype=None, Layout? layout=None, Device? device=None,"
    " bool? pin_memory=None, MemoryFormat? memory_format=None) -> Tensor",
    "typed(Tensor x, ScalarType dtype=39, int reduction=Mean, MemoryFormat format=contiguous_format) -> Tensor",
    "pair.out(Tensor x, *, Tensor(a!) low, Tensor(b!) high) -> (Tensor(a!) low, Tensor(b!) high)",
    "__ilshift__.Scalar(Tensor(a!) self, Scalar other) -> Tensor(a!)",
    "drawn_.from(Tensor(a!) self, int from, int? to) -> Tensor(a!)",
]


def test_a_skeleton_with_each_type_compiles_and_registers(workspace, needs_device):
    for schema in OF_EACH_TYPE:
        workspace.run("new", re.split(r"[.(]", schema)[0], "--schema", schema)
    workspace.run("generate")
    assert compile_in_tree(workspace.root / "generated") == []
    program = "import npu_ops; print(*(op.overload._schema for op in npu_ops.OPS.values()), sep='\\n')"
    registered = workspace.python(program).splitlines()
    assert len(registered) == len(OF_EACH_TYPE)
    assert "npu_ops::drawn_.from(Tensor(a!) self, int from_, int? to) -> Tensor" in registered
    assert OF_EACH_TYPE[-1].encode() in workspace.generated()["op_plugin/config/op_plugin_functions.yaml"]
