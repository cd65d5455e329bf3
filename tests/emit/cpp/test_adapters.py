"""How the generated adapters read."""

OP = """
op: pair
inputs:
  x: {cpu_scalar: true}
  y: Tensor
  fused: bool = False
unsupported: [fused]
examples:
  - x=cpu(f32[], 2.5), y=f32[4]
outputs:
  low: {shape: halved(y.shape), dtype: y.dtype}
  high: {like: low}
op_api:
  steps: aclnnPair(x, y, low, high)
"""
KERNELS = "kernels:\n  aclnnPair: {params: 'x, y, out low, out high', uncached: %s}\n"


def adapter(workspace, uncached="false"):
    workspace.write("specs/pair.yaml", OP)
    workspace.write("specs/kernels.yaml", KERNELS % uncached)
    workspace.run("generate", "--only", "cpp")
    return workspace.generated()["op_plugin/ops/opapi/PairKernelNpuOpApi.cpp"].decode()


def test_outputs_of_one_shape_compute_it_once(workspace):
    code = adapter(workspace)
    assert code.count("op_rules::halved(") == 1
    assert "low.sizes()" in code


def test_a_shape_with_a_loop_gets_a_name(workspace):
    workspace.write("specs/pair.yaml", OP.replace("halved(y.shape)", '"[2 * n for n in y.shape]"'))
    workspace.run("generate", "--only", "cpp")
    code = workspace.generated()["op_plugin/ops/opapi/PairKernelNpuOpApi.cpp"].decode()
    assert "low_shape.push_back(opspec::multiply(2, n));" in code and "apply_tensor_without_format(low_shape," in code


def test_a_dtype_among_an_ints_values_is_its_code(workspace):
    workspace.write("specs/pair.yaml", OP.replace("bool = False", "{type: int = 1, values: [torch.int8, hifloat8]}"))
    assert "1, 290" in workspace.run("show", "pair")


def test_a_flag_that_is_left_out_is_tested_as_a_bool(workspace):
    assert "TORCH_CHECK(!fused," in adapter(workspace)


def test_only_an_uncached_kernel_bypasses_the_executor_cache(workspace):
    assert "EXEC_NPU_CMD(aclnnPair," in adapter(workspace)
    assert "EXEC_NPU_NO_FORMAT_CHECK_CMD(aclnnPair," in adapter(workspace, uncached="true")


WINDOW = """
op: window
inputs:
  x: Tensor
  sizes: int[]? = None
outputs:
  y: {like: x}
op_api:
  steps: |
    given = value_or(sizes, [])
    %s
    seed, offset = philox(None, 4)
    require(len(given) <= x.ndim, f"{len(given)} sizes are too many for {x.ndim} axes")
    aclnnWindow(x, given, seed, offset, y, workspace=buffer)
overloads:
  default:
    let: {buffer: None}
  roomy:
    keyword_inputs: {buffer: Tensor? = None}
"""


def window(workspace, step="# Nothing more is done to the list."):
    workspace.write("specs/window.yaml", WINDOW % step)
    workspace.run("generate", "--only", "cpp")
    files = workspace.generated()
    paths = "op_plugin/ops/opapi/WindowKernelNpuOpApi.cpp", "op_plugin/config/op_plugin_functions.yaml"
    return [files[path].decode() for path in paths]


def test_overloads_share_their_steps_where_one_has_none_for_the_others_input(workspace):
    code, _ = window(workspace)
    assert code.count("EXEC_NPU_CMD(aclnnWindow") == 1


def test_an_op_that_draws_random_numbers_is_tagged_in_the_table(workspace):
    _, table = window(workspace)
    assert table.count("tags: nondeterministic_seeded") == 2
    (workspace.root / "specs/window.yaml").unlink()
    adapter(workspace)
    assert b"tags:" not in workspace.generated()["op_plugin/config/op_plugin_functions.yaml"]


def test_a_callers_list_is_copied_only_if_the_steps_change_it(workspace):
    assert "at::IntArrayRef given = sizes.value_or(" in window(workspace)[0]
    assert "at::DimVector given =" in window(workspace, "given.append(1)")[0]
