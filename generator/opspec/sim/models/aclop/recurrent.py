"""One layer of an LSTM or a GRU, with time first. Weights are the transposes of torch's."""

from collections.abc import Callable

import torch
from torch import Tensor

from opspec.sim.modelling import Outs, Unmodelled, model
from opspec.sim.models.computing import gradients
from opspec.sim.models.nn.recurrent import Cell, Run, Tensors, gru_cell, lstm_cell, lstm_cell_backward, scan


def _layer(kernel: str, compute: Callable[..., Tensors], cell_type_as: type = str) -> None:
    """These kernels share their attributes. `compute` takes whether time runs backwards, and then the inputs."""

    @model(kernel)
    def launch(
        inputs: list[Tensor],
        outputs: Outs,
        *,
        direction: str,
        gate_order: str,
        time_major: bool,
        keep_prob: float,
        cell_clip: float,
        num_proj: int,
        activation: str = "tanh",
        recurrent_activation: str = "sigmoid",
        use_peephole: bool = False,
        forget_bias: float = 0.0,
        reset_after: bool = True,
        stateful: bool = False,
        cell_type: str = "",
        cell_depth: int = 1,
        bias_type: str = "",
        merge_mode: str = "",
        is_training: bool = True,
    ) -> list[Tensor]:
        unusual = {
            f"the gate order {gate_order}": gate_order not in ("ifjo", "ifco", "rzh"),
            "the batch axis first": not time_major,
            "dropout": 0 <= keep_prob < 1,
            "clipping": cell_clip > 0,
            "projections": num_proj > 0,
            "other activations": (activation, recurrent_activation) != ("tanh", "sigmoid"),
            "peepholes": use_peephole,
            "a forget bias": forget_bias != 0,
            "a reset before the product": not reset_after,
            "a state kept between launches": stateful,
            "several layers": cell_depth > 1,
        }
        for mode, asked in unusual.items():
            if asked:
                raise Unmodelled(mode)
        return list(compute(direction == "REDIRECTIONAL", *inputs))

    launch.__annotations__["cell_type"] = cell_type_as


def _run(
    cell: Cell, reverse: bool, x: Tensor, weights: Tensors, biases: Tensors, state: Tensors, lengths: Tensor | None
) -> Run:
    """`lengths` is a length for each sequence, a mask of the output's shape, or a placeholder with no axes."""
    live = None
    if lengths is not None and lengths.ndim == 1:
        live = (torch.arange(len(x))[:, None] < lengths).unsqueeze(-1)
    elif lengths is not None and lengths.ndim > 1:
        live = lengths.bool()
    rows = [part.reshape(x.shape[1], -1) for part in state]
    return scan(cell, x, [*(weight.T for weight in weights), *biases], rows, live, reverse)


def _lstm(
    reverse: bool,
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    bias: Tensor | None,
    lengths: Tensor | None,
    *state: Tensor,
) -> Tensors:
    biases = [] if bias is None else [bias, torch.zeros_like(bias)]
    run = _run(lstm_cell, reverse, x, [input_weight, hidden_weight], biases, state, lengths)
    return run.y, *run.states, *run.saved


def _joined_lstm(
    reverse: bool, x: Tensor, weight: Tensor, bias: Tensor, lengths: Tensor | None, *state: Tensor
) -> Tensors:
    """The input's rows of `weight` come before the hidden state's."""
    return _lstm(reverse, x, weight[: x.shape[-1]], weight[x.shape[-1] :], bias, lengths, *state)


def _joined_lstm_backward(reverse: bool, x: Tensor, weight: Tensor, bias: Tensor, y: Tensor, *rest: Tensor) -> Tensors:
    """It runs the forward again, and does not read the saved gates."""
    h, c, _, _, grad_y, grad_h, grad_c, _, _, _, _, _, lengths, *_ = rest
    last = 0 if reverse else -1

    def forward(weight: Tensor, bias: Tensor, x: Tensor, *state: Tensor) -> Tensors:
        y, hs, cs, *_ = _joined_lstm(reverse, x, weight, bias, lengths, *state)
        return y, hs[last], cs[last]

    return gradients(forward, [weight, bias, x, h, c], grad_y, grad_h, grad_c)


def _lstm_step_backward(
    reverse: bool, x: Tensor, input_weight: Tensor, hidden_weight: Tensor, *rest: Tensor
) -> Tensors:
    """torch_npu launches it for a single step."""
    _, h, c, _, next_c, grad_y, grad_h, grad_c, i, g, f, o, *_ = rest
    if len(grad_y) > 1:
        raise Unmodelled("more than one time step")
    gates = torch.cat([i, f, g, o], -1)[0]
    grad_gates, grad_previous_c = lstm_cell_backward(
        grad_y[0].float() + grad_h, grad_c, c, next_c.reshape(c.shape), gates
    )
    of_weights = [side.to(grad_gates.dtype).T @ grad_gates for side in (x, h)]
    of_sides = [grad_gates @ weight.to(grad_gates.dtype).T for weight in (input_weight, hidden_weight)]
    return *of_weights, grad_gates.sum(0), *of_sides, grad_previous_c


def _gru(
    reverse: bool,
    x: Tensor,
    input_weight: Tensor,
    hidden_weight: Tensor,
    input_bias: Tensor,
    hidden_bias: Tensor,
    lengths: Tensor | None,
    h: Tensor,
) -> Tensors:
    run = _run(gru_cell, reverse, x, [input_weight, hidden_weight], [input_bias, hidden_bias], [h], lengths)
    r, z, n, hidden_n = run.saved
    return run.y, *run.states, z, r, n, hidden_n


def _gru_backward(reverse: bool, x: Tensor, input_weight: Tensor, hidden_weight: Tensor, *rest: Tensor) -> Tensors:
    if reverse:
        raise Unmodelled("time that runs backwards")
    x, input_weight, hidden_weight = x.float(), input_weight.float(), hidden_weight.float()
    _, h, hs, grad_y, grad_h, z, r, n, hidden_n = (each.float() for each in rest[:9])
    previous = torch.cat([h.reshape(hs[:1].shape), hs[:-1]])
    carried = grad_h.reshape(hs[0].shape)
    of_input, of_hidden = (x.new_empty(*x.shape[:2], hidden_weight.shape[1]) for _ in range(2))
    for time in reversed(range(len(x))):
        total = carried + grad_y[time]
        grad_n = total * (1 - z[time]) * (1 - n[time].square())
        grad_z = total * (previous[time] - n[time]) * z[time] * (1 - z[time])
        grad_r = grad_n * hidden_n[time] * r[time] * (1 - r[time])
        of_input[time] = torch.cat([grad_r, grad_z, grad_n], -1)
        of_hidden[time] = torch.cat([grad_r, grad_z, grad_n * r[time]], -1)
        carried = total * z[time] + of_hidden[time] @ hidden_weight.T
    return (
        torch.einsum("tbi,tbg->ig", x, of_input),
        torch.einsum("tbh,tbg->hg", previous, of_hidden),
        of_input.sum((0, 1)),
        of_hidden.sum((0, 1)),
        of_input @ input_weight.T,
        carried,
    )


_layer("DynamicRNN", _joined_lstm)
# torch_npu gives this kernel's cell type as a C string, which C++ turns into `true`.
_layer("DynamicRNNGrad", _joined_lstm_backward, cell_type_as=bool)
_layer("DynamicRNNV2", _lstm)
_layer("DynamicRNNV2Grad", _lstm_step_backward)
_layer("DynamicGRUV2", _gru)
_layer("DynamicGRUV2Grad", _gru_backward)
