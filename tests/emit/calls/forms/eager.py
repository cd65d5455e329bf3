"""Run by test_calls.py under the simulator: each type of input and result, on the CPU, the NPU and in the fake."""

import pytest
import torch
import torch_npu
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.fx.experimental.symbolic_shapes import ShapeEnv

from npu_ops.runtime.pytorch.native import without_domain_guard
from npu_ops.target.dtypes import DTYPES, Category
from npu_ops.target.formats import FORMATS
from opspec.sim import session

ops = torch.ops.npu_ops
VALUES = torch.tensor([[1.0, -2.0, 3.0], [-4.0, 5.0, 6.0]])
on_both = pytest.mark.parametrize("device", ["cpu", "npu"])
on_all = pytest.mark.parametrize("device", ["cpu", "npu", "meta"])


def listed(tensors):
    return [tensor.tolist() for tensor in tensors]


def leaf(values, device):
    return values.to(device, copy=True).requires_grad_()


@on_both
def test_lists_go_in_and_come_out(device):
    xs = [VALUES.to(device, copy=True), VALUES[0].to(device, copy=True)]
    assert listed(ops.scale_each(xs, [2, 3])) == listed([2 * VALUES, 3 * VALUES[0]])
    assert listed(ops.scale_each(xs, [2, 3], xs)) == listed([3 * VALUES, 4 * VALUES[0]])
    assert listed(ops.scale_each(xs[:1], [1])) == listed([VALUES])
    assert ops.scale_each([], []) == []
    versions = [x._version for x in xs]
    assert ops.scale_each_(xs, [2, 3]) is None
    assert listed(xs) == listed([2 * VALUES, 3 * VALUES[0]])
    assert all(x._version > before for x, before in zip(xs, versions, strict=True))


@on_both
def test_each_item_of_a_list_gets_its_own_gradient(device):
    a, b, shift = leaf(VALUES, device), leaf(VALUES[0], device), leaf(VALUES[0], device)
    constant = VALUES.to(device)
    _, second, third = ops.scale_each([a, b, a], [2, 3, 5], [constant, shift, constant])
    (second.sum() + third.sum()).backward()
    assert listed([a.grad, b.grad, shift.grad]) == [[[5] * 3] * 2, [3] * 3, [1] * 3]


@on_both
def test_a_list_that_is_written_in_place_takes_on_the_gradient(device):
    a, b = leaf(VALUES, device), leaf(VALUES[0], device)
    xs = [a * 1, b * 1]
    ops.scale_each_(xs, [2, 3])
    (xs[0].sum() + xs[1].sum()).backward()
    assert listed([a.grad, b.grad]) == [[[2] * 3] * 2, [3] * 3]
    whole = a * 1
    with pytest.raises(RuntimeError, match="it holds a view"):
        ops.scale_each_([whole[0], b * 1], [2, 3])
    assert whole.tolist() == VALUES.tolist()


def test_gradients_of_lists_and_through_aten_are_right_twice_over():
    a, b = leaf(VALUES.double(), "cpu"), leaf(VALUES[0].double(), "cpu")
    assert torch.autograd.gradgradcheck(lambda a, b: tuple(ops.scale_each([a, b], [2, 3], [a * a, b])), (a, b))
    assert torch.autograd.gradcheck(ops.gram, (a,))
    assert torch.autograd.gradgradcheck(ops.gram, (a,))


@on_all
def test_numbers_optionals_and_a_memory_format(device):
    x = torch.ones(2, 3, 4, 5, device=device)
    y, maybe, *numbers = ops.survey(x, [None, x, x], [2.5, 1])
    assert (y.stride(), maybe, numbers) == (x.stride(), None, [2, 120, 2.0, False, 2.5])
    assert list(map(type, numbers)) == [int, int, float, bool, float]
    options = {"memory_format": torch.channels_last, "layout": torch.strided}
    y, maybe, *numbers = ops.survey(x, [], [7], [False, True], [3, 4], **options)
    assert (y.stride(), maybe.shape, numbers) == ((60, 1, 15, 3), x.shape, [0, 127, 2.0, True, 7])
    if device != "meta":
        assert (y.cpu().sum(), maybe.cpu().sum()) == (120, -120)


