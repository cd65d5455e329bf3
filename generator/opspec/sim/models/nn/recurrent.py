"""LSTM and GRU. A network's backward kernel runs its forward again, and does not read the saved gates."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.computing import Results, gradients
from opspec.sim.models.precision import wide

Tensors: TypeAlias = Sequence[Tensor]
# From the input's and the hidden state's share of the gates, and the state: the next state, and values to save.
Cell: TypeAlias = Callable[[Tensor, Tensor, Tensors], tuple[Tensors, Tensors]]


def lstm_cell(from_input: Tensor, from_hidden: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    i, f, g, o = (from_input + from_hidden).chunk(4, -1)
    i, f, g, o = i.sigmoid(), f.sigmoid(), g.tanh(), o.sigmoid()
    c = f * state[-1] + i * g
    return (o * c.tanh(), c), (i, g, f, o, c.tanh())


def lstm_cell_backward(
    grad_h: Tensor, grad_c: Tensor, previous_c: Tensor, c: Tensor, gates: Tensor
) -> tuple[Tensor, Tensor]:
    """The gradients of the gates before their activations, and of the previous cell state."""
    i, f, g, o = wide(gates).chunk(4, -1)
    tanh_c = wide(c).tanh()
    total = grad_h * o * (1 - tanh_c.square()) + grad_c
    parts = [total * g * i * (1 - i), total * previous_c * f * (1 - f), total * i * (1 - g.square())]
    return torch.cat([*parts, grad_h * tanh_c * o * (1 - o)], -1), total * f


def gru_cell(from_input: Tensor, from_hidden: Tensor, state: Tensors) -> tuple[Tensors, Tensors]:
    input_r, input_z, input_n = from_input.chunk(3, -1)
    hidden_r, hidden_z, hidden_n = from_hidden.chunk(3, -1)
    r, z = (input_r + hidden_r).sigmoid(), (input_z + hidden_z).sigmoid()
    n = (input_n + r * hidden_n).tanh()
    return ((1 - z) * n + z * state[0],), (r, z, n, hidden_n)


@dataclass(frozen=True)
class Run:
    """One layer in one direction. All but `final` have a row for each time step."""

    y: Tensor
    final: Tensors
    states: Tensors
    saved: Tensors


def scan(cell: Cell, x: Tensor, weights: Tensors, state: Tensors, live: Tensor | None, reverse: bool) -> Run:
    """`weights` are those of torch's layer. Where a sequence is not `live`, its state stays and its output is zero."""
    input_weight, hidden_weight, *biases = map(wide, weights)
    input_bias, hidden_bias = biases or (None, None)
    from_input = F.linear(wide(x), input_weight, input_bias).unbind()
    state = [wide(part) for part in state]
    rows: list[Tensors] = [()] * len(x)
    for time in reversed(range(len(x))) if reverse else range(len(x)):
        following, saved = cell(from_input[time], F.linear(state[0], hidden_weight, hidden_bias), state)
        if live is not None:
            following = [torch.where(live[time], new, old) for new, old in zip(following, state, strict=True)]
        state = following
        rows[time] = (*state, *saved)
    columns = [torch.stack(column) for column in zip(*rows, strict=True)]
    y = columns[0] if live is None else columns[0] * live
    return Run(y, state, columns[: len(state)], columns[len(state) :])


@dataclass(frozen=True)
class _Network:
    cell: Cell
    batch_sizes: Tensor | None  # with these, the input is padded and has its time and batch axes as one
    layers: int
    bidirectional: bool
    batch_first: bool

    def run(self, x: Tensor, state: Tensors, params: Tensors) -> tuple[list[Tensor], list[Run]]:
        """The output and the parts of the final state; and the run of each layer and direction."""
        live = None
        if self.batch_sizes is not None:
            x = torch.unflatten(x, 0, (len(self.batch_sizes), -1))
            live = (torch.arange(x.shape[1]) < self.batch_sizes[:, None]).unsqueeze(-1)
        elif self.batch_first:
            x = x.transpose(0, 1)
        directions = (False, True) if self.bidirectional else (False,)
        count = len(params) // (self.layers * len(directions))
        runs: list[Run] = []
        for _ in range(self.layers):
            for reverse in directions:
                index = len(runs)
                weights = params[index * count : (index + 1) * count]
                runs.append(scan(self.cell, x, weights, [part[index] for part in state], live, reverse))
            x = torch.cat([run.y for run in runs[-len(directions) :]], -1)
        final = [torch.stack(parts) for parts in zip(*(run.final for run in runs), strict=True)]
        return [x.transpose(0, 1) if self.batch_first else x, *final], runs

    def backward(self, x: Tensor, state: Tensors, params: Tensors, *upstream: Tensor | None) -> tuple[object, ...]:
        parts = len(state)
        grads = gradients(lambda x, *rest: self.run(x, rest[:parts], rest[parts:])[0], [x, *state, *params], *upstream)
        return *grads[: 1 + parts], list(grads[1 + parts :])


