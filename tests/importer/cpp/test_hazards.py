"""C++ whose effect is open, or that a spec cannot match, and what the import writes under `differences`."""

import pytest
import yaml

NEW = "at::Tensor y = npu_preparation::apply_tensor_without_format(x);"
NEG = "EXEC_NPU_CMD(aclnnNeg, x, y); return y;"
FLIP = "EXEC_NPU_CMD(aclnnFlip, x, axes, y); return y;"
RUN = "at_npu::native::OpCommand cmd;"
PLAIN = ("(Tensor x, int n) -> Tensor", "at::Tensor NAME(const at::Tensor& x, int64_t n)")
WITH_LIST = ("(Tensor x, int[]? dims) -> Tensor", "at::Tensor NAME(const at::Tensor& x, at::OptionalIntArrayRef dims)")
WITH_OTHER = ("(Tensor x, Tensor other) -> Tensor", "at::Tensor NAME(const at::Tensor& x, const at::Tensor& other)")
WITH_SCALE = (
    "(Tensor x, *, Tensor? scale=None) -> Tensor",
    "at::Tensor NAME(const at::Tensor& x, const c10::optional<at::Tensor>& scale)",
)
WITH_LISTS = (
    "(Tensor x, Tensor[] xs, Tensor[] ys) -> Tensor",
    "at::Tensor NAME(const at::Tensor& x, at::TensorList xs, at::TensorList ys)",
)
OUT = (
    ".out(Tensor x, int n, *, Tensor(a!) y) -> Tensor(a!)",
    "at::Tensor& NAME_out(const at::Tensor& x, int64_t n, at::Tensor& y)",
)
FACTORY = ("(int n, *, Device? device=None) -> Tensor", "at::Tensor NAME(int64_t n, c10::optional<at::Device> device)")
SIZED = "at::Tensor y = npu_preparation::apply_tensor_without_format(sizes, x.options());"
CODED = "at::Tensor y = npu_preparation::apply_tensor_without_format(x.sizes(), x.options().dtype(dtype));"
SUMMED = f"TORCH_CHECK(total > 0); {NEW} {NEG}"
SIZES = "auto sizes = x.sizes().vec();"
HELPERS = """
static c10::SmallVector<int64_t, 8> own_sizes(const at::Tensor& x) { return x.sizes(); }
static int64_t sign_of(int64_t n) { if (n > 0) { return 1; } }
static int64_t checked_mode(int64_t n) {
    TORCH_CHECK(n >= 0, "the mode is negative");
    TORCH_CHECK(n < 3, "the mode is too large");
    return n;
}
"""
SAMPLES = {
    "sound": (PLAIN, f"{SIZES} sizes[at::maybe_wrap_dim(n, x.dim())] = 1; {SIZED} {NEG}"),
    "unchecked": (PLAIN, f"{SIZES} sizes[n < 0 ? n + x.dim() : n] = 1; {SIZED} {NEG}"),
    "erased": (PLAIN, f"{SIZES} sizes.erase(sizes.begin() + n); {SIZED} {NEG}"),
    "unused": (PLAIN, f"int64_t mode = checked_mode(n); {NEW} {NEG}"),
    "borrowed": (PLAIN, f"at::IntArrayRef sizes = own_sizes(x); {SIZED} {NEG}"),
    "braced": (PLAIN, f"at::IntArrayRef axes = {{0}}; {NEW} {FLIP}"),
    "chosen": (PLAIN, f"auto sizes = n > 0 ? own_sizes(x) : at::IntArrayRef(); {SIZED} {NEG}"),
    "owned": (PLAIN, f"auto sizes = n > 0 ? own_sizes(x) : own_sizes(x.t()); {SIZED} {NEG}"),
    "wrapping": (
        PLAIN,
        f"size_t last = 2; int total = 0; for (int i = 0; i < x.dim() - last; i++) total += x.size(i); {SUMMED}",
    ),
    "divided": (PLAIN, f"uint64_t total = (static_cast<uint64_t>(n) + 7) / 8; {SUMMED}"),
    "halved": (PLAIN, f"uint64_t total = (static_cast<uint64_t>(x.numel()) + 1) / 2; {SUMMED}"),
    "signed": (PLAIN, f"int total = 0; for (int i = 0; i < x.dim() - 2; i++) total += x.size(i); {SUMMED}"),
    "masked": (WITH_OTHER, "at::Tensor y = x.clone(); y.index_put_({x.eq(3)}, other); return y;"),
    "transformed": (PLAIN, "return at::_fft_r2c(x, {n, 0}, 0, true);"),
    "coded": (PLAIN, f"auto dtype = c10_npu::GetATenDType(n); {CODED} {NEG}"),
    "wrapped": (
        PLAIN,
        f"""auto dtype = c10_npu::GetATenDType(n); {CODED} TensorWrapper seen = {{y, c10_npu::GetAclDataType(n)}};
        EXEC_NPU_CMD(aclnnNeg, x, seen); return y;""",
    ),
    "measured": (
        PLAIN,
        f"TORCH_CHECK(npu_preparation::GetAclDataTypeItemSize(c10_npu::GetAclDataType(n)) == 1); {NEW} {NEG}",
    ),
    "cast": (PLAIN, "return at_npu::native::custom_ops::_npu_dtype_cast(x, at::kHalf);"),
    "promoted": (OUT, f"npu_preparation::check_tensor({{x}}, y, at::result_type(x, y), x.sizes()); {NEG}"),
    "packed": (PLAIN, f"auto dtype = n == 296 || n == 285 ? at::kByte : c10_npu::GetATenDType(n); {CODED} {NEG}"),
    "limited": (PLAIN, f"TORCH_CHECK(n < 256); auto dtype = c10_npu::GetATenDType(n); {CODED} {NEG}"),
    "unfinished": (PLAIN, f"TORCH_CHECK(sign_of(n) == x.dim()); {NEW} {NEG}"),
    "unordered": (PLAIN, "return x.abs() * x.exp();"),
    "ordered": (PLAIN, "auto size = x.abs(); return size * x.exp();"),
    "repeated": (PLAIN, f"{NEW} EXEC_NPU_CMD(aclnnNeg, y.copy_(x), y); return y;"),
    "narrowed": (PLAIN, f'{NEW} {RUN} cmd.Name("Half").Input(at::Scalar(n), at::kHalf).Output(y).Run(); return y;'),
    "dangling": (
        WITH_LIST,
        f"at::IntArrayRef axes = dims.value_or(at::IntArrayRef{{0}}); {NEW} {FLIP}",
    ),
    "lasting": (
        WITH_LIST,
        f"at::IntArrayRef axes = dims.value_or(at::IntArrayRef{{}}); {NEW} {FLIP}",
    ),
    "uneven": (WITH_LISTS, f"TORCH_CHECK(at::native::check_fast_path_restrictions({{xs, ys}})); {NEW} {NEG}"),
    "rebound": (OUT, f"y.resize_(x.sizes()); if (n == 0) {{ y = at::zeros_like(x); return y; }} {NEG}"),
    "overlapping": (
        OUT,
        "y.resize_(x.sizes()); EXEC_NPU_CMD(aclnnNeg, x, y); EXEC_NPU_CMD(aclnnInplaceMul, y, x); return y;",
    ),
    "recast": (OUT, f"npu_preparation::CheckOut({{x}}, y, ACL_FORMAT_ND, x.scalar_type(), x.sizes()); {NEG}"),
    "copied": (WITH_OTHER, f"{NEW} y.copy_(other); EXEC_NPU_CMD(aclnnInplaceNeg, y); return y;"),
    "read": (
        WITH_OTHER,
        f"{NEW} if (other.item().toLong() == 1) {{ return y; }} {NEG}",
    ),
    "scaled": (WITH_SCALE, f"{NEW} if (scale.has_value() && scale.value().item().toLong() == 1) {{ return y; }} {NEG}"),
    "ignored": (WITH_SCALE, f"{NEW} {NEG}"),
    "made": (
        FACTORY,
        """auto options = at::TensorOptions().dtype(at::kFloat).device(device);
        at::Tensor x = npu_preparation::apply_tensor_without_format({n}, options);
        EXEC_NPU_CMD(aclnnInplaceZero, x); return x;""",
    ),
}
TENSORS = ("f16[16, 16]", "nz(f16[16, 16])")
OF_GARBAGE = ("vendor crashes", "only vendor raises", "only ours raises", "output y shape")
OUT_OF_RANGE = "ours raises with is out of range for a list"


