# Sizes in mixture-of-experts layers.
# The quantisation modes are 0: none, 1: static, 2: per token, 3: per group of 128, 4: microscaling in blocks of 32.
functions: |
  def kept_tokens(total: int, limit: int) -> int:
      """How many of `total` tokens are kept: at most a positive `limit`, or else all but the last `-limit`."""
      return min(limit, total) if limit > 0 else total + limit

  def local_experts(experts: int, rank: int, world: int, shared_ranks: int) -> int:
      """How many experts a rank holds. The first `shared_ranks` ranks hold one shared expert each."""
      require(0 <= rank < world, f"rank {rank} is not one of {world} ranks")
      require(0 <= shared_ranks <= world // 2, f"at most half of {world} ranks may be shared, but got {shared_ranks}")
      return 1 if rank < shared_ranks else trunc_div(experts, world - shared_ranks)

  def received_tokens(batch: int, top_k: int, experts: int, rank: int, world: int, shared_ranks: int) -> int:
      """The most tokens that a rank can be sent, out of `batch` tokens over all ranks."""
      held = local_experts(experts, rank, world, shared_ranks)
      return trunc_div(batch, shared_ranks) if rank < shared_ranks else batch * min(held, top_k)

  def packed_token_size(hidden: int, quant_mode: int) -> int:
      """The items in one token's message: its values, then its scales, padded to 512 bytes."""
      if quant_mode == 0:
          return round_up(hidden, 256)
      if quant_mode == 1:
          return round_up(hidden, 512)
      if quant_mode == 2:
          return round_up(round_up(hidden, 32) + 4, 512)
      if quant_mode == 3:
          return round_up(ceil_div(hidden, 128) * (128 + 4), 512)
      if quant_mode == 4:
          return round_up(round_up(hidden, 256) + round_up(ceil_div(hidden, 32), 2), 512)
      return 0

  def token_scales_shape(tokens: int, hidden: int, quant_mode: int) -> list[int]:
      """The shape of quantised tokens' scales."""
      if quant_mode == 3:
          return [tokens, ceil_div(hidden, 128)]
      if quant_mode == 4:
          return [tokens, round_up(ceil_div(hidden, 32), 2)]
      return [tokens]
