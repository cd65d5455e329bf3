// Device memory: host memory that starts poisoned.
#include <sys/mman.h>
#include <unistd.h>

#include <deque>

#include "standin.h"

namespace {

constexpr int OUT_OF_MEMORY = 207001;
constexpr size_t ALIGNMENT = 512;
constexpr size_t HUGE_PAGE = 2 << 20;
constexpr int POISON = 0xFF;

// torch_npu frees the device copy of a scalar before it launches the kernel that reads it, so frees are put off.
constexpr size_t SPARED_BLOCKS = 256;
constexpr size_t SPARED_BYTES = 64 << 20;

using Blocks = std::map<const void*, size_t>;

struct Memory {
  std::mutex mutex;
  Blocks blocks, pinned, mapped;
  std::deque<void*> retired;
  std::map<void*, std::vector<int64_t>> resized;
  size_t used = 0, spared = 0;
  std::atomic<int> holds{0};
};

Memory& memory = immortal<Memory>();

size_t capacity() { return static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE); }

int out_of_memory() { return fail(OUT_OF_MEMORY, "the simulated device is out of memory"); }

size_t room_in(const Blocks& blocks, const void* address) {
  Lock lock(memory.mutex);
  auto block = blocks.upper_bound(address);
  if (block == blocks.begin()) return 0;
  --block;
  size_t offset = static_cast<const char*>(address) - static_cast<const char*>(block->first);
  return offset < block->second ? block->second - offset : 0;
}

// For when the device has run every launch that was made before the blocks were retired.
void release_retired() {
  Lock lock(memory.mutex);
  while (memory.holds == 0 && (memory.retired.size() > SPARED_BLOCKS || memory.spared > SPARED_BYTES)) {
    size_t size = memory.blocks.extract(memory.retired.front()).mapped();
    memory.used -= size;
    memory.spared -= size;
    std::free(memory.retired.front());
    memory.retired.pop_front();
  }
}

}  // namespace

void* allocate(size_t size, bool poisoned) {
  restore_timers();
  Lock lock(memory.mutex);
  void* address = nullptr;
  bool huge = size >= HUGE_PAGE;
  if (memory.used + size > capacity() || posix_memalign(&address, huge ? HUGE_PAGE : ALIGNMENT, size) != 0) {
    return nullptr;
  }
  if (huge) madvise(address, size, MADV_HUGEPAGE);
  if (poisoned) std::memset(address, POISON, size);
  memory.blocks[address] = size;
  memory.used += size;
  return address;
}

void retire(void* address) {
  Lock lock(memory.mutex);
  memory.resized.erase(address);
  memory.retired.push_back(address);
  memory.spared += memory.blocks[address];
}

// Makes memory that is handed out again look fresh.
void poison(void* address, size_t size) {
  std::memset(address, POISON, size);
  Lock lock(memory.mutex);
  memory.resized.erase(address);
}

bool addresses_are_held() { return memory.holds > 0; }

// The bytes of device memory from `address` to the end of its block.
size_t room_at(const void* address) { return room_in(memory.blocks, address); }

bool is_pinned(const void* address) { return room_in(memory.pinned, address) > 0; }

// Sets `shape` if a kernel gave the output at `data` a shape that depends on values.
void take_resize(void* data, std::vector<int64_t>& shape) {
  Lock lock(memory.mutex);
  if (auto node = memory.resized.extract(data)) shape = node.mapped();
}

EXPORT void sim_resize(void* data, size_t rank, const int64_t* shape) {
  Lock lock(memory.mutex);
  memory.resized[data] = {shape, shape + rank};
}

// While held, no address is used twice, so an address identifies a storage. The caller has just waited for the device.
EXPORT void sim_hold_addresses(int change) {
  memory.holds += change;
  release_retired();
}

EXPORT int aclrtMalloc(void** address, size_t size, int) {
  *address = allocate(size, !idle && !allocator_is_watched());
  return *address ? OK : out_of_memory();
}

EXPORT int aclrtMallocAlign32(void** address, size_t size, int policy) { return aclrtMalloc(address, size, policy); }

EXPORT int aclrtFree(void* address) {
  if (address == nullptr) return OK;
  wait_for(OWN_STREAM);
  {
    Lock lock(memory.mutex);
    if (memory.blocks.count(address) == 0) return fail(INVALID_PARAM, "freed what is not device memory");
  }
  release_retired();
  retire(address);
  if (allocator_is_watched()) release_retired();  // It frees whole segments, and no scalar.
  return OK;
}

EXPORT int aclrtGetMemInfo(int, size_t* available, size_t* total) {
  Lock lock(memory.mutex);
  *total = capacity();
  *available = *total - memory.used;
  return OK;
}

EXPORT int aclrtMallocHost(void** address, size_t size) {
  if (posix_memalign(address, sysconf(_SC_PAGESIZE), size) != 0) return fail(OUT_OF_MEMORY, "the host is out of memory");
  Lock lock(memory.mutex);
  memory.pinned[*address] = size;
  return OK;
}

EXPORT int aclrtFreeHost(void* address) {
  wait_for(OWN_STREAM);
  Lock lock(memory.mutex);
  memory.pinned.erase(address);
  std::free(address);
  return OK;
}

// Host memory that kernels may use.
EXPORT int aclrtHostRegister(void* address, uint64_t size, int, void** on_device) {
  Lock lock(memory.mutex);
  memory.blocks[*on_device = address] = size;
  return OK;
}

EXPORT int aclrtHostUnregister(void* address) {
  Lock lock(memory.mutex);
  memory.blocks.erase(address);
  return OK;
}

// Expandable segments. A handle to physical memory is its size, since the pages come when they are touched.
EXPORT int aclrtReserveMemAddress(void** address, size_t size, size_t, void*, uint64_t) {
  *address = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (*address == MAP_FAILED) return out_of_memory();
  Lock lock(memory.mutex);
  memory.blocks[*address] = size;
  return OK;
}

EXPORT int aclrtReleaseMemAddress(void* address) {
  Lock lock(memory.mutex);
  if (auto block = memory.blocks.extract(address)) munmap(address, block.mapped());
  return OK;
}

EXPORT int aclrtMallocPhysical(size_t* handle, size_t size, const void*, uint64_t) {
  Lock lock(memory.mutex);
  if (memory.used + size > capacity()) return out_of_memory();
  memory.used += *handle = size;
  return OK;
}

EXPORT int aclrtFreePhysical(size_t handle) {
  Lock lock(memory.mutex);
  memory.used -= handle;
  return OK;
}

EXPORT int aclrtMapMem(void* address, size_t size, size_t, size_t, uint64_t) {
  Lock lock(memory.mutex);
  memory.mapped[address] = size;
  return OK;
}

EXPORT int aclrtUnmapMem(void* address) {
  wait_for(OWN_STREAM);
  Lock lock(memory.mutex);
  if (auto block = memory.mapped.extract(address)) madvise(address, block.mapped(), MADV_DONTNEED);
  return OK;
}