@pytest.fixture(scope="module")
def imported(new_project):
    entries = [f"- func: npu_{name}{schema}\n  op_api: all_version\n" for name, ((schema, _), _) in SAMPLES.items()]
    code = [f"{head.replace('NAME', f'npu_{name}')} {{ {body} }}\n" for name, ((_, head), body) in SAMPLES.items()]
    project = new_project()
    project.write("checkout/op_plugin/config/derivatives.yaml", "backward: []\n")
    report = project.import_cpp("".join(entries), {"ops/opapi/A.cpp": f"namespace op_api {{{HELPERS}{''.join(code)}}}"})
    assert [finding["message"] for finding in report.findings if finding["severity"] == "error"] == []
    return project, report


def spec_of(project, op):
    return yaml.load(project.spec(op), yaml.BaseLoader)


def declared(project, op):
    """The `when` of each difference, by its name."""
    entries = spec_of(project, op).get("differences", [])
    return {name: entry.get("when") for entry in entries for name in entry["what"]}


@pytest.mark.parametrize(
    ("op", "difference", "when", "is_fault"),
    [
        ("npu_unchecked", OUT_OF_RANGE, None, True),
        ("npu_erased", OUT_OF_RANGE, None, True),
        ("npu_borrowed", "any", "x.ndim > 8", True),
        ("npu_chosen", "any", "len(x.shape if n > 0 else []) > 8", True),
        ("npu_wrapping", "any", "x.ndim < 2", True),
        ("npu_divided", "any", "n + 7 < 0", True),
        ("npu_masked", "any", "x.ndim == 0", False),
        ("npu_transformed", "ours raises with the axes of a transform must be distinct and not negative", None, True),
        ("npu_coded", "ours raises with is not the code of a dtype", None, False),
        ("npu_wrapped", "output y dtype", "n == 296", False),
        ("npu_wrapped", "any", "n in [285, 286]", False),
        ("npu_promoted", "any", "(y.ndim == 0) != (x.ndim == 0)", True),
        ("npu_packed", "any", "n == 286", False),
        ("npu_braced", "aclnnFlip dims value", None, True),
        ("npu_unfinished", "ours raises with these arguments are not supported", None, True),
        ("npu_unordered", "launch order", None, False),
        ("npu_repeated", "missing aclnnInplaceCopy", None, True),
        ("npu_narrowed", "ours raises with which cannot hold", None, False),
        ("npu_dangling", "aclnnFlip dims value", "dims is None", True),
        ("npu_uneven", "ours raises with the lists differ in length", None, True),
        ("npu_rebound", "any", "n == 0", True),
        ("npu_overlapping", "ours raises with only support aclnn operator", "soc in [Ascend950] and jit", False),
        ("npu_recast", "any", "y.format != ND", False),
        ("npu_copied", "missing gradient of other", None, False),
        ("npu_ignored", "ours raises with got scale on cpu", None, False),
        ("npu_made", "only vendor raises", "device is None", False),
    ],
)
def test_a_difference_is_declared_for_the_calls_that_it_touches(imported, op, difference, when, is_fault):
    project, report = imported
    assert declared(project, op)[difference] == when
    findings = [*report.about(op), *report.about(f"{op}.out")]
    assert any(finding["rule"] == "undefined-behaviour" for finding in findings) == is_fault


