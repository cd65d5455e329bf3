"""Compiles the example's block, and holds it to eager's results at two batch sizes: DEVICE BACKEND."""

import sys

import torch
from train_block import LENGTH, WIDTH, Block


def results(model, x, upstream):
    y = model(x)
    return [tensor.cpu() for tensor in (y, *torch.autograd.grad(y, [x, *model.parameters()], upstream))]


device, backend = sys.argv[1:]
torch.manual_seed(0)
block = Block().to(device)
compiled = torch.compile(block, backend=backend, fullgraph=True, dynamic=True)
# Dynamo ties together sizes that start out equal, so no other axis has the first batch's size.
for batch, stance in ((5, "default"), (7, "fail_on_recompile")):
    x, upstream = (torch.randn(batch, LENGTH, WIDTH).to(device) for _ in range(2))
    eager = results(block, x.requires_grad_(), upstream)
    assert all(tensor.abs().max() > 0 for tensor in eager)
    with torch.compiler.set_stance(stance):
        torch.testing.assert_close(results(compiled, x, upstream), eager, rtol=1e-4, atol=1e-4)
    print(f"batch {batch} matches")
