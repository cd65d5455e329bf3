// Copyright (c) 2024 The Sample Authors
// Licensed for these tests.

#include "op_plugin/AclOpsInterface.h"
#include "op_plugin/utils/Shared.h"

namespace acl_op {
at::Tensor shared_copy(const at::Tensor& x) { return x.clone(); }

at::Tensor neg(const at::Tensor& self) { return shared_copy(self).neg_(); }

at::Tensor npu_scale(const at::Tensor& x, const c10::optional<at::Tensor>&, double factor) { return x * factor; }

at::Tensor npu_halve(const at::Tensor& x, c10::string_view) { return x.chunk(2, -1)[0]; }
} // namespace acl_op
