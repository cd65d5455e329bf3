#pragma once

#include <ATen/ATen.h>

namespace team {
int64_t next_ticket(const at::Tensor& x);
} // namespace team
