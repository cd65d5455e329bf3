"""Where each sequence's tokens lie: in a padded batch, packed end to end, or in the pages of a cache."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from opspec.sim.modelling import Unmodelled
from opspec.sim.models.groups import slices_to


def heads_first(tensor: Tensor, layout: str, heads: int = -1) -> Tensor:
    """A view as [batch, heads, tokens, size]. Packed sequences count as a batch of one."""
    if layout in ("BSH", "SBH"):
        tensor, layout = torch.unflatten(tensor, -1, (heads, -1)), layout.replace("H", "ND")
    elif is_packed(layout) or layout == "NSD":
        tensor, layout = tensor[None], "B" + layout.replace("T", "S")
    if sorted(layout) != sorted("BNSD"):
        raise Unmodelled(f"the layout {layout}")
    return tensor.permute([layout.index(axis) for axis in "BNSD"])


def is_packed(layout: str) -> bool:
    return layout in ("TND", "NTD")


@dataclass(frozen=True)
class Span:
    """One sequence's place in a tensor that `heads_first` has arranged."""

    batch: int
    tokens: slice

    def __len__(self) -> int:
        return int(self.tokens.stop - self.tokens.start)

    def of(self, tensor: Tensor) -> Tensor:
        return tensor[self.batch, :, self.tokens]


def spans(tensor: Tensor, layout: str, lengths: Tensor | Sequence[int] | None) -> list[Span]:
    """The sequences in an arranged tensor. For a packed one, `lengths` are running totals."""
    batch, _, total, _ = tensor.shape
    if not is_packed(layout):
        found = [Span(index, slice(0, length)) for index, length in enumerate(each_length(lengths, batch, total))]
    elif lengths is None:
        raise ValueError(f"the layout {layout} needs the sequences' lengths")
    else:
        found = [Span(0, tokens) for tokens in slices_to(torch.as_tensor(lengths).tolist())]
    if any(span.tokens.stop > total for span in found):
        raise ValueError(f"a sequence runs past the tensor's {total} tokens")
    return found


def each_length(lengths: Tensor | Sequence[int] | None, batch: int, default: int) -> list[int]:
    """One length may stand for the whole batch."""
    listed: list[int] = [default] if lengths is None else torch.as_tensor(lengths).flatten().tolist()
    if 1 < len(listed) < batch:
        raise ValueError(f"{len(listed)} lengths are too few for a batch of {batch}")
    return listed * batch if len(listed) == 1 else listed[:batch]


def from_pages(pages: Tensor, table: Tensor, length: int) -> Tensor:
    """One sequence's [heads, tokens, ...], from [pages, heads, tokens, ...] and its row of the block table."""
    count = -(-length // pages.shape[2])
    if count > len(table):
        raise ValueError(f"{length} tokens need {count} pages, but the block table has {len(table)}")
    return pages.index_select(0, table[:count].long()).transpose(0, 1).flatten(1, 2)[:, :length]


def sequences(
    tensor: Tensor, layout: str, lengths: Tensor | Sequence[int] | None, table: Tensor | None = None, heads: int = -1
) -> list[Tensor]:
    """Each sequence as [heads, tokens, size]. Unless they come from pages, they are views."""
    arranged = heads_first(tensor, layout.removeprefix("PA_"), heads)
    if table is None:
        return [span.of(arranged) for span in spans(arranged, layout, lengths)]
    sizes = each_length(lengths, len(table), table.shape[1] * arranged.shape[2])
    return [from_pages(arranged, row, size) for row, size in zip(table, sizes, strict=True)]
