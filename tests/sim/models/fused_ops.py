"""What the tests of torch_npu's own ops share: a way to call them, comparisons, and mathematics in float64."""

import math

import torch

from tests.sim.models.harness import randint, to_cpu, to_npu, torch_npu

NZ = 29


def call(op, *args, **kwargs):
    """Runs an op on copies of the arguments, or on those that are on the device already."""
    return to_cpu(getattr(torch.ops.npu, op)(*to_npu(args), **to_npu(kwargs)))


def updated(op, *args, **kwargs):
    """The positional arguments after the call."""
    args = to_npu(args)
    getattr(torch.ops.npu, op)(*args, **to_npu(kwargs))
    return to_cpu(args)


def nz(weight):
    torch_npu.npu.config.allow_internal_format = True
    return torch_npu.npu_format_cast(weight.npu(), NZ)


def close(actual, expected, tolerance=None):
    """To within the rounding of the result's dtype, measured against the largest value."""
    if isinstance(expected, tuple | list):
        for each, wanted in zip(actual, expected, strict=True):
            close(each, wanted, tolerance)
        return
    tolerance = tolerance or {torch.float16: 2e-3, torch.bfloat16: 1.5e-2}.get(actual.dtype, 1e-5)
    expected = expected.detach().double()
    largest = float(expected.nan_to_num(0, 0, 0).abs().max())
    assert largest > 0, "the oracle gives nothing to compare"
    torch.testing.assert_close(actual.double(), expected, rtol=0, atol=tolerance * largest)


def equal(actual, expected):
    torch.testing.assert_close(actual, torch.as_tensor(expected), rtol=0, atol=0, check_dtype=False)


def rounds(actual, exact, high=127, slack=0.01):
    """Each integer is the nearest to its exact value, or the end of the range."""
    assert exact.abs().max() > 2, "the values are too small to tell"
    torch.testing.assert_close(actual.double(), exact.double().clamp(-high - 1, high), rtol=0, atol=0.5 + slack)


def quantises(results, exact, high=127, slack=0.01):
    """Symmetric dynamic quantisation of each row."""
    scale = exact.double().abs().amax(-1, keepdim=True) / high
    close(results[1].reshape(scale.shape), scale, 1e-5 + slack / 100)
    rounds(results[0] if high == 127 else unpack_int4(results[0]), exact / scale, high, slack)


def int8(*shape, high=8):
    return randint(-high, high, *shape, dtype=torch.int8)


def pack_int4(values):
    nibbles = values.long() % 16
    return (nibbles[..., ::2] + 16 * nibbles[..., 1::2]).to(torch.uint8).contiguous().view(torch.int32)


def unpack_int4(packed):
    signed = packed.contiguous().view(torch.int8).long()
    return torch.stack([(signed + 8) % 16 - 8, signed // 16], -1).flatten(-2)


def packed_scale(scale):
    return scale.view(torch.int32).long()


def float4(codes):
    """E2M1, two to a byte."""
    codes = torch.stack([codes.view(torch.uint8) % 16, codes.view(torch.uint8) // 16], -1).flatten(-2).double()
    exponent, mantissa = codes % 8 // 2, codes % 2
    return (1 - codes // 8 * 2) * torch.where(exponent == 0, mantissa / 2, (1 + mantissa / 2) * 2 ** (exponent - 1))


def mx_factors(codes, size):
    """The factor of each element along the last axis, from [..., pairs, 2]."""
    return (2 ** (codes.view(torch.uint8).flatten(-2).double() - 127)).repeat_interleave(32, -1)[..., :size]


def mx_quantises(results, exact, *, ceiling=False):
    """To float8_e4m3fn, along the last axis, which is a multiple of 32."""
    peaks = exact.double().abs().unflatten(-1, (-1, 32)).amax(-1)
    exponents = (peaks / 448).log2().ceil() if ceiling else peaks.log2().floor() - 8
    factors = (2**exponents).repeat_interleave(32, -1)
    equal(mx_factors(results[1], exact.shape[-1]), factors)
    torch.testing.assert_close(results[0].double(), (exact / factors).clamp(-448, 448), rtol=0.07, atol=2**-9)


def gradients(function, grad, *inputs):
    inputs = [each.double().requires_grad_() for each in inputs]
    return torch.autograd.grad(function(*inputs), inputs, grad.double())


def rms(x, gamma, epsilon=1e-6):
    return torch.nn.functional.rms_norm(x.double(), gamma.shape, gamma.double(), epsilon)


def swiglu(x):
    gate, linear = x.double().chunk(2, -1)
    return gate * gate.sigmoid() * linear


def turned(x, cos, sin):
    """Rotary embedding, on the two halves of the last axis."""
    first, second = x.double().chunk(2, -1)
    return x.double() * cos + torch.cat([-second, first], -1) * sin


def evens_first(x):
    return x.unflatten(-1, (-1, 2)).mT.flatten(-2)


def scores_of(query, key, scale, seen=None, bias=0):
    """Tensors are [..., heads, tokens, size]."""
    key = key.double().repeat_interleave(query.shape[-3] // key.shape[-3], -3)
    scores = query.double() @ key.mT * scale + bias
    return scores if seen is None else scores.masked_fill(~seen, -math.inf)


def attention(query, key, value, scale, seen=None, bias=0, sink=None, dropout=1):
    scores = scores_of(query, key, scale, seen, bias)
    if sink is not None:
        scores = torch.cat([scores, sink.double()[:, None, None].expand(*scores.shape[:-1], 1)], -1)
    weights = scores.softmax(-1)[..., : key.shape[-2]].nan_to_num(0) * dropout
    return weights @ value.double().repeat_interleave(query.shape[-3] // value.shape[-3], -3)


def band(queries, keys, before=1 << 20, after=0, *, from_end=True):
    shift = keys - queries if from_end else 0
    return torch.ones(queries, keys, dtype=torch.bool).tril(shift + after).triu(shift - before)


def triangle():
    return torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def paged(sequences, size):
    """A cache of [pages, size, ...] and its block table, for [batch, tokens, ...] with the pages in reverse order."""
    pages = sequences.unflatten(1, (-1, size))
    count = len(pages) * pages.shape[1]
    return pages.flatten(0, 1).flip(0), torch.arange(count - 1, -1, -1, dtype=torch.int32).view(len(pages), -1)
