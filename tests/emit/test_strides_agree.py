"""What a contract says of a tensor's layout, and of its views', is what torch says."""

import random

import torch

from opspec.runtime.contracts import strides
from opspec.runtime.contracts.tensor import Tensor

FORMATS = {name: getattr(torch, name) for name in ("contiguous_format", "channels_last", "channels_last_3d")}


def random_view(rng, shape):
    """A method and its arguments, which torch's tensors and descriptors both take."""
    rank = len(shape)
    choices = [("unsqueeze", rng.randint(0, rank))] if rank < 5 else []
    choices += [("permute", tuple(rng.sample(range(rank), rank))), ("contiguous",)]
    choices.append(("expand", tuple(rng.randint(1, 3) if size == 1 else size for size in shape)))
    if rank:
        axis = rng.randrange(rank)
        start = rng.randint(0, shape[axis])
        choices += [("narrow", axis, start, rng.randint(0, shape[axis] - start)), ("squeeze", axis)]
        choices.append(("transpose", axis, rng.randrange(rank)))
        if 0 not in shape:
            choices.append(("reshape", (*shape[:axis], -1)))
    return rng.choice(choices)


def placing(shape, steps):
    """The strides that decide where an element lies."""
    return [] if 0 in shape else [step for size, step in zip(shape, steps, strict=True) if size != 1]


def test_views_have_torchs_strides():
    rng = random.Random(2027)
    for _ in range(600):
        shape = tuple(rng.choice([1, 2, 3, 4]) for _ in range(rng.randint(0, 5)))
        real, described, history = torch.empty(shape), Tensor(shape, "float32"), [shape]
        for _ in range(4):
            method, *args = view = random_view(rng, tuple(real.shape))
            history.append(view)
            real, described = getattr(real, method)(*args), getattr(described, method)(*args)
            assert described.shape == real.shape, history
            assert placing(real.shape, described.strides) == placing(real.shape, real.stride()), history
            assert real.numel() == 0 or described.storage_offset == real.storage_offset(), history


def test_what_follows_from_any_strides_is_as_in_torch():
    rng = random.Random(2027)
    dense = 0
    for _ in range(3000):
        shape = tuple(rng.choice([0, 1, 1, 2, 2, 2, 3, 3, 3]) for _ in range(rng.randint(0, 5)))
        steps = tuple(rng.choice([0, 1, 2, 3, 4, 6, 12]) for _ in shape)
        if rng.random() < 0.6:
            steps = torch.empty_permuted(shape, rng.sample(range(len(shape)), len(shape))).stride()
        real = torch.empty_strided(shape, steps)
        for name, memory_format in FORMATS.items():
            assert strides.is_contiguous(shape, steps, name) == real.is_contiguous(memory_format=memory_format)
            if name == "contiguous_format" or len(shape) == {"channels_last": 4, "channels_last_3d": 5}[name]:
                assert strides.strides_for(shape, name) == torch.empty(shape, memory_format=memory_format).stride()
        assert strides.is_dense(shape, steps) == torch.ops.aten.is_non_overlapping_and_dense(real), (shape, steps)
        assert strides.dense_strides(shape, steps) == torch.empty_like(real).stride(), (shape, steps)
        suggested = [name for name in list(FORMATS)[1:] if torch.ops.aten.is_strides_like_format(real, FORMATS[name])]
        assert [strides.suggested_format(shape, steps)] == (suggested or ["contiguous_format"]), (shape, steps)
        dense += strides.is_dense(shape, steps)
    assert 1000 < dense < 2900
