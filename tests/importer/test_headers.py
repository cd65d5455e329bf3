import pytest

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
