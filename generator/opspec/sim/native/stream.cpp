// The device's one stream, which every stream of the caller maps to.
//
// torch_npu's task-queue thread only appends to it. That thread must never wait for Python, because callers wait for
// the queue while they hold the GIL; nor see a failure, because the queue stops for good after one.
#include <sys/prctl.h>

#include <chrono>
#include <condition_variable>
#include <deque>
#include <functional>
#include <stdexcept>

#include "standin.h"

extern "C" {
int PyGILState_Check();
void* PyEval_SaveThread();
void PyEval_RestoreThread(void*);
}

namespace {

struct Job {
  std::string request;
  std::string* answer;         // Null if nobody waits: a failure is then kept for the next synchronisation.
  std::function<void()> copy;  // Set for a job that needs no Python.
};

struct Stream {
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<Job> jobs;
  uint64_t posted = 0, finished = 0;
  std::string failure;
};

struct Event {
  uint64_t position = 0;
  std::chrono::steady_clock::time_point time;
};

Stream& stream = immortal<Stream>();
thread_local bool on_device_thread = false;

void run_copies() {
  for (; !stream.jobs.empty() && stream.jobs.front().copy; ++stream.finished) {
    stream.jobs.front().copy();
    stream.jobs.pop_front();
  }
}

uint64_t post(Job job) {
  Lock lock(stream.mutex);
  stream.jobs.push_back(std::move(job));
  run_copies();
  if (!stream.jobs.empty()) stream.changed.notify_all();
  return ++stream.posted;
}

uint64_t position() {
  Lock lock(stream.mutex);
  return stream.posted;
}

bool reached(uint64_t target) {
  Lock lock(stream.mutex);
  return stream.finished >= target;
}

void wait_until(uint64_t target) {
  // The device thread gets here when its garbage collection frees a tensor.
  if (on_device_thread || reached(target)) return;
  void* python = PyGILState_Check() ? PyEval_SaveThread() : nullptr;
  {
    Lock lock(stream.mutex);
    stream.changed.wait(lock, [&] { return stream.finished >= target; });
  }
  if (python != nullptr) PyEval_RestoreThread(python);
}

std::string request(const char* action, const std::string& call) { return object(action, field("call", call)); }

std::string ask(const std::string& text) {
  std::string answer;
  wait_until(post({text, &answer, nullptr}));
  return answer;
}

}  // namespace

bool on_task_queue() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return std::strcmp(name, "acl_thread") == 0;
}

void wait_for_device() { wait_until(position()); }

std::string check(const std::string& call) {
  if (on_device_thread) return "a kernel's model used an NPU tensor; models compute on the CPU";
  std::string refusal = ask(request("check", call));
  // Posted afresh, so that the record follows the launches that were still in the task queue.
  if (!refusal.empty()) {
    post({object("refused", field("call", call) + field("reason", hex(refusal.c_str()))), nullptr, nullptr});
  }
  return refusal;
}

int launch(const std::string& call) {
  std::string text = request("run", call);
  if (on_task_queue() || on_device_thread) {
    post({text, nullptr, nullptr});
    return OK;
  }
  std::string failure = ask(text);
  return failure.empty() ? OK : fail(INVALID_PARAM, failure);
}

EXPORT const char* sim_next_request() {
  on_device_thread = true;
  Lock lock(stream.mutex);
  stream.changed.wait(lock, [] { return !stream.jobs.empty(); });
  return stream.jobs.front().request.c_str();
}

EXPORT void sim_answer(const char* failure) {
  Lock lock(stream.mutex);
  if (std::string* answer = stream.jobs.front().answer) {
    *answer = failure;
  } else if (stream.failure.empty()) {
    stream.failure = failure;
  }
  stream.jobs.pop_front();
  ++stream.finished;
  run_copies();
  stream.changed.notify_all();
}

EXPORT const char* sim_take_failure() {
  thread_local std::string taken;
  wait_for_device();
  Lock lock(stream.mutex);
  taken = std::move(stream.failure);
  stream.failure.clear();
  return taken.c_str();
}

EXPORT bool sim_set_idle(bool value) { return idle.exchange(value); }

// Throws, because torch_npu's copies turn a status into an exception that lacks the message.
EXPORT int aclrtSynchronizeStream(void*) {
  wait_for_device();
  std::string failure = on_task_queue() ? "" : sim_take_failure();
  if (!failure.empty()) throw std::runtime_error(failure);
  return OK;
}

EXPORT int aclrtSynchronizeStreamWithTimeout(void* handle, int32_t) { return aclrtSynchronizeStream(handle); }

// Reports no failure: torch_npu calls this whenever it frees memory, and there it drops the status.
EXPORT int aclrtSynchronizeDeviceWithTimeout(int32_t) {
  wait_for_device();
  return OK;
}

EXPORT int aclrtStreamQuery(void*, int* status) {
  *status = reached(position()) ? 0 : 1;
  return OK;
}

EXPORT int aclrtMemcpy(void* to, size_t room, const void* from, size_t size, int) {
  if (size > room) return fail(INVALID_PARAM, "a copy is larger than its destination");
  wait_for_device();
  if (size != 0) std::memmove(to, from, size);
  return OK;
}

EXPORT int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, int kind, void*) {
  constexpr int HOST_TO_DEVICE = 1;
  if (size > room) return fail(INVALID_PARAM, "a copy is larger than its destination");
  if (size == 0) return OK;
  if (kind == HOST_TO_DEVICE) {
    // CANN has read pageable memory by the time that it returns.
    std::string bytes(static_cast<const char*>(from), size);
    post({"", nullptr, [to, bytes = std::move(bytes)] { std::memcpy(to, bytes.data(), bytes.size()); }});
  } else {
    post({"", nullptr, [=] { std::memmove(to, from, size); }});
  }
  return OK;
}

EXPORT int aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, void*) {
  if (size > room) return fail(INVALID_PARAM, "a fill is larger than its destination");
  post({"", nullptr, [=] { std::memset(to, value, size); }});
  return OK;
}

EXPORT int aclrtMemset(void* to, size_t room, int32_t value, size_t size) {
  int status = aclrtMemsetAsync(to, room, value, size, nullptr);
  wait_for_device();
  return status;
}

EXPORT int aclrtCreateEventWithFlag(Event** event, uint32_t) {
  *event = new Event;
  return OK;
}

EXPORT int aclrtCreateEventExWithFlag(Event** event, uint32_t flag) { return aclrtCreateEventWithFlag(event, flag); }

EXPORT int aclrtDestroyEvent(Event* event) {
  delete event;
  return OK;
}

EXPORT int aclrtRecordEvent(Event* event, void*) {
  *event = {position(), std::chrono::steady_clock::now()};
  return OK;
}

EXPORT int aclrtQueryEventStatus(Event* event, int* recorded) {
  *recorded = reached(event->position);
  return OK;
}

EXPORT int aclrtSynchronizeEvent(Event* event) {
  wait_until(event->position);
  return OK;
}

EXPORT int aclrtEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  *milliseconds = std::chrono::duration<float, std::milli>(end->time - start->time).count();
  return OK;
}
