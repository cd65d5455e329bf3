# What ATen's foreach ops ask before they give whole lists to one kernel.
functions: |
  def is_uniform(tensors: list[Tensor]) -> bool:
      """Whether the tensors have one dtype, and no gaps or overlaps among their elements."""
      return all(tensor.dtype == tensors[0].dtype and tensor.is_dense() for tensor in tensors)

  def same_layouts(first: list[Tensor], second: list[Tensor]) -> bool:
      """Whether each pair has one dtype and shape, and its elements in one order."""
      for one, other in zip(first, second):
          if one.dtype != other.dtype or one.shape != other.shape:
              return False
          for axis in range(one.ndim):
              if one.shape[axis] != 1 and one.stride(axis) != other.stride(axis):
                  return False
      return True
