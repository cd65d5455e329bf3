# Sizes in attention layers.
functions: |
  def compressed_length(ends: list[int], block: int, stride: int) -> int:
      """How many blocks, `stride` apart, fit in the sequences that stop at the offsets `ends`."""
      starts = [0] + ends
      total = 0
      for i in range(len(ends)):
          length = ends[i] - starts[i]
          if length >= block:
              require(stride > 0, f"the stride must be positive, but got {stride}")
              total += (length - block) // stride + 1
      return total

  def token_axes(query: list[int], layout: str) -> list[int]:
      """The sizes that count a query's tokens: [T] in the TND layout, else [B, S]."""
      return [query[0]] if layout == "TND" else [query[0], query[1]]

  def attended_shape(query: list[int], layout: str, head_size: int) -> list[int]:
      """The output for a query in the TND or BSND layout, given the size of a value's head."""
      tokens = token_axes(query, layout)
      return tokens + [query[len(tokens)], head_size]

  def selected_attention_shape(query: list[int], value: list[int], heads: int, kv_heads: int, layout: str) -> list[int]:
      """The output of attention over a paged cache, which is [blocks, size, heads, D] for BSND and has 3 axes otherwise."""
      if layout == "BSND":
          return attended_shape(query, layout, value[3])
      require(kv_heads > 0, f"there must be a key and value head, but got {kv_heads}")
      head_size = value[2] // kv_heads
      return [query[0], query[1], heads * head_size if layout == "BSH" else head_size]
