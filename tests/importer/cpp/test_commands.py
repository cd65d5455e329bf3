"""Adapters that run OpCommands."""

import pytest

RUN = "at_npu::native::OpCommand cmd;"
NEW = "at::Tensor y = npu_preparation::apply_tensor(x);"
UNARY = ("(Tensor x) -> Tensor", "at::Tensor NAME(const at::Tensor& x)")
IN_PLACE = ("(Tensor(a!) self) -> Tensor(a!)", "at::Tensor& NAME(at::Tensor& self)")
WITH_BIAS = (
    "(Tensor x, Tensor? bias) -> Tensor",
    "at::Tensor NAME(const at::Tensor& x, const c10::optional<at::Tensor>& bias)",
)
WITH_NUMBERS = (
    "(Tensor x, int[] sizes, Scalar value) -> Tensor",
    "at::Tensor NAME(const at::Tensor& x, at::IntArrayRef sizes, const at::Scalar& value)",
)


def launching(calls):
    return f"{NEW} {RUN} cmd.{calls}.Run(); return y;"


SAMPLES = {
    "npu_named": (UNARY, launching('Name("Named").Input(x, "images").Output(y, "edges").Attr("mode", (string)"fast")')),
    "npu_half_named": (UNARY, launching('Name("HalfNamed").Input(x, "images").Output(y)')),
    "npu_standard": (UNARY, launching('Name("Neg").Input(x).Output(y)')),
    "npu_plain": (UNARY, launching('Name("Grown").Input(x).Output(y)')),
    "npu_scaled": (UNARY, launching('Name("Grown").Input(x).Input(x).Output(y).Attr("scale", 2.0f)')),
    "npu_literal": (UNARY, launching('Name("Literal").Input(x).Output(y).Attr("mode", "fast")')),
    "npu_hosts": (
        WITH_NUMBERS,
        launching("""Name("Hosts").Input(sizes).Input(value, at::kFloat)
            .Input(sizes, at::kInt, CompileType::MEMORY_HOST_COMPILE_INDEPENDENT)
            .Input(value, at::kHalf, CompileType::MEMORY_HOST_COMPILE_DEPENDENT).Output(y)"""),
    ),
    "npu_absent": (
        WITH_BIAS,
        f"""{NEW} {RUN} cmd.Name("Absent");
        if (bias.has_value()) {{ cmd.Input(bias.value()); }} else {{ cmd.Input(); }}
        cmd.Input(x).Output(y).Run(); return y;""",
    ),
    "npu_recast": (
        UNARY,
        f"""at::Tensor wide = custom_ops::_npu_dtype_cast(x, at::kFloat);
        {launching('Name("Recast").Input(wide).Output(y)')}""",
    ),
    "npu_widened": (
        UNARY,
        f"""at::Tensor wide = x;
        if (x.scalar_type() == at::kHalf) {{ wide = custom_ops::_npu_dtype_cast(x, at::kFloat); }}
        {launching('Name("Recast").Input(wide).Output(y)')}""",
    ),
    "npu_careful_": (
        IN_PLACE,
        """if (!npu_utils::check_match(&self)) {
            at::Tensor whole = npu_utils::format_contiguous(self);
            negate(whole);
            npu_utils::format_fresh_view(self, whole);
        } else {
            negate(self);
        }
        return self;""",
    ),
    "npu_careless_": (IN_PLACE, "negate(self); return self;"),
    "npu_through_cast_": (
        IN_PLACE,
        """at::Tensor wide = self.scalar_type() != at::kFloat ? custom_ops::_npu_dtype_cast(self, at::kFloat) : self;
        negate(wide);
        if (self.scalar_type() != at::kFloat) { self.copy_(wide); }
        return self;""",
    ),
    "npu_asking_": (IN_PLACE, "if (npu_utils::check_match(&self)) { negate(self); } return self;"),
    "npu_misfit": (UNARY, launching('Name("Neg").Input(x).Input(x).Output(y)')),
    "npu_twice": (UNARY, launching('Name("Twice").Input(x).Output(y).Attr("on", true).Attr("on", false)')),
    "npu_retyped": (UNARY, launching('Name("Retyped").Input(x, "", c10::nullopt, "string").Output(y)')),
    "npu_escaping": (UNARY, launching('Name("../Escaping").Input(x).Output(y)')),
}
HELPER = f'void negate(at::Tensor& x) {{ {RUN} cmd.Name("Neg").Input(x).Output(x).Run(); }}'