@pytest.mark.parametrize(
    ("op", "difference"),
    [
        ("npu_sound", OUT_OF_RANGE),
        ("npu_owned", "any"),
        ("npu_scaled", "ours raises with got scale on cpu"),
        ("npu_halved", "any"),
        ("npu_signed", "any"),
        ("npu_coded", "output y dtype"),
        ("npu_limited", "any"),
        ("npu_ordered", "launch order"),
        ("npu_lasting", "aclnnFlip dims value"),
        ("npu_copied", "missing gradient of x"),
    ],
)
def test_sound_code_gets_no_declaration(imported, op, difference):
    assert difference not in declared(imported[0], op)


@pytest.mark.parametrize(
    ("op", "call", "words"),
    [
        ("npu_unchecked", "x=f32[2, 3], n=-3", "index -1 is out of range"),
        ("npu_erased", "x=f32[2, 3], n=2", "index 2 is out of range"),
        ("npu_measured", "x=f32[2], n=295", "the dtype has no size in bytes"),
        ("npu_unused", "x=f32[2], n=3", "the mode is too large"),
    ],
)
def test_the_spec_refuses_a_wrong_call(imported, op, call, words):
    assert words in imported[0].run("show", op, "--call", call).output


def test_a_result_of_4_bit_floats_that_is_not_wrapped_changes_the_launch_too(imported):
    differences = spec_of(imported[0], "npu_coded")["differences"]
    assert [entry["what"] for entry in differences if entry.get("when") == "n == 296"] == [["any"]]
    assert "296" not in str(spec_of(imported[0], "npu_packed")["differences"])


