# Copies, casts, fills and changes of layout.
kernels:
  Cast:
    params: x, out y, int64_t dst_type

  # Changes a tensor's format, which leaves its simulated layout as it is.
  Identity:
    params: x, out y
    model: y = x.reshape(y.shape)

  ZerosLike:
    params: x, out y

  OnesLike:
    params: x, out y
    model: y = torch.ones_like(x)

  Fill:
    params: dims, value, out y
    model: y = value.reshape(()).expand(dims.tolist())

  Transpose:
    params: x, perm, out y
    model: y = x.permute(perm.tolist())

  BroadcastTo:
    params: x, shape, out y
    model: y = x.expand(shape.tolist())

  Tile:
    params: x, multiples, out y
    model: y = x.repeat(multiples.tolist())

  Slice:
    params: x, offsets, size, out y
    model: |
      y = x
      for axis, (start, length) in enumerate(zip(offsets.tolist(), size.tolist(), strict=True)):
          y = y.narrow(axis, start, x.shape[axis] - start if length == -1 else length)

  StridedSlice:
    params: x, begin, end, strides, out y, int64_t begin_mask?, int64_t end_mask?, int64_t ellipsis_mask?, int64_t new_axis_mask?, int64_t shrink_axis_mask?
    model: |
      if begin_mask or end_mask or ellipsis_mask or new_axis_mask or shrink_axis_mask:
          raise NotImplementedError("the masks are not modelled")
      y = x[tuple(map(slice, begin.tolist(), end.tolist(), strides.tolist()))]

  AsStrided:
    params: x, size, stride, storage_offset, out y
    model: y = x.as_strided(size.tolist(), stride.tolist(), int(storage_offset))

  # Its output is `dst` again, described without the strides, so the model writes through `dst`.
  ViewCopy:
    params: dst, dst_size, dst_stride, dst_offset, src, src_size, src_stride, src_offset, out y
    model: |
      values = src.as_strided(src_size.tolist(), src_stride.tolist(), int(src_offset)).clone()
      dst.as_strided(dst_size.tolist(), dst_stride.tolist(), int(dst_offset)).copy_(values)
      y = None

  ConcatD:
    params: Tensor[] x, out y, int64_t concat_dim, int64_t N
    model: y = torch.cat(x, concat_dim) if x else None  # torch_npu leaves out the empty tensors, even all of them

  Pack:
    params: Tensor[] x, out y, int64_t axis, int64_t N
    model: y = torch.stack(x, axis)
