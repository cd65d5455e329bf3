import pytest
import yaml

HEADER = """
// 自定义算子
#ifdef __cplusplus
extern "C" {{
#endif
/* aclnnStatus aclnnInCommentGetWorkspaceSize(int a); */
ACLNN_API aclnnStatus aclnnMyNormV2GetWorkspaceSize({}, uint64_t* workspaceSize, aclOpExecutor** executor);
ACLNN_API aclnnStatus aclnnMyNormV2(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
#ifdef __cplusplus
}}
#endif
"""
PARAMS = "const aclTensor *x, const aclTensor *gamma, float eps, const aclTensor *yOut"


def import_header(project, params, *options):
    return project.run("import", project.write("include/aclnn_my_norm_v2.h", HEADER.format(params)), *options)


@pytest.mark.parametrize(
    ("params", "declared"),
    [
        (PARAMS, "x, gamma, float eps, out y\n"),
        (
            "aclTensor *cacheRef, const aclTensorList *xs, const aclIntArray *axesOptional, char *modeOptional, "
            "const aclScalar *lambda, aclDataType dstType, int8_t cubeMathType, const aclTensor *meanOutOptional",
            "inout cache, Tensor[] xs, int[] axes?, char* mode?, Scalar lambda_, dtype dst_type, "
            "int8_t cube_math_type, out mean?",
        ),
        ("const aclTensor* gradOut, const aclTensor* self, aclTensor* gradInput", "grad_out, self, out grad_input  #"),
        ("const aclTensor *x, const aclTensor *xOut", "x, out x_out"),
    ],
)
def test_a_header_gives_a_declaration_and_an_op_that_pass_check(project, params, declared):
    result = import_header(project, params)
    assert (result.exit_code, result.output.splitlines()[-1]) == (0, "imported 1 of 1 entries"), result.output
    assert f"params: {declared}" in project.spec("kernels/aclnnMyNormV2")
    assert "TODO" in project.spec("my_norm_v2")
    assert project.run("check", "--headers", "include").exit_code == 0


def test_a_guess_at_the_outputs_is_reported(project):
    result = import_header(project, "const aclTensor *x, const aclTensor *z")
    assert "aclnn_my_norm_v2.h:6:23: warning[guessed]" in result.output
    assert "x, out z  # TODO: confirm" in project.spec("kernels/aclnnMyNormV2")


def test_an_unknown_type_is_listed_and_nothing_is_written(project):
    result = import_header(project, "const aclTensor *x, HcclComm comm, aclTensor *out")
    assert result.exit_code == 1 and "`HcclComm`" in result.output and "imported 0 of 1" in result.output
    assert not list((project.root / "specs").iterdir())


def test_an_existing_spec_is_kept_unless_forced(project):
    mine = project.write("specs/my_norm_v2.yaml", "# mine\n")
    assert import_header(project, PARAMS).exit_code == 1
    assert mine.read_text() == "# mine\n" and not (project.root / "specs/kernels").exists()
    assert import_header(project, PARAMS, "--force").exit_code == 0
    assert mine.read_text().startswith("op: my_norm_v2")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("float eps", "double eps"), "`eps` is float here, but `eps` is double"),
        (("*x, const aclTensor *gamma", "*gamma, const aclTensor *x"), "`x` is parameter 1 here"),
        (("float eps", "float eps, bool fast"), "4 parameters here, but 5"),
        (("*x,", "*xRef,"), "the kernel writes `xRef`"),
    ],
)
def test_check_notices_a_header_that_has_changed(project, change, message):
    import_header(project, PARAMS)
    project.write("include/aclnn_my_norm_v2.h", HEADER.format(PARAMS.replace(*change)))
    result = project.run("check", "--headers", "include")
    assert result.exit_code == 1 and message in result.output


def test_check_refuses_a_folder_with_nothing_to_compare(project):
    import_header(project, PARAMS)
    project.write("other/empty.h", "int f(void);\n")
    result = project.run("check", "--headers", "other")
    assert result.exit_code == 1 and "no header under other" in result.output


def prototype(params, name="Foo"):
    return f"aclnnStatus aclnn{name}GetWorkspaceSize({params}, uint64_t *workspaceSize, aclOpExecutor **executor);"


def tensors(words):
    """`x` is a const tensor, `*x` a writable one, and `#n` an attribute."""
    kinds = {"*": "aclTensor *", "#": "int64_t "}
    return ", ".join(kinds.get(word[0], "const aclTensor *") + word.lstrip("*#") for word in words.split())