def test_a_cast_to_the_same_dtype_clones(imported):
    assert "x.clone() if x.dtype == float16 else x" in imported[0].spec("npu_cast")


def test_an_attribute_of_bytes_is_not_taken_for_a_list_of_ints(project):
    code = f"""at::Tensor npu_f(const at::Tensor& x) {{
        std::vector<uint8_t> flags; flags.push_back(x.dim() > 0); {NEW} {RUN}
        cmd.Name("Flagged").Input(x).Output(y).Attr("flags", flags).Run(); return y;
    }}"""
    entry = "- func: npu_f(Tensor x) -> Tensor\n  op_api: all_version\n"
    report = project.import_cpp(entry, {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"})
    assert "attribute of list[bool] has no translation" in report.about("npu_f")[0]["message"]


def test_a_tensor_that_is_read_may_be_on_the_cpu_only_if_the_dispatcher_lets_it_through(imported):
    project, _ = imported
    assert spec_of(project, "npu_read")["inputs"]["other"] == "Tensor"
    assert spec_of(project, "npu_scaled")["keyword_inputs"]["scale"]["cpu_scalar"] == "true"


def test_an_operand_that_is_passed_on_to_aten_may_be_a_cpu_scalar(project):
    entry = "- func: __ixor__.Tensor(Tensor(a!) self, Tensor other) -> Tensor(a!)\n  op_api: all_version\n"
    code = "at::Tensor& __ixor__(at::Tensor& self, const at::Tensor& other) { return self.bitwise_xor_(other); }"
    project.import_cpp(entry, {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"}, section="official")
    assert "other: {cpu_scalar: true}" in project.spec("__ixor__")


@pytest.mark.parametrize(
    ("kernel", "is_declared"), [("aclnnCeil, self, self", True), ("aclnnInplaceCeil, self", False)]
)
def test_a_measured_difference_is_declared_only_while_the_checkout_differs(project, kernel, is_declared):
    entry = "- func: ceil_(Tensor(a!) self) -> Tensor(a!)\n  op_api: all_version\n"
    code = f"at::Tensor& ceil_(at::Tensor& self) {{ EXEC_NPU_CMD({kernel}); return self; }}"
    project.import_cpp(entry, {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"}, section="official")
    assert ("missing aclnnInplaceCeil" in project.spec("ceil")) == is_declared


@pytest.mark.parametrize(
    ("statement", "differences"),
    [
        ("y = at::zeros_like(x);", {"any": "n == 0"}),
        ("y = y.unsqueeze(0);", {"output y shape": "n == 0"}),
        ("at::Tensor same = n == 0 ? y : y.clone(); y = same;", {}),
        ("at::Tensor flat = y.view({-1}); return flat;", dict.fromkeys(OF_GARBAGE)),
        ("at::Tensor& same = y; return same;", {}),
    ],
)
def test_a_hand_written_fallback_that_returns_another_tensor_is_declared(project, statement, differences):
    schema, head = OUT[0], OUT[1].replace("NAME", "npu_f")
    sources = {
        "ops/opapi/A.cpp": f"namespace op_api {{ {head} {{ y.resize_(x.sizes()); {NEG} }} }}",
        "ops/aclops/A.cpp": f"namespace acl_op {{ {head} {{ unknown(1); if (n == 0) {{ {statement} }} return y; }} }}",
    }
    project.import_cpp(f"- func: npu_f{schema}\n  op_api: all_version\n  acl_op: all_version\n", sources)
    assert declared(project, "npu_f") == differences
    assert project.spec("npu_f").count("route: acl_op") == bool(differences)


def test_a_call_through_the_dispatcher_has_the_callees_formats_and_gradients(project):
    arguments, parameters = WITH_OTHER[0], WITH_OTHER[1]
    entries = f"""
        - func: npu_outer{arguments}
          op_api: all_version
          internal_format_opapi: all_version
        - func: npu_inner{arguments}
          op_api: all_version
    """
    code = f"""namespace op_api {{
        {parameters.replace("NAME", "npu_inner")} {{ {NEW} EXEC_NPU_CMD(aclnnMul, x, other, y); return y; }}
        {parameters.replace("NAME", "npu_outer")} {{ return at_npu::native::custom_ops::npu_inner(other, x); }}
    }}"""
    project.write("checkout/op_plugin/config/derivatives.yaml", f"backward:\n- name: npu_inner{arguments}\n  x: grad\n")
    project.import_cpp(entries, {"ops/opapi/A.cpp": code})
    assert declared(project, "npu_outer") == {"missing gradient of other": None}
    shown = {x: project.run("show", "npu_outer", "--call", f"x={x}, other=f16[16, 16]").output for x in TENSORS}
    assert [x for x in TENSORS if "npu_inner does not take an internal format" in shown[x]] == ["nz(f16[16, 16])"]


def test_a_generated_structured_entry_has_atens_checks_before_it(project):
    entry = """
        - func: neg.out(Tensor self, *, Tensor(a!) out) -> Tensor(a!)
          op_api: all_version
          structured: True
          gen_opapi: {exec: aclnnNeg}
    """
    project.import_entries(entry, section="official")
    assert "what: [only vendor raises]" in project.spec("neg")


def test_a_scalar_is_compared_as_aten_compares_it(project):
    entry = "- func: npu_f(Tensor x, Scalar beta) -> Tensor\n  op_api: all_version\n"
    code = f"""at::Tensor npu_f(const at::Tensor& x, const at::Scalar& beta) {{
        TORCH_CHECK(beta.equal(1), "not one"); {NEW} {NEG}
    }}"""
    project.import_cpp(entry, {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"})
    for beta, is_one in (("1", True), ("1.0", True), ("True", False), ("1j", False)):
        assert ("not one" not in project.run("show", "npu_f", "--call", f"x=f32[2], beta={beta}").output) == is_one


@pytest.mark.parametrize(
    ("flags", "formula", "constant"),
    [
        ("", "grad * 2", ["b"]),
        ("", "grads[0] * grads[1]", []),
        ("[isDifferentiableType(x.scalar_type()), false]", "grad", ["b"]),
    ],
)
def test_results_are_differentiable_as_pytorchs_generator_takes_them(project, flags, formula, constant):
    schema = "npu_f(Tensor x) -> (Tensor a, Tensor b)"
    derivative = f"backward:\n- name: {schema}\n  x: {formula}\n" + (
        f"  output_differentiability: {flags}\n" if flags else ""
    )
    project.write("checkout/op_plugin/config/derivatives.yaml", derivative)
    code = "std::tuple<at::Tensor, at::Tensor> npu_f(const at::Tensor& x) { return {x.clone(), x.clone()}; }"
    project.import_cpp(
        f"- func: {schema}\n  op_api: all_version\n", {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"}
    )
    spec = spec_of(project, "npu_f")
    assert "backward" in spec
    assert [name for name, output in spec["outputs"].items() if "differentiable" in output] == constant


def test_each_result_of_a_foreach_op_has_its_own_items_dtype(project):
    code = """std::vector<at::Tensor> _foreach_neg(at::TensorList self) {
        if (!at::native::can_use_fast_route(self)) { return at::native::foreach_tensor_neg_slow(self); }
        auto first_dtype = self[0].scalar_type();
        std::vector<at::Tensor> result;
        for (const at::Tensor& x : self) {
            result.push_back(npu_preparation::apply_tensor_without_format(x.sizes(), x.options().dtype(first_dtype)));
        }
        at::TensorList outputs(result);
        EXEC_NPU_CMD(aclnnForeachNeg, self, outputs);
        return result;
    }"""
    entry = "- func: _foreach_neg(Tensor[] self) -> Tensor[]\n  op_api: all_version\n"
    project.import_cpp(entry, {"ops/opapi/A.cpp": f"namespace op_api {{ {code} }}"}, section="official")
    assert spec_of(project, "_foreach_neg")["outputs"] == {"result": {"like": "self"}}


@pytest.mark.parametrize(
    ("test", "written_if"),
    [("c10_npu::GetSocVersion() >= c10_npu::SocVersion::Ascend910B1", "soc >= Ascend910B1"), ("x.numel() > 0", None)],
)
def test_an_out_tensor_that_only_some_environments_write(project, test, written_if):
    schema, head = OUT
    body = f"npu_preparation::check_tensor({{x}}, y, x); if ({test}) {{ EXEC_NPU_CMD(aclnnNeg, x, y); }} return y;"
    code = f"namespace op_api {{ {head.replace('NAME', 'npu_f')} {{ {body} }} }}"
    project.import_cpp(f"- func: npu_f{schema}\n  op_api: all_version\n", {"ops/opapi/A.cpp": code})
    assert spec_of(project, "npu_f")["outputs"]["y"].get("written_if") == written_if
