// Poisons each block that torch_npu's caching allocator hands out, so that an unwritten output shows in reused memory.
//
// The allocator tells CANN nothing of its blocks, so its virtual `allocate` is replaced by one that calls it.
#include <sys/mman.h>
#include <unistd.h>

#include "standin.h"

namespace {

// c10::DataPtr.
struct DataPtr {
  void* data;
  void (*deleter)(void*);
  void* context;
  int8_t device_type, device_index;
};

using Allocate = DataPtr (*)(void* allocator, size_t size);
// OpCommand::RunOpApiV2, which puts a function on the task queue.
using Enqueue = void (*)(const std::string& name, const std::function<int()>& function, bool wait);

// In c10::Allocator's table of virtual functions, it follows the two destructors.
constexpr size_t ALLOCATE_SLOT = 2;
// What torch_npu adds to each request.
constexpr size_t ALLOCATOR_PADDING = 32;

Allocate cached_allocate = nullptr;
Enqueue enqueue = nullptr;

DataPtr watched_allocate(void* allocator, size_t size) {
  if (size == 0 || idle) return cached_allocate(allocator, size);
  if (addresses_are_held() && !any_capture()) {
    DataPtr fresh = cached_allocate(allocator, 0);
    fresh.data = fresh.context = allocate(size + ALLOCATOR_PADDING, true);
    fresh.deleter = retire;
    if (fresh.data != nullptr) return fresh;
  }
  DataPtr block = cached_allocate(allocator, size);
  // This goes through the task queue, to follow the launches that use what the block held before. No graph captures
  // it, since a replay must not spoil what the program has put in the block since.
  auto post_poison = [data = block.data, size] {
    post({Job::POISON, OWN_STREAM, [=] { poison(data, size); }});
    return OK;
  };
  static const std::string& name = *new std::string("opspec_poison");
  if (on_task_queue()) {
    post_poison();
  } else {
    enqueue(name, post_poison, false);
  }
  return block;
}

}  // namespace

bool allocator_is_watched() { return cached_allocate != nullptr; }

EXPORT bool sim_watch_allocator(Allocate** allocator, Enqueue run_op_api) {
  Allocate* slot = *allocator + ALLOCATE_SLOT;
  Word page_size = sysconf(_SC_PAGESIZE);
  void* page = reinterpret_cast<void*>(reinterpret_cast<Word>(slot) / page_size * page_size);
  if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) return false;
  enqueue = run_op_api;
  cached_allocate = *slot;
  *slot = watched_allocate;
  return true;
}
