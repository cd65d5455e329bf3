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

  def has_integers(tensors: list[Tensor], bools: bool) -> bool:
      """Whether any of the tensors is of an integer dtype or, if those count, holds bools."""
      return any(is_integral(tensor.dtype) and (bools or not is_bool(tensor.dtype)) for tensor in tensors)

  def keep_dtypes(tensors: list[Tensor], scalars: list[Scalar]) -> bool:
      """Whether each tensor keeps its dtype beside its scalar, or beside the only one."""
      for index in range(len(tensors)):
          if len(scalars) > 0 and result_type(tensors[index], scalars[index % len(scalars)]) != tensors[index].dtype:
              return False
      return True
