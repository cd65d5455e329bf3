// Device memory: host memory that starts poisoned.
#include <unistd.h>

#include <deque>
#include <map>

#include "standin.h"

namespace {

constexpr int OUT_OF_MEMORY = 207001;
constexpr size_t ALIGNMENT = 512;

// torch_npu frees the device copy of a scalar before it launches the kernel that reads it, so frees are put off.
constexpr size_t SPARED_BLOCKS = 256;
constexpr size_t SPARED_BYTES = 64 << 20;

struct Memory {
  std::mutex mutex;
  std::map<char*, size_t> blocks;
  std::deque<char*> freed;
  std::map<void*, std::vector<int64_t>> resized;
  size_t used = 0, spared = 0;
  int holds = 0;
};

Memory& memory = immortal<Memory>();

size_t capacity() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

bool should_release() {
  if (memory.holds > 0 || memory.freed.empty()) return false;
  return memory.freed.size() > SPARED_BLOCKS || memory.spared > SPARED_BYTES;
}

}  // namespace

EXPORT void sim_resize(void* data, size_t rank, const int64_t* shape) {
  Lock lock(memory.mutex);
  memory.resized[data] = {shape, shape + rank};
}

// Sets `shape` if a kernel gave the output at `data` a shape that depends on values.
void take_resize(void* data, std::vector<int64_t>& shape) {
  Lock lock(memory.mutex);
  if (auto node = memory.resized.extract(data)) shape = node.mapped();
}

// While held, no address is used twice, so an address identifies a storage.
EXPORT void sim_hold_addresses(int change) {
  Lock lock(memory.mutex);
  memory.holds += change;
}

// The bytes of device memory from `address` to the end of its block.
EXPORT size_t sim_extent(char* address) {
  Lock lock(memory.mutex);
  auto block = memory.blocks.upper_bound(address);
  if (block == memory.blocks.begin()) return 0;
  --block;
  size_t offset = address - block->first;
  return offset < block->second ? block->second - offset : 0;
}

EXPORT int aclrtMalloc(void** address, size_t size, int) {
  Lock lock(memory.mutex);
  if (memory.used + size > capacity() || posix_memalign(address, ALIGNMENT, size) != 0) {
    return fail(OUT_OF_MEMORY, "the simulated device is out of memory");
  }
  if (!idle) std::memset(*address, 0xFF, size);
  memory.blocks[static_cast<char*>(*address)] = size;
  memory.used += size;
  return OK;
}

EXPORT int aclrtMallocAlign32(void** address, size_t size, int policy) { return aclrtMalloc(address, size, policy); }

EXPORT int aclrtFree(char* address) {
  wait_for_device();
  Lock lock(memory.mutex);
  auto block = memory.blocks.find(address);
  if (block == memory.blocks.end()) return address ? fail(INVALID_PARAM, "freed what is not device memory") : OK;
  memory.resized.erase(address);
  while (should_release()) {
    auto oldest = memory.blocks.find(memory.freed.front());
    memory.freed.pop_front();
    memory.used -= oldest->second;
    memory.spared -= oldest->second;
    std::free(oldest->first);
    memory.blocks.erase(oldest);
  }
  memory.freed.push_back(address);
  memory.spared += block->second;
  return OK;
}

EXPORT int aclrtGetMemInfo(int, size_t* available, size_t* total) {
  Lock lock(memory.mutex);
  *total = capacity();
  *available = *total - memory.used;
  return OK;
}

EXPORT int aclrtMallocHost(void** address, size_t size) {
  return posix_memalign(address, ALIGNMENT, size) == 0 ? OK : fail(OUT_OF_MEMORY, "the host is out of memory");
}

EXPORT int aclrtFreeHost(void* address) {
  wait_for_device();
  std::free(address);
  return OK;
}
