# Copies, casts, fills and changes of layout.
kernels:
  Cast:
    params: x, out y, int64_t dst_type

  # Changes a tensor's format, which leaves its simulated layout as it is.
  Identity:
    params: x, out y

  ZerosLike:
    params: x, out y

  OnesLike:
    params: x, out y

  Fill:
    params: dims, value, out y

  Transpose:
    params: x, perm, out y

  BroadcastTo:
    params: x, shape, out y

  Tile:
    params: x, multiples, out y

  Slice:
    params: x, offsets, size, out y

  StridedSlice:
    params: x, begin, end, strides, out y, int64_t begin_mask?, int64_t end_mask?, int64_t ellipsis_mask?, int64_t new_axis_mask?, int64_t shrink_axis_mask?

  AsStrided:
    params: x, size, stride, storage_offset, out y

  # Its output is `dst` again, described without the strides, so the model writes through `dst`.
  ViewCopy:
    params: dst, dst_size, dst_stride, dst_offset, src, src_size, src_stride, src_offset, out y

  ConcatD:
    params: Tensor[] x, out y, int64_t concat_dim, int64_t N

  Pack:
    params: Tensor[] x, out y, int64_t axis, int64_t N
