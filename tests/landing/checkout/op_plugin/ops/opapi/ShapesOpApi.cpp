// Copyright (c) 2024 The Sample Authors
// Licensed for these tests.

#include "op_plugin/OpApiInterface.h"
#include "op_plugin/utils/op_api_common.h"

namespace op_api {
#if VERSION_BETWEEN(V2R1, V2R6)
at::Tensor npu_tile_symint(const at::Tensor& x, c10::SymIntArrayRef times) { return x.repeat_symint(times); }
#else
at::Tensor npu_tile_symint(const at::Tensor& x, c10::SymIntArrayRef times) { return x.tile_symint(times); }
#endif

at::Tensor cat(const at::ITensorListRef& tensors, int64_t dim) { return tensors.front(); }
} // namespace op_api
