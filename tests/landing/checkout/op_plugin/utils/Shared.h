// Copyright (c) 2024 The Sample Authors
// Licensed for these tests.

#pragma once

namespace acl_op {
at::Tensor shared_copy(const at::Tensor& x);
} // namespace acl_op
