import shutil

SCALE = "ops/opapi/ScaleKernelNpuOpApi.cpp"
KERNELS = "ops/aclops/SmallKernelsNpu.cpp"


def test_copying_generated_files_over_a_checkout_is_caught(checkout):
    assert "12 declared functions are defined once, for 6 torch releases" in checkout.audit()
    checkout.project.run("generate", "--only", "cpp")
    shutil.copytree(
        checkout.project.root / "generated/op_plugin/ops", checkout.root / "op_plugin/ops", dirs_exist_ok=True
    )
    output = checkout.audit(status=1)
    assert "op_api::npu_scale(Tensor const&) has no definition for every torch release" in output
    assert "op_api::neg(Tensor const&) is defined more than once for every torch release" in output
    assert "string_view) is defined more than once for torch v2.7 to v2.14" in output


def test_what_is_lost_is_an_error_until_it_is_committed(checkout):
    checkout.edit(KERNELS, "at::Tensor shared_copy(", "at::Tensor other_name(")
    checkout.edit(
        "config/op_plugin_functions.yaml", "-> Tensor\n    acl_op: all_version", "-> Tensor\n    acl_op: v2.1"
    )
    checkout.edit("ops/opapi/ShapesOpApi.cpp", "#else", "#elif CURRENT_VERSION > V2R7")
    output = checkout.audit(status=1)
    assert "acl_op::shared_copy(Tensor const&) is still declared, but has lost its definition" in output
    assert "neg has lost its acl_op route for torch v2.6 to v2.14" in output
    assert "ArrayRef<SymInt>) has no definition for torch v2.7\n" in output
    checkout.commit()
    assert "already at HEAD: op_api::npu_tile_symint" in checkout.audit()


def test_the_generators_and_the_compiler_take_what_has_landed(checkout, needs_device):
    """Building is slow, so the one run also has a source that fails, and a definition that only the linker sees."""
    checkout.land()
    twice = "#define DEFINE(name) at::Tensor name(const at::Tensor& x) { return x; }\nDEFINE(neg)\n"
    checkout.edit(
        KERNELS, "} // namespace acl_op", f"}}\nnamespace op_api {{\nstatic int never_used() {{ return 0; }}\n{twice}}}"
    )
    (checkout.root / "op_plugin/ops/opapi/Broken.cpp").write_text("static int never_used() { return undeclared; }\n")
    lines = checkout.audit("--build", status=1).splitlines()
    assert "tables: torchnpugen accepts them for torch 2.13.0" in lines
    assert "derivatives: PyTorch's generator accepts those of 2 custom ops" in lines
    assert "compiler: 11 of 12 touched sources compile" in lines
    broken, twice = [line for line in lines if line.startswith("error: ")]
    assert "Broken.cpp:1:34: error: 'undeclared' was not declared" in broken
    assert "by the objects, op_api::neg(Tensor const&) is defined more than once for torch v2.13" in twice


def test_a_derivative_that_pytorch_refuses_is_an_error(checkout, needs_device):
    checkout.edit("config/derivatives.yaml", "x.sym_sizes()", "x.sizes()")
    assert "PyTorch's autograd generator refuses the tables: RuntimeError: .sizes()" in checkout.audit(
        "--build", status=1
    )
