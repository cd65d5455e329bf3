"""What the import does not declare, since no call could show it."""

import pytest

PLAIN = ("(Tensor x, int n) -> Tensor", "at::Tensor npu_op(const at::Tensor& x, int64_t n)", "npu_op(x, n)")
OUT = (
    ".out(Tensor x, int n, *, Tensor(a!) y) -> Tensor(a!)",
    "at::Tensor& npu_op_out(const at::Tensor& x, int64_t n, at::Tensor& y)",
    "npu_op_out(x, n, y)",
)
NEW = "at::Tensor y = npu_preparation::apply_tensor_without_format(x);"
POSITIVE = f'TORCH_CHECK(n > 0, "n must be positive"); {NEW}'
FITTED = "npu_preparation::check_tensor({x}, y, x.scalar_type(), x.sizes());"
NEG = "EXEC_NPU_CMD(aclnnNeg, x, y); return y;"
COMMAND = 'at_npu::native::OpCommand cmd; cmd.Name("Neg").Input(x).Output(y).Run(); return y;'
DERIVATIVES = "checkout/op_plugin/config/derivatives.yaml"


@pytest.mark.parametrize(
    ("form", "ours", "fallbacks", "is_declared"),
    [
        (PLAIN, POSITIVE, f'TORCH_CHECK(x.dim() > 0); TORCH_CHECK(n > 0, "other words"); {NEW}', False),
        (PLAIN, POSITIVE, f"TORCH_CHECK(n >= 0); {NEW}", True),
        (PLAIN, POSITIVE, f"if (x.numel() == 0) {{ return x.clone(); }} {POSITIVE}", True),
        (PLAIN, POSITIVE, f"if (mystery(x)) {{ return x.clone(); }} {POSITIVE}", True),
        (OUT, FITTED, "npu_preparation::CheckOut({x}, y, x);", False),
        (OUT, FITTED, "npu_preparation::CheckOut({x}, y, ACL_FORMAT_ND, y.scalar_type(), x.sizes());", True),
        (OUT, f"TORCH_CHECK(n > 0); {FITTED}", "npu_preparation::CheckOut({x}, y, x);", True),
    ],
)
def test_an_early_fallback_differs_unless_it_makes_the_same_checks(project, form, ours, fallbacks, is_declared):
    schema, head, call = form
    fallback = f"DO_COMPATIBILITY(aclnnNeg, acl_op::{call});"
    sources = {
        "ops/opapi/A.cpp": f"namespace op_api {{ {head} {{ {fallback} {ours} {NEG} }} }}",
        "ops/aclops/A.cpp": f"namespace acl_op {{ {head} {{ {fallbacks} {COMMAND} }} }}",
    }
    entry = f"- func: npu_op{schema}\n  op_api: all_version\n  acl_op: all_version\n"
    assert project.import_cpp(entry, sources).exit_code == 0
    assert ("falls back before it checks" in project.spec("npu_op")) == is_declared


@pytest.mark.parametrize(
    ("name", "body", "is_declared"),
    [
        ("npu_op_", "EXEC_NPU_CMD(aclnnInplaceNeg, x); return x;", True),
        ("npu_op", "EXEC_NPU_CMD(aclnnInplaceNeg, x); return x;", False),
        ("npu_op", "at::Tensor y = x.clone(); EXEC_NPU_CMD(aclnnInplaceNeg, y); return y;", True),
        ("npu_op", f"at::Tensor y = at::empty_like(x); {NEG}", False),
    ],
)
def test_no_gradient_is_missed_of_what_is_mutated_or_only_gives_a_layout(project, name, body, is_declared):
    schema, cpp = ("Tensor(a!)", "at::Tensor&") if "return x" in body else ("Tensor", "at::Tensor")
    parameter = "at::Tensor& x" if "return x" in body else "const at::Tensor& x"
    project.write(DERIVATIVES, "backward: []\n")
    entry = f"- func: {name}({schema} x) -> {schema}\n  op_api: all_version\n"
    code = f"namespace op_api {{ {cpp} {name}({parameter}) {{ {body} }} }}"
    assert project.import_cpp(entry, {"ops/opapi/A.cpp": code}).exit_code == 0
    assert ("missing gradient of x" in project.spec("npu_op")) == is_declared


@pytest.mark.parametrize(("name", "section"), [("neg", "official"), ("npu_neg", "custom")])
def test_only_a_custom_op_misses_a_formula_that_was_not_imported(project, name, section):
    project.write(DERIVATIVES, f"backward:\n- name: {name}(Tensor self) -> Tensor\n  self: mystery(grad)\n")
    code = f"namespace op_api {{ at::Tensor {name}(const at::Tensor& x) {{ {NEW} {NEG} }} }}"
    entry = f"- func: {name}(Tensor self) -> Tensor\n  op_api: all_version\n"
    project.import_cpp(entry, {"ops/opapi/A.cpp": code}, section=section)
    assert "TODO: declare the backward" in project.spec(name)
    assert ("missing gradient of self" in project.spec(name)) == (section == "custom")
