#include <cstdint>

namespace team {
int64_t seed_for(int64_t size);
}
