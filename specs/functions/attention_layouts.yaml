# yaml-language-server: $schema=../../generated/opspec.schema.json
# A layout names a tensor's axes: B for the batch, S for a sequence's tokens, N for the heads and D for one head's size.
# H is N and D in one axis. T holds the tokens of all sequences, packed end to end.
functions: |
  # The sparse modes. npu_fusion_attention describes them.
  DEFAULT_MASK = 0
  ANY_MASK = 1
  LEFT_UP_CAUSAL = 2
  RIGHT_DOWN_CAUSAL = 3
  BAND = 4
  PREFIX = 5
  COMPRESSED_PREFIX = 6
  CAUSAL_THEN_BAND = 7
  BAND_THEN_CAUSAL = 8

  def token_axis(layout: str) -> int:
      return layout.find("T" if "T" in layout else "S")

  def batch_size(x: Tensor, layout: str) -> int:
      """Packed sequences count as a batch of one."""
      return x.shape[layout.find("B")] if "B" in layout else 1

  def token_count(x: Tensor, layout: str) -> int:
      return x.shape[token_axis(layout)]

  def head_size(x: Tensor, layout: str, heads: int) -> int:
      return x.shape[-1] // max(heads, 1) if "H" in layout else x.shape[-1]

  def head_count(x: Tensor, layout: str, size: int) -> int:
      return x.shape[-1] // max(size, 1) if "H" in layout else x.shape[layout.find("N")]

  def attention_shape(layout: str, batch: int, heads: int, tokens: int, size: int) -> list[int]:
      """The shape of a query, a key, a value or a result."""
      shape = [size] * len(layout)
      shape[token_axis(layout)] = tokens
      if "B" in layout:
          shape[layout.find("B")] = batch
      if "H" in layout:
          shape[-1] = heads * size
      else:
          shape[layout.find("N")] = heads
      return shape

  def has_heads(x: Tensor, layout: str, heads: int) -> bool:
      """Whether x has the layout's rank, and this many heads."""
      if x.ndim != len(layout) or heads <= 0:
          return False
      return x.shape[-1] % heads == 0 if "H" in layout else x.shape[layout.find("N")] == heads

  def sequence_lengths(ends: list[int]) -> list[int]:
      """The lengths of packed sequences. Those that pad the list, by ending at 0, are empty."""
      lengths: list[int] = []
      start = 0
      for end in ends:
          lengths.append(max(end - start, 0))
          start = end
      return lengths

  def are_sequence_ends(ends: list[int], tokens: int) -> bool:
      """Whether these are running totals that stay within the tokens, perhaps followed by zeros."""
      if len(ends) == 0:
          return False
      start = 0
      for end in ends:
          if end != 0 and end < start:
              return False
          start = end
      used = max(ends)
      return used <= tokens and sum(sequence_lengths(ends)) == used
