functions: |
  def tiled(shape: list[int], times: list[int]) -> list[int]:
      return [shape[axis] * times[axis] for axis in range(len(shape))]
