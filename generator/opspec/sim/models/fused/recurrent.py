"""Linear attention's gated delta rule, and the causal convolutions that go with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

import torch
import torch.nn.functional as F
from torch import Tensor

from opspec.sim.modelling import Unmodelled, model
from opspec.sim.models.groups import slices_to
from opspec.sim.models.versions import versions


@versions(
    {
        "aclnnRecurrentGatedDeltaRule": "query key value beta states lengths slots decay key_decay accepted scale out",
        "aclnnChunkGatedDeltaRule": "query key value beta states lengths scale decay out final_states",
    }
)
def gated_delta_rule(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    scale: float,
    out: Tensor,
    beta: Tensor | None = None,
    states: Tensor | None = None,
    lengths: Tensor | None = None,
    slots: Tensor | None = None,
    decay: Tensor | None = None,
    key_decay: Tensor | None = None,
    accepted: Tensor | None = None,
    final_states: Tensor | None = None,
) -> None:
    """The recurrent kernel stores the state after every token, and resumes from that of the last accepted one."""
    if beta is None or states is None or lengths is None or (slots is None and final_states is None):
        raise Unmodelled("a call without beta, the states, their indices or the lengths")
    query, key = (x.float().repeat_interleave(value.shape[1] // x.shape[1], 1)[..., None] for x in (query, key))
    for sequence, run in enumerate(slices_to(accumulate(lengths.tolist()))):
        resumed = run.start + (0 if accepted is None else int(accepted[sequence]) - 1)
        state = states[sequence if slots is None else int(slots[resumed])].to(torch.float32, copy=True)
        for token in range(run.start, run.stop):
            if decay is not None:
                state *= decay[token, :, None, None].exp()
            if key_decay is not None:
                state *= key_decay[token, :, None].exp()
            state.baddbmm_((value[token, ..., None] - state @ key[token]) * beta[token, :, None, None], key[token].mT)
            out[token] = (state @ query[token])[..., 0] * scale
            if slots is not None:
                states[slots[token]] = state
        if final_states is not None:
            final_states[sequence] = state


def _convolved(padded: Tensor, weight: Tensor) -> Tensor:
    """Along the first axis, with a filter for each channel of the last."""
    count = len(padded) - len(weight) + 1
    return torch.stack([padded[step : step + count].float() * taps for step, taps in enumerate(weight)]).sum(0)


def _after_zeros(x: Tensor, weight: Tensor) -> Tensor:
    return F.pad(x, (0, 0, 0, 0, len(weight) - 1, 0))


def _masked(x: Tensor, mask: Tensor | None) -> Tensor:
    return x if mask is None else x.where(mask.T[..., None], 0)


@model("aclnnMaskedCausalConv1d")
def masked_causal_conv(x: Tensor, weight: Tensor, mask: Tensor | None, out: Tensor) -> Tensor:
    return _masked(_convolved(_after_zeros(x, weight), weight), mask)


@model("aclnnMaskedCausalConv1dBackward")
def masked_causal_conv_grad(
    grad: Tensor, x: Tensor, weight: Tensor, mask: Tensor | None, dx: Tensor, dweight: Tensor
) -> tuple[Tensor, Tensor]:
    grad, padded = _masked(grad, mask).float(), _after_zeros(x, weight)
    taps = [(grad * padded[step : step + len(x)]).sum((0, 1)) for step in range(len(weight))]
    return _convolved(_after_zeros(grad.flip(0), weight), weight).flip(0), torch.stack(taps)


@dataclass(frozen=True)
class CachedConv:
    """With prefix caching, a sequence has a state for each block of its tokens."""

    x: Tensor
    weight: Tensor
    states: Tensor
    skipped_slot: int
    residual: int
    block: int
    zeroes_start: int
    starts: Tensor | None = None
    slots: Tensor | None = None
    accepted: Tensor | None = None
    computed: Tensor | None = None
    first_block: Tensor | None = None
    last_block: Tensor | None = None
    resumed_block: Tensor | None = None
    y: Tensor | None = None

    def slot(self, sequence: int, blocks: Tensor | None) -> int:
        if self.slots is None:
            return sequence
        return int(
            self.slots[sequence] if blocks is None or self.slots.ndim == 1 else self.slots[sequence, blocks[sequence]]
        )

    def advance(self, sequence: int, x: Tensor) -> Tensor:
        """Convolves a sequence's new tokens after its history, and stores the newest as its state."""
        reach, room = len(self.weight) - 1, self.states.shape[1]
        done = None if self.computed is None else int(self.computed[sequence])
        history = self.states[self.slot(sequence, self.resumed_block)]
        if done == 0:
            history = torch.zeros_like(history[:reach])
        elif self.accepted is not None:
            history = history[: int(self.accepted[sequence]) - 1 + reach]
        known = torch.cat([history, x])
        padded = known[len(history) - reach :]
        self.states[self.slot(sequence, self.last_block), -min(room, len(known)) :] = known[-room:]
        if self.slots is not None and self.first_block is not None and self.last_block is not None and done is not None:
            blocks = range(int(self.first_block[sequence]), int(self.last_block[sequence]))
            boundary = len(x) - 1 - (done + len(x) - 1) % self.block
            for back, block in enumerate(reversed(blocks)):
                start = boundary - back * self.block
                self.states[self.slots[sequence, block], room - reach :] = padded[start : start + reach]
        y = _convolved(padded, self.weight)
        if self.zeroes_start and done is not None:
            y[: max(reach - done, 0)] = 0
        return y + x if self.residual else y


# torch_npu's page says that the bias, the activation and the two modes that are passed over here have no effect.
_CONV = (
    "x weight states starts slots _state_mode _bias accepted computed first_block last_block resumed_block _activation"
    " skipped_slot _run_mode _longest residual block zeroes_start"
)


@versions({"aclnnFusedCausalConv1d": f"{_CONV} y", "aclnnInplaceFusedCausalConv1d": _CONV}, record=CachedConv)
def cached_causal_conv(call: CachedConv) -> None:
    if call.x.ndim == 2 and call.starts is None:
        raise ValueError("packed sequences need their starts")
    places: Sequence[int | slice] = (
        list(range(len(call.x))) if call.x.ndim == 3 or call.starts is None else slices_to(call.starts[1:].tolist())
    )
    out = call.x if call.y is None else call.y
    for sequence, place in enumerate(places):
        if len(call.x[place]) and call.slot(sequence, call.resumed_block) != call.skipped_slot:
            out[place] = call.advance(sequence, call.x[place])
