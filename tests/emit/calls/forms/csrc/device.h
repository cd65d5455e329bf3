#pragma once

#include <cstdint>

namespace team {
int64_t on_device(int64_t size);
} // namespace team