def test_an_op_with_no_tensor_runs_on_its_device_argument_or_else_on_the_npu():
    for device, expected in ((None, "npu"), ("npu", "npu"), ("cpu", "cpu"), ("meta", "meta")):
        for lengths, value in ((None, 1), (torch.tensor([2, 3]), 5)):
            y = ops.filled([2], lengths, device=device)
            assert y.device.type == expected
            assert expected == "meta" or y.tolist() == [value] * 2
            with FakeTensorMode() as mode:
                fake = ops.filled([2], lengths if lengths is None else mode.from_tensor(lengths), device=device)
            assert (fake.device, fake.shape) == (y.device, y.shape)
    for device in ("cpu", "npu"):
        with pytest.raises(RuntimeError, match="lengths must be at least 0, but got -3"):
            ops.filled([2], torch.tensor([2, -3]), device=device)


def test_a_host_tensor_lies_beside_the_devices():
    factors, x = torch.tensor([2, 3]), VALUES.npu()
    assert (
        ops.scale_by_host(factors, x).tolist() == ops.scale_by_host(factors, VALUES).tolist() == (5 * VALUES).tolist()
    )
    with FakeTensorMode() as mode:
        assert ops.scale_by_host(mode.from_tensor(factors), mode.from_tensor(x)).device == x.device
    with pytest.raises(RuntimeError, match="got spare on cpu"):
        ops.scale_by_host(factors, x, VALUES)
    with without_domain_guard(), pytest.raises(RuntimeError, match="factors must be a CPU tensor"):
        ops.scale_by_host(factors.npu(), x)


@on_all
def test_an_output_keeps_its_inputs_layout(device):
    values = torch.arange(24.0).reshape(2, 3, 4)
    x = values.to(device).transpose(0, 1)
    for given, strides in ((x, (4, 12, 1)), (x[:, :, :2], (2, 6, 1))):
        y = ops.packed(given)
        assert y.stride() == strides
        assert device == "meta" or y.tolist() == (given.cpu() + 1).tolist()


def test_a_simulated_kernel_sees_the_strides():
    with pytest.raises(RuntimeError, match=r"x.stride\(-1\) == 1"):
        ops.packed(VALUES.npu().t())


@on_both
def test_sizes_come_from_the_values(device):
    assert listed(ops.positives(VALUES.to(device))) == [[1, 3, 5, 6], [1, 3, 5, 6] * 2]
    assert listed(ops.positives(-VALUES.abs().to(device))) == [[], []]
    values, doubled = torch.empty(0, device=device), torch.empty(0, device=device)
    ops.positives.out(VALUES.to(device), values=values, doubled=doubled)
    assert listed([values, doubled]) == [[1, 3, 5, 6], [1, 3, 5, 6] * 2]


@on_both
@pytest.mark.parametrize("x", [VALUES, VALUES.abs()], ids=["shrinks", "fills"])
def test_a_target_with_gaps_takes_a_size_from_the_values(device, x):
    values, doubled = torch.zeros(12).to(device)[::2], torch.empty(0, device=device)
    ops.positives.out(x.to(device), values=values, doubled=doubled)
    assert values.tolist() == x[x > 0].tolist()


def test_a_fake_has_an_unbacked_size_with_its_bound():
    shape_env = ShapeEnv()
    with FakeTensorMode(shape_env=shape_env):
        values, doubled = ops.positives(torch.empty(2, 3))
        assert ops.positives(torch.empty(0))[0].shape == (0,)
    assert shape_env.var_to_range[values.shape[0].node.expr].upper == 6
    assert shape_env.pending_fresh_unbacked_symbols[:2] == [each.shape[0].node.expr for each in (values, doubled)]


