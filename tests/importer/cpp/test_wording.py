"""The names and spellings that an imported spec has."""

import pytest
import yaml

NEW = "at::Tensor y = npu_preparation::apply_tensor_without_format(x);"
NEG = "EXEC_NPU_CMD(aclnnNeg, x, y); return y;"
HELPERS = """
const int64_t DIM_TWO = 2;
const int64_t DIM_1 = 1;
const int64_t DIM_ZERO = 3;
const int64_t BLOCK_SIZE = 32;
static bool is_wide(const at::Tensor& x) { return x.numel() > 100; }
static int64_t padded(int64_t n) {
    int64_t size = n < 0 ? 0 : (n + 7) / 8 * 8 + n % 3;
    return size;
}
"""
# Each is the body of an adapter of `x`, `n` and an optional `mode`, with what its spec must have.
SAMPLES = {
    "moved": (
        "at::Tensor on_host = at::abs(x.cpu()); return on_host.to(x.device());",
        ["aten.abs(x.cpu())", "on_host.to(x.device)"],
    ),
    "zeroed": ("return at::zeros({n}, x.options());", ["zeros([n], x.dtype)"]),
    "numbers": (
        f"TORCH_CHECK(x.dim() == DIM_TWO && x.size(DIM_1) == BLOCK_SIZE && n == DIM_ZERO); {NEW} {NEG}",
        ["x.ndim == 2 and x.shape[1] == BLOCK_SIZE and n == DIM_ZERO"],
    ),
    "folded": (
        "auto kind = at::kLong; return at::abs(x.to(at::isIntegralType(kind, true) ? at::kFloat : kind));",
        ["x.to(float32)"],
    ),
    "guarded": (f"TORCH_CHECK(mode == 1 || mode == 2); {NEW} {NEG}", ["mode is not None and mode in [1, 2]"]),
    "updated": (
        f"n = n < 0 ? n + x.dim() : n; {NEW} EXEC_NPU_CMD(aclnnSoftmax, x, n, y); EXEC_NPU_CMD(aclnnSoftmax, y, n, y);"
        "return y;",
        ["new_n = n + x.ndim if n < 0 else n"],
    ),
    "unnamed": (f"{NEW} y.copy_(x.to(at::kHalf)); return y;", ["x_cast = x.to(float16)"]),
    "wrapped": (
        f"""{NEW} TensorWrapper seen = {{x, mode.has_value() ? c10_npu::GetAclDataType(mode.value())
            : npu_preparation::convert_to_acl_data_type(x.scalar_type())}};
        EXEC_NPU_CMD(aclnnNeg, seen, y); EXEC_NPU_CMD(aclnnAbs, seen, y); return y;""",
        ["wrap(x, x_acl_dtype)"],
    ),
    "tested": (
        """if (is_wide(x)) {
            auto y = npu_preparation::apply_tensor_without_format({n}, x.options());
            EXEC_NPU_CMD(aclnnAbs, x, y); return y;
        }"""
        + NEW
        + NEG,
        ["is_wide: x.numel() > 100"],
    ),
    "returned": (f"TORCH_CHECK(padded(n) > 0); {NEW} {NEG}", ["padded(n) > 0"]),
}
ENTRY = "- func: npu_{}(Tensor x, int n, int? mode) -> Tensor\n  op_api: all_version\n"
HEAD = "at::Tensor npu_{}(const at::Tensor& x, int64_t n, c10::optional<int64_t> mode)"


@pytest.fixture(scope="module")
def imported(new_project):
    project = new_project()
    code = HELPERS + "".join(f"{HEAD.format(name)} {{\n{body}\n}}\n" for name, (body, _) in SAMPLES.items())
    sources = {"ops/opapi/Wording.cpp": f"namespace op_api {{\n{code}}}\n"}
    report = project.import_cpp("".join(map(ENTRY.format, SAMPLES)), sources)
    assert report.exit_code == 0, report.findings
    return project


@pytest.mark.parametrize("name", SAMPLES)
def test_a_spec_is_worded_as_a_person_would(imported, name):
    spec = imported.spec(f"npu_{name}")
    assert all(words in spec for words in SAMPLES[name][1]), spec


def test_a_function_returns_its_last_value_with_no_name(imported):
    assert "size" not in imported.spec("functions/padded")


def test_numbered_results_take_the_names_of_the_kernel(project):
    result = project.import_entries("""
        - func: npu_norm(Tensor x, Tensor gamma, float eps) -> (Tensor, Tensor)
          op_api: all_version
          gen_opapi:
            out0: {size: x, dtype: x}
            out1: {size: gamma, dtype: x}
            exec: aclnnRmsNorm
        """)
    assert result.exit_code == 0, result.output
    assert list(yaml.safe_load(project.spec("npu_norm"))["outputs"]) == ["y", "rstd"]


def test_a_result_that_is_an_input_is_named_after_it(project):
    entry = "- func: npu_both(Tensor(a!) x, Tensor other) -> (Tensor(a!), Tensor)\n  op_api: all_version\n"
    code = f"""namespace op_api {{
        std::tuple<at::Tensor&, at::Tensor> npu_both(at::Tensor& x, const at::Tensor& other) {{
            {NEW} EXEC_NPU_CMD(aclnnNeg, other, y); EXEC_NPU_CMD(aclnnInplaceNeg, x); return {{x, y}};
        }}
    }}"""
    assert project.import_cpp(entry, {"ops/opapi/Both.cpp": code}).exit_code == 0
    assert list(yaml.safe_load(project.spec("npu_both"))["outputs"]) == ["x_out", "y"]


def test_forms_share_a_value_that_a_later_one_names(project):
    entries = """
        - func: npu_mixed(Tensor x, Tensor other) -> Tensor
          op_api: all_version
        - func: npu_mixed_(Tensor(a!) x, Tensor other) -> Tensor(a!)
          op_api: all_version
        """
    code = """namespace op_api {
        at::Tensor npu_mixed(const at::Tensor& x, const at::Tensor& other) {
            auto wide = at::result_type(x, other);
            auto y = npu_preparation::apply_tensor_without_format(x.sizes(), x.options().dtype(wide));
            EXEC_NPU_CMD(aclnnMul, x, other, y);
            return y;
        }
        at::Tensor& npu_mixed_(at::Tensor& x, const at::Tensor& other) {
            auto wide = at::result_type(x, other);
            TORCH_CHECK(wide == x.scalar_type(), "the result is ", wide);
            EXEC_NPU_CMD(aclnnInplaceMul, x, other);
            return x;
        }
    }"""
    assert project.import_cpp(entries, {"ops/opapi/Mixed.cpp": code}).exit_code == 0
    assert project.spec("npu_mixed").count("result_type(x, other)") == 1