@pytest.mark.parametrize(
    ("name", "words", "declared", "guessed"),
    [
        ("Foo", "x #n resultOut stats", "x, int64_t n, out result, out stats", "`stats` is an output"),
        ("Foo", "x out #n bias", "x, out out, int64_t n, bias", "`bias` is only read"),
        ("Foo", "yOut x", "out y, x", "`x` is only read"),
        ("Foo", "x *yOut bias", "x, out y, bias", "`bias` is only read"),
        ("Foo", "x auxOutOptional *y", "x, out aux?, out y", "`y` is an output"),
        ("Foo", "x outOptional yOut", "x, out out?, out y", ""),
        ("Foo", "x #n y scale", "x, int64_t n, out y, out scale", "`y` is an output, `scale` is an output"),
        ("Foo", "x *mean weight *out", "x, mean, weight, out out", "`mean` is only read"),
        ("FooGrad", "dy attentionIn dqOut dkOut", "dy, attention_in, out dq, out dk", ""),
        ("FooGrad", "dy attentionOut lse dqOut", "dy, attention_out, lse, out dq", "`attentionOut` is only read"),
        ("FooBackward", "gradOut x out", "grad_out, x, out out", "`gradOut` is only read"),
        ("FooBackward", "dy out *gradInput", "dy, out, out grad_input", "`out` is only read"),
        ("InplaceFoo", "self other", "inout self, other", "`self` is updated in place"),
    ],
)
def test_a_role_is_stated_by_the_header_or_reported_as_a_guess(project, name, words, declared, guessed):
    result = project.run("import", project.write("a.h", prototype(tensors(words), name)))
    assert result.exit_code == 0, result.output
    assert yaml.safe_load(project.spec(f"kernels/aclnn{name}"))["kernels"][f"aclnn{name}"]["params"] == declared
    assert guessed in result.output and ("warning[guessed]" in result.output) == bool(guessed)


def test_a_comment_can_state_an_output(project):
    header = "/** @param [in] x: a\n @param [out] y: b\n @param [out] z: c */\n" + prototype(tensors("x y z"))
    assert "guessed" not in project.run("import", project.write("a.h", header)).output
    assert "params: x, out y, out z\n" in project.spec("kernels/aclnnFoo")


def import_lines(project, lines):
    live, dead = (prototype(f"const aclTensor *x, {kind} scale, aclTensor *out") for kind in ("double", "float"))
    header = lines.replace("|", "\n").replace("LIVE", live).replace("DEAD", dead).replace(" OR ", " || ")
    (project.root / "a.h").write_bytes(header.encode("gbk" if "计算" in lines else "utf-8"))
    return project.run("import", "a.h")


@pytest.mark.parametrize(
    "lines",
    [
        "LIVE|#if 0|DEAD|#endif",
        "#if 0|DEAD|#else|LIVE|#endif",
        "#if 1|LIVE|#elif ANY|DEAD|#else|DEAD|#endif",
        "# if (0) // no|#if 1|DEAD|#else|DEAD|#endif|#elif !false|LIVE|#endif",
        "#if 0 && ANY|DEAD|#elif ANY OR 1|LIVE|#else|DEAD|#endif",
        "#ifndef G|#define G|#define V 0x2|#if V < 2|DEAD|#elif defined V|LIVE|#else|DEAD|#endif|#endif",
        "#define OLD|#undef OLD|#ifdef OLD|DEAD|#endif|#ifndef __cplusplus|DEAD|#endif|LIVE",
        "#ifdef ANY|LIVE|#else|LIVE|#endif",
        prototype("const\u3000aclTensor *x, double scale, aclTensor *out"),
        "/*|#if 0|*/|LIVE|#if \\|0|it's prose {|DEAD|#endif",
        "#define OLD \\|DEAD|// old \\|DEAD|LIVE",
        "/* 计算 */|// 運算 乗|LIVE",  # the last character's second byte is a backslash
    ],
)
def test_only_the_prototype_that_is_compiled_is_read(project, lines):
    result = import_lines(project, lines)
    assert result.exit_code == 0, result.output
    assert "double scale" in project.spec("kernels/aclnnFoo")
    assert project.run("check", "--headers", ".").exit_code == 0


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("#ifdef ANY|LIVE|#else|DEAD|#endif", "line 4 declares it differently"),
        ("#ifndef V|#define V 1|#endif|#if V|LIVE|#else|DEAD|#endif", "line 7 declares it differently"),
        (prototype("aclTensor *x,|#ifdef ANY|int n,|#endif|aclTensor *out"), "depend on a condition"),
        (prototype("aclTensor *x，aclTensor *out"), "`，`, which is not C"),
        ("int x = aclnnFooGetWorkspaceSize(", "its declaration is not valid C"),
        ("#if 0|DEAD|#endif", "declares no kernel"),
        ("#if 0|DEAD", "a.h:1:1: error[syntax]: this conditional has no `#endif`"),
        ("LIVE|#else", "a.h:2:1: error[syntax]: this `#else` has no `#if`"),
    ],
)
def test_a_prototype_that_the_header_does_not_settle_is_refused(project, lines, message):
    result = import_lines(project, lines)
    assert result.exit_code == 1 and message in result.output
    assert not list((project.root / "specs").iterdir())
