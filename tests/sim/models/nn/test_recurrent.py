import copy

import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from tests.sim.models.harness import case, randn, table

LSTM = "aclnnLSTM aclnnLstmBackward"
GRU = "aclnnGRU aclnnGRUBackward"


def layer(kernels, module, x, state, lengths=None, **device):
    """The module's outputs, and the gradients of its input, state and parameters."""
    names = [name for name, _ in module.named_parameters()]

    def function(x, state, params):
        if lengths:
            # torch_npu's packed data keeps its padding, which the gradient of packing does not expect.
            x = pack_padded_sequence(x.detach(), torch.tensor(lengths))
        result = torch.func.functional_call(copy.deepcopy(module), dict(zip(names, params, strict=True)), (x, state))
        return (pad_packed_sequence(result[0])[0], result[1]) if lengths else result

    params = [randn(*param.shape) / 2 for param in module.parameters()]
    return case(kernels, function, x, state, params, grad=True, rtol=1e-4, atol=1e-4, **device)


def both(*shape):
    return randn(*shape), randn(*shape)


def fused_cell(from_input, from_hidden, c, *biases):
    return torch.ops.aten._thnn_fused_lstm_cell(from_input, from_hidden, c, *biases)[:2]


def cell(from_input, from_hidden, c, *biases):
    i, f, g, o = sum(biases, from_input + from_hidden).chunk(4, 1)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


test_like_the_cpu = table(
    layer(LSTM, nn.LSTM(3, 4), randn(5, 2, 3), both(1, 2, 4)),
    layer(LSTM, nn.LSTM(3, 4, bias=False, bidirectional=True, batch_first=True), randn(2, 5, 3), both(2, 2, 4)),
    layer(LSTM, nn.LSTM(3, 4, 2, bias=False), randn(5, 2, 3), both(2, 2, 4)),
    layer(LSTM, nn.LSTM(3, 4, bias=False, bidirectional=True), randn(5, 3, 3), both(2, 3, 4), lengths=[5, 3, 2]),
    layer(GRU, nn.GRU(3, 4, 2, bidirectional=True), randn(5, 2, 3), randn(4, 2, 4)),
    layer(GRU, nn.GRU(3, 4, bias=False, batch_first=True), randn(2, 5, 3), randn(1, 2, 4)),
    case(
        "aclnnThnnFusedLstmCell aclnnThnnFusedLstmCellBackward",
        fused_cell,
        *both(2, 12),
        randn(2, 3),
        *both(12),
        oracle=cell,
        grad=True,
    ),
)