@on_all
def test_aten_says_what_the_steps_give_under_each_option(device):
    x = VALUES.to(device)
    assert ops.gram(x).shape == (2,)
    assert device == "meta" or ops.gram(x).tolist() == (VALUES @ VALUES.T).sum(1).tolist()
    torch_npu.npu.matmul.allow_hf32 = True
    try:
        assert ops.gram(x).shape == (2, 1)
    finally:
        torch_npu.npu.matmul.allow_hf32 = False


def test_the_extension_and_the_fake_read_the_same_options():
    def read():
        on_device = ops.switches(VALUES.npu())
        assert ops.switches(VALUES.to("meta")) == on_device
        return on_device

    assert read() == (False, False, True, False)
    try:
        torch_npu.npu.config.allow_internal_format = True
        torch_npu.npu.use_compatible_impl(True)
        torch_npu.npu.conv.allow_hf32 = False
        assert read() == (True, True, False, False)
    finally:
        torch_npu.npu.config.allow_internal_format = False
        torch_npu.npu.use_compatible_impl(False)
        torch_npu.npu.conv.allow_hf32 = True


@on_both
def test_a_generator_settles_the_numbers_and_the_gradient_repeats_them(device):
    x, generator = leaf(VALUES, device), torch.Generator(device)
    first, second = (ops.noisy(x, generator=generator.manual_seed(7)) for _ in range(2))
    third = ops.noisy(x, generator=generator)
    assert first[0].tolist() == second[0].tolist() != third[0].tolist()
    assert first[1:] == second[1:] != third[1:]
    third[0].sum().backward()
    torch.testing.assert_close(x.grad.cpu() * VALUES, third[0].detach().cpu())
    assert torch.Tag.nondeterministic_seeded in ops.noisy.default.tags
    assert torch.Tag.nondeterministic_seeded not in ops.noisy_again.default.tags


@on_both
def test_a_gradient_that_reads_a_real_number_has_no_second_derivative(device):
    x = leaf(VALUES[0], device)
    y, read = ops.by_first(x, torch.tensor(2.5).to(device))
    assert read == 2.5
    assert torch.autograd.grad(y.sum(), x, retain_graph=True)[0].tolist() == [2.5] * 3
    with pytest.raises(NotImplementedError, match="reads the number read"):
        torch.autograd.grad(y.sum(), x, create_graph=True)


@on_all
@pytest.mark.parametrize("number", [2, 2.5, True])
@pytest.mark.parametrize("dtype", [torch.int32, torch.float16, torch.float32])
def test_a_python_number_promotes_as_in_aten(dtype, number, device):
    for values in (VALUES.to(dtype), VALUES[0, 2].to(dtype)):
        x, expected = values.to(device), values * number
        out = torch.empty(0, dtype=expected.dtype, device=device)
        calls = (ops.times(x, number), ops.times.default(number, x), ops.times.default(x, other=number))
        for y in (*calls, ops.times.out(x, number, y=out)):
            assert (y.dtype, y.device.type) == (expected.dtype, device)
            assert device == "meta" or y.tolist() == expected.tolist()


@on_both
def test_a_number_takes_part_in_a_gradient(device):
    x = leaf(VALUES, device)
    ops.times(x, 2.5).sum().backward()
    assert x.grad.tolist() == [[2.5] * 3] * 2


def test_numbers_alone_give_a_cpu_tensor():
    y = ops.times(2, 1.5)
    assert (y.item(), y.dtype, y.device.type) == (3, torch.float32, "cpu")


def test_a_kernel_works_in_the_callers_workspace_if_that_is_large_enough():
    x, workspace = VALUES.npu(), torch.zeros(40, dtype=torch.uint8).npu()
    with pytest.raises(RuntimeError, match="needs a workspace of 32 bytes, but was given 31"):
        ops.roomy(x, workspace[:31])
    ops.roomy(x)
    assert workspace.tolist() == [0] * 40
    ops.roomy(x, workspace[4:])
    assert workspace.tolist() == [0] * 4 + [36] * 36


