import torch
from torch.library import Library, impl

m = Library("npu", "IMPL", "Meta")


def like(x):
    return torch.empty_like(x)


def tiled_shape(x, times):
    return [size * count for size, count in zip(x.shape, times, strict=True)]


# Serves both overloads.
@impl(m, "npu_scale")
@impl(m, "npu_scale.twice")
def npu_scale_meta(x, bias=None, factor=2.0):
    return like(x)


if hasattr(torch, "SymInt"):

    @impl(m, "npu_tile")
    def tile_meta(x, times):
        return x.new_empty(tiled_shape(x, times))
