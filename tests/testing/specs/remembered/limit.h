#pragma once
#include <cstdint>

namespace team {
inline int64_t limit() { return 8; }
}
