#include <cstdint>

int64_t halved(int64_t size);
