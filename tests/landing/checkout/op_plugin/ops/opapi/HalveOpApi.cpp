// Copyright (c) 2021 The Sample Authors
// Licensed for these tests.

#include "op_plugin/OpApiInterface.h"

namespace op_api {
static int64_t piece(c10::string_view side) { return side == "left" ? 0 : 1; }

at::Tensor npu_halve(const at::Tensor& x, c10::string_view side) { return x.chunk(2, -1)[piece(side)]; }
} // namespace op_api