@pytest.fixture(scope="module")
def imported(new_project):
    project = new_project()
    entries = "".join(f"- func: {name}{schema}\n  acl_op: all_version\n" for name, ((schema, _), _) in SAMPLES.items())
    functions = [f"{head.replace('NAME', name)} {{\n{body}\n}}" for name, ((_, head), body) in SAMPLES.items()]
    code = "\n".join(["namespace acl_op {", HELPER, *functions, "}"])
    return project, project.import_cpp(entries, {"ops/aclops/Samples.cpp": code})


@pytest.fixture(scope="module")
def cpp(imported):
    """The adapters that are generated from the imported specs, with single spaces."""
    project, _ = imported
    assert project.run("generate").exit_code == 0
    paths = (project.root / "generated/op_plugin/ops/aclops").glob("*.cpp")
    return " ".join(" ".join(path.read_text() for path in paths).split()).replace(" .", ".")


def messages(imported, entry):
    return " ".join(finding["message"] for finding in imported[1].about(entry))


def test_a_kernel_is_declared_from_all_its_launches(imported):
    project, _ = imported
    assert "params: x1, x2?, out y1, float scale?" in project.spec("kernels/Grown")
    assert "aclop.Grown(x, out=y)" in project.spec("npu_plain")
    assert "aclop.Grown(x, x, out=y, scale=2.0)" in project.spec("npu_scaled")


def test_a_declared_kernel_is_not_declared_again(imported):
    project, _ = imported
    assert "aclop.Neg(x, out=y)" in project.spec("npu_standard")
    assert "kernels/Neg.yaml" not in project.specs()


def test_names_of_tensors_are_passed_if_all_have_one(imported, cpp):
    assert '.Name("Named").Input(x, "images").Output(y, "edges")' in cpp
    assert '.Name("HalfNamed").Input(x).Output(y)' in cpp
    assert "by position alone" in messages(imported, "npu_half_named")


def test_host_inputs_keep_their_compile_types(imported, cpp):
    inputs = "host(sizes, int64), host(value, float32), host(sizes, int32, False), host(value, float16, True)"
    assert inputs in imported[0].spec("npu_hosts")
    assert "at::kInt, at_npu::native::MEMORY_HOST_COMPILE_INDEPENDENT)" in cpp
    assert "at::kHalf, at_npu::native::MEMORY_HOST_COMPILE_DEPENDENT)" in cpp


def test_an_input_that_may_be_absent_needs_no_branch(imported, cpp):
    assert "steps: aclop.Absent(bias, x, out=y)" in imported[0].spec("npu_absent")
    assert 'cmd.Name("Absent"); opspec::optional_input(cmd, bias' in cpp


def test_a_string_literal_is_the_bool_that_cpp_makes_of_it(imported):
    assert "mode=True" in imported[0].spec("npu_literal")
    assert "`char*`" in messages(imported, "npu_literal")


def test_a_cast_clones_unless_the_dtypes_are_known_to_differ(imported):
    project, _ = imported
    assert "x.clone() if x.dtype == float32 else x" in project.spec("npu_recast")
    assert "clone" not in project.spec("npu_widened")


def test_the_copy_of_a_strided_target_is_left_to_generated_code(imported, cpp):
    spec = imported[0].spec("npu_careful")
    assert "steps: aclop.Neg(self, out=self)" in spec
    assert "is_contiguous" not in spec
    assert "opspec::contiguous_target(self)" in cpp


def test_a_write_that_ignores_strides_is_a_declared_difference(imported):
    assert "when: not self.is_contiguous()" in imported[0].spec("npu_careless")
    assert "as if it were contiguous" in messages(imported, "npu_careless_")


def test_a_write_to_a_cast_of_the_target_counts_for_the_target(imported):
    assert "wide = dtype_cast(self, float32)\n" in imported[0].spec("npu_through_cast")


@pytest.mark.parametrize(
    ("entry", "reason"),
    [
        ("npu_asking_", "not then replaced by a contiguous copy"),
        ("npu_misfit", "does not fit Neg("),
        ("npu_twice", "one attribute twice"),
        ("npu_retyped", "as another dtype"),
        ("npu_escaping", "not the name of an aclop kernel"),
    ],
)
def test_what_a_spec_cannot_say_is_refused(imported, entry, reason):
    assert reason in messages(imported, entry)
    assert "steps" not in imported[0].specs().get(f"{entry.rstrip('_')}.yaml", "")