def _saved(values: Sequence[Tensors], outputs: Sequence[list[Tensor] | None]) -> list[list[Tensor] | None]:
    """A list for each kind of value, from the values of each run. Outside training, its output is an empty list."""
    kinds = zip(*values, strict=True)
    return [list(kind) if out else None for kind, out in zip(kinds, outputs, strict=True)]


@model("aclnnLSTM")
def lstm(
    x: Tensor,
    params: list[Tensor],
    state: list[Tensor] | None,
    batch_sizes: Tensor | None,
    has_bias: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    y_out: Tensor,
    h_out: Tensor,
    c_out: Tensor,
    *saved_outs: list[Tensor] | None,
) -> tuple[object, ...]:
    if train and dropout > 0 and layers > 1:
        raise Unmodelled("dropout between layers")
    network = _Network(lstm_cell, batch_sizes, layers, bidirectional, batch_first)
    results, runs = network.run(x, state or [torch.zeros_like(h_out), torch.zeros_like(c_out)], params)
    return *results, *_saved([(*run.saved[:4], *run.states, run.saved[4]) for run in runs], saved_outs)


@model("aclnnLstmBackward")
def lstm_backward(
    x: Tensor,
    state: list[Tensor],
    params: list[Tensor],
    grad_y: Tensor | None,
    grad_h: Tensor | None,
    grad_c: Tensor | None,
    i: list[Tensor],
    g: list[Tensor],
    f: list[Tensor],
    o: list[Tensor],
    h: list[Tensor],
    c: list[Tensor],
    tanh_c: list[Tensor],
    batch_sizes: Tensor | None,
    has_bias: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    mask: list[bool] | None,
    *outputs: Tensor | list[Tensor],
) -> tuple[object, ...]:
    network = _Network(lstm_cell, batch_sizes, layers, bidirectional, batch_first)
    return network.backward(x, state, params, grad_y, grad_h, grad_c)


@model("aclnnGRU", differs="It ignores `dropout`.")
def gru(
    x: Tensor,
    params: list[Tensor],
    h: Tensor | None,
    batch_sizes: Tensor | None,
    has_bias: bool,
    layers: int,
    dropout: float,
    train: bool,
    bidirectional: bool,
    batch_first: bool,
    y_out: Tensor,
    h_out: Tensor,
    *saved_outs: list[Tensor] | None,
) -> tuple[object, ...]:
    if batch_sizes is not None:
        raise Unmodelled("packed sequences, which CANN does not take either")
    network = _Network(gru_cell, None, layers, bidirectional, batch_first)
    results, runs = network.run(x, [torch.zeros_like(h_out) if h is None else h], params)
    return *results, *_saved([(*run.saved, *run.states) for run in runs], saved_outs)


@model("aclnnGRUBackward")
def gru_backward(
    x: Tensor,
    params: list[Tensor],
    initial_h: Tensor,
    grad_y: Tensor,
    grad_h: Tensor,
    r: list[Tensor],
    z: list[Tensor],
    n: list[Tensor],
    hidden_n: list[Tensor],
    h: list[Tensor],
    batch_sizes: Tensor | None,
    has_bias: bool,
    layers: int,
    bidirectional: bool,
    batch_first: bool,
    *outputs: Tensor | list[Tensor],
) -> tuple[object, ...]:
    network = _Network(gru_cell, batch_sizes, layers, bidirectional, batch_first)
    return network.backward(x, [initial_h], params, grad_y, grad_h)


@model("aclnnThnnFusedLstmCell")
def fused_lstm_cell(
    from_input: Tensor,
    from_hidden: Tensor,
    c: Tensor,
    input_bias: Tensor | None,
    hidden_bias: Tensor | None,
    *outputs: Tensor,
) -> Results:
    from_input = wide(from_input)
    if input_bias is not None and hidden_bias is not None:
        from_input = from_input + input_bias + hidden_bias
    state, (i, g, f, o, _) = lstm_cell(from_input, from_hidden, [c])
    return *state, torch.cat([i, f, g, o], -1)


@model("aclnnThnnFusedLstmCellBackward")
def fused_lstm_cell_backward(
    grad_h: Tensor | None,
    grad_c: Tensor | None,
    previous_c: Tensor,
    c: Tensor,
    gates: Tensor,
    has_bias: bool,
    *outputs: Tensor,
) -> Results:
    grad_h, grad_c = (torch.zeros_like(c) if grad is None else grad for grad in (grad_h, grad_c))
    grad_gates, grad_previous_c = lstm_cell_backward(grad_h, grad_c, previous_c, c, gates)
    return grad_gates, grad_previous_c, grad_gates.sum(0) if has_bias else None