@on_both
def test_autocast_casts_what_the_domain_lets_it(device):
    x = leaf(VALUES, device)
    half, brain = x.detach().half(), x.detach().bfloat16()
    with torch.autocast(device, torch.bfloat16):
        y = ops.affine(x, half, x.detach())
        assert ops.total_in_float32(half, [brain]).dtype == torch.float32
        assert ops.total_promoted(half, [half]).dtype == torch.float16
        assert ops.total_promoted(half, [x]).dtype == torch.float32
        assert ops.total_in_float32(half.int(), [half.int()]).dtype == torch.int32
    assert (y.dtype, y.tolist()) == (torch.bfloat16, (VALUES * VALUES + VALUES).tolist())
    y.sum().backward()
    assert (x.grad.dtype, x.grad.tolist()) == (torch.float32, VALUES.tolist())
    with torch.autocast("npu" if device == "cpu" else "cpu", torch.bfloat16):
        assert ops.affine(x, x, x.detach()).dtype == torch.float32


def test_a_hand_written_backend_takes_the_new_types():
    xs = [VALUES.npu(), VALUES[0].npu()]
    expected = listed([VALUES + 1, VALUES[0] + 2.5])
    assert listed(ops._foreach_add.ScalarList(xs, [1, 2.5])) == expected
    for tensors in (xs, [VALUES.clone(), VALUES[0].clone()]):
        assert ops._foreach_add_.ScalarList(tensors, [1, 2.5]) is None
        assert listed(tensors) == expected
    assert ops.index.Tensor(VALUES.npu(), [None, torch.tensor([2, 0]).npu()]).tolist() == [[3, 1], [6, -4]]
    zeros = ops.zeros([2], dtype=torch.int32, layout=torch.strided, device="npu")
    assert (zeros.tolist(), zeros.dtype, zeros.device.type) == ([0, 0], torch.int32, "npu")


def test_an_op_with_no_result_launches():
    x = VALUES.npu()
    with session.record() as launches:
        assert ops.note(x, 7) is None
    assert [launch.args["tag"] for launch in launches] == [7]


def test_ops_share_an_external_function_and_the_simulator_has_the_others_model():
    x = torch.ones(2).npu()
    first = ops.ticket(x)[0].item()
    assert ops.ticket_too(x).tolist() == [first + 10 + 4] * 2


@on_both
def test_a_target_takes_the_size_of_what_the_steps_assign(device):
    values = torch.zeros(2).to(device)
    assert ops.selected.out(VALUES.to(device), values=values).tolist() == values.tolist() == [1, 3, 5, 6]


def test_a_check_has_its_own_error_code():
    with pytest.raises(RuntimeError, match=r"no mode is named once\n.* ERR01003 OPS invalid value"):
        ops.assorted(VALUES.npu(), "once")


def test_every_dtype_has_one_code_everywhere():
    dtypes = [getattr(torch, name) for name, facts in DTYPES.items() if facts.category != Category.QUANTIZED]
    on_cpu, on_npu, on_meta = (
        [ops.codes(torch.empty(2, dtype=dtype, device=device))[0] for dtype in dtypes]
        for device in ("cpu", "npu", "meta")
    )
    assert on_cpu == on_npu == on_meta
    assert len(set(on_cpu)) == len(dtypes)


@pytest.mark.parametrize("name", ["NC1HWC0", "FRACTAL_Z", "NZ", "NZ_C0_16", "NZ_C0_32", "NDC1HWC0", "FRACTAL_Z_3D"])
def test_steps_see_an_internal_format(name):
    code = FORMATS[name].code
    rank = 5 if name in ("NDC1HWC0", "FRACTAL_Z_3D") else 4
    torch_npu.npu.config.allow_internal_format = True
    try:
        x = torch_npu.empty_with_format([16] * rank, dtype=torch.float16, device="npu", acl_format=code)
    finally:
        torch_npu.npu.config.allow_internal_format = False
    assert ops.codes(x)[1] == int(torch_npu.get_npu_format(x)) == code
