import pytest
import yaml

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
        ("my_op(Tensor x) -> int", "must be tensors"),
        ("my_op(Tensor(a) x) -> Tensor(a)", "a view"),
        ("my_op(Tensor x, Generator? g=None) -> Tensor", "Generator"),
    ],
)
def test_a_bad_schema_is_refused_with_the_reason(schema, reason):
    with pytest.raises(UserError, match=reason):
        spec_from_schema("my_op", schema)
