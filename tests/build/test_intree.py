from opspec.build.intree import TABLE, compile_in_tree


def test_only_our_own_warnings_and_errors_are_reported(project):
    with (project / "op_plugin/ops/aclops/AbsKernelNpu.cpp").open("a") as source:
        source.write("inline void careless(int unused) {}\ninline void outside() { opspec::find_op({}); }\n")
        source.write("namespace acl_op { void abs_symint() {} }\n")
    warning, error, never_called = compile_in_tree(project)
    assert "no previous declaration for 'void acl_op::abs_symint()'" in never_called
    assert warning.startswith("op_plugin/ops/aclops/AbsKernelNpu.cpp:")
    assert "[-Wunused-parameter]" in warning
    assert "error: 'opspec' has not been declared" in error


def test_a_table_that_the_vendors_generator_refuses_is_reported(project):
    (project / TABLE).write_text("official: []\n")
    assert compile_in_tree(project) == [f"{TABLE}: error: torchnpugen refuses the table: KeyError: 'all_version'"]
