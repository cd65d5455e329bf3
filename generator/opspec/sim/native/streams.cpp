// What a caller puts on a stream, and how it waits for that: launches, copies, callbacks and events.
#include <chrono>
#include <stdexcept>

#include "standin.h"

namespace {

constexpr int STREAM_CAPTURED = 107027;
constexpr int EVENT_CAPTURED = 107028;
constexpr int CAPTURE_MODE_NOT_SUPPORTED = 107030;
constexpr int HOST_TO_DEVICE = 1;
constexpr int DEVICE_TO_HOST = 2;
constexpr uint32_t EXTERNAL_EVENT = 0x20;

// One recording of an event.
struct Mark {
  std::atomic<bool> reached{false};
  std::chrono::steady_clock::time_point time;
  CapturePoint capture;
};

struct Event {
  bool external;  // It has one mark for good, which a wait may come before and a reset clears.
  std::shared_ptr<Mark> mark;
};

std::shared_ptr<Mark> mark_of(Event* event) { return std::atomic_load(&event->mark); }

int refuse_in_capture(int status, const char* what) {
  std::string message = std::string(what) + " is not allowed while a graph is being captured";
  if (!on_task_queue()) return fail(status, message);
  keep_failure(message);
  return OK;
}

int do_later(Stream stream, std::function<void()> work) {
  submit({Job::WORK, stream, std::move(work)});
  return OK;
}

int hold_until(Stream stream, std::function<bool()> ready) {
  submit({Job::WORK, stream, nullptr, std::move(ready)});
  return OK;
}

}  // namespace

// With no task queue between, the caller waits and sees the failure.
int launch(std::string request, Stream stream) {
  bool captured = submit({Job::REQUEST, stream, nullptr, nullptr, std::move(request)});
  if (captured || on_task_queue() || on_device_thread) return OK;
  wait_for(OWN_STREAM);
  std::string failure = take_failure();
  return failure.empty() ? OK : fail(INVALID_PARAM, failure);
}

EXPORT const char* sim_take_failure() {
  thread_local std::string taken;
  taken = take_failure();
  return taken.c_str();
}

EXPORT bool sim_set_idle(bool value) { return idle.exchange(value); }

// Throws, because torch_npu's copies turn a status into an exception that lacks the message.
EXPORT int aclrtSynchronizeStream(Stream stream) {
  if (is_capturing(stream)) return refuse_in_capture(STREAM_CAPTURED, "waiting for the stream");
  wait_for(stream);
  std::string failure = on_task_queue() ? "" : take_failure();
  if (!failure.empty()) throw std::runtime_error(failure);
  return OK;
}

EXPORT int aclrtSynchronizeStreamWithTimeout(Stream stream, int32_t) { return aclrtSynchronizeStream(stream); }

// Reports no launch's failure: torch_npu calls this when it frees memory, and there it drops the status.
EXPORT int aclrtSynchronizeDeviceWithTimeout(int32_t) {
  if (any_capture() && !on_device_thread) return refuse_in_capture(STREAM_CAPTURED, "waiting for the device");
  wait_for_every_stream();
  return OK;
}

EXPORT int aclrtSynchronizeDevice() { return aclrtSynchronizeDeviceWithTimeout(-1); }

EXPORT int aclrtStreamQuery(Stream stream, int* status) {
  if (is_capturing(stream)) return refuse_in_capture(STREAM_CAPTURED, "querying the stream");
  *status = has_jobs(stream) ? 1 : 0;
  hurry();
  return OK;
}

EXPORT int aclrtMemcpy(void* to, size_t room, const void* from, size_t size, int) {
  if (size > room) return fail(INVALID_PARAM, "a copy is larger than its destination");
  if (capture_forbids_blocking()) return refuse_in_capture(CAPTURE_MODE_NOT_SUPPORTED, "a synchronous copy");
  wait_for(OWN_STREAM);
  if (size != 0) std::memmove(to, from, size);
  return OK;
}

EXPORT int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t size, int kind, Stream stream) {
  if (size > room) return fail(INVALID_PARAM, "a copy is larger than its destination");
  if (size == 0) return OK;
  // CANN has read pageable memory by the time that it returns. A graph reads pinned memory at each replay.
  if (kind == HOST_TO_DEVICE && !(is_capturing(stream) && is_pinned(from))) {
    std::string bytes(static_cast<const char*>(from), size);
    return do_later(stream, [to, bytes = std::move(bytes)] { std::memcpy(to, bytes.data(), bytes.size()); });
  }
  do_later(stream, [=] { std::memmove(to, from, size); });
  if (kind == DEVICE_TO_HOST) hurry();
  return OK;
}

EXPORT int aclrtMemsetAsync(void* to, size_t room, int32_t value, size_t size, Stream stream) {
  if (size > room) return fail(INVALID_PARAM, "a fill is larger than its destination");
  return do_later(stream, [=] { std::memset(to, value, size); });
}

EXPORT int aclrtMemset(void* to, size_t room, int32_t value, size_t size) {
  if (capture_forbids_blocking()) return refuse_in_capture(CAPTURE_MODE_NOT_SUPPORTED, "a synchronous fill");
  int status = aclrtMemsetAsync(to, room, value, size, OWN_STREAM);
  wait_for(OWN_STREAM);
  return status;
}

EXPORT int aclrtLaunchHostFunc(Stream stream, void (*function)(void*), void* argument) {
  submit({Job::CALLBACK, stream, [=] { function(argument); }});
  hurry();
  return OK;
}

EXPORT int aclrtLaunchCallback(void (*function)(void*), void* argument, int, Stream stream) {
  return aclrtLaunchHostFunc(stream, function, argument);
}

EXPORT int aclrtValueWrite(uint64_t* address, uint64_t value, uint32_t, Stream stream) {
  return do_later(stream, [=] { *address = value; });
}

EXPORT int aclrtValueWait(const uint64_t* address, uint64_t value, uint32_t comparison, Stream stream) {
  constexpr uint32_t AT_LEAST = 0, EQUAL = 1;
  if (comparison > EQUAL) return fail(INVALID_PARAM, "the simulator does not wait for single bits");
  return hold_until(stream, [=] { return comparison == AT_LEAST ? *address >= value : *address == value; });
}

EXPORT int aclrtCreateEventWithFlag(Event** event, uint32_t flag) {
  *event = new Event{flag == EXTERNAL_EVENT, std::make_shared<Mark>()};
  (*event)->mark->reached = !(*event)->external;
  return OK;
}

EXPORT int aclrtCreateEventExWithFlag(Event** event, uint32_t flag) { return aclrtCreateEventWithFlag(event, flag); }

EXPORT int aclrtDestroyEvent(Event* event) {
  delete event;
  return OK;
}

EXPORT int aclrtRecordEvent(Event* event, Stream stream) {
  std::shared_ptr<Mark> mark = event->external ? mark_of(event) : std::make_shared<Mark>();
  if (!event->external) {
    mark->capture = capture_point(stream);
    mark->reached = is_capturing(stream);  // It then only orders the graph's tasks.
    std::atomic_store(&event->mark, mark);
    if (mark->reached) return OK;
  }
  return do_later(stream, [mark] {
    mark->time = std::chrono::steady_clock::now();
    mark->reached = true;
  });
}

EXPORT int aclrtResetEvent(Event* event, Stream stream) {
  if (!event->external) return OK;
  return do_later(stream, [mark = mark_of(event)] { mark->reached = false; });
}

EXPORT int aclrtStreamWaitEvent(Stream stream, Event* event) {
  std::shared_ptr<Mark> mark = mark_of(event);
  follow(mark->capture, stream);
  if (!event->external && (mark->reached || is_capturing(stream))) return OK;
  return hold_until(stream, [mark] { return mark->reached.load(); });
}

EXPORT int aclrtQueryEventStatus(Event* event, int* recorded) {
  std::shared_ptr<Mark> mark = mark_of(event);
  if (is_capturing(mark->capture)) return refuse_in_capture(EVENT_CAPTURED, "querying a captured event");
  *recorded = mark->reached;
  return OK;
}

EXPORT int aclrtSynchronizeEvent(Event* event) {
  std::shared_ptr<Mark> mark = mark_of(event);
  if (is_capturing(mark->capture)) return refuse_in_capture(EVENT_CAPTURED, "waiting for a captured event");
  if (!mark->reached) wait_until([mark] { return mark->reached.load(); });
  return OK;
}

EXPORT int aclrtEventElapsedTime(float* milliseconds, Event* start, Event* end) {
  *milliseconds = std::chrono::duration<float, std::milli>(mark_of(end)->time - mark_of(start)->time).count();
  return OK;
}

EXPORT int aclrtEventGetTimestamp(Event* event, uint64_t* microseconds) {
  auto time = mark_of(event)->time.time_since_epoch();
  *microseconds = std::chrono::duration_cast<std::chrono::microseconds>(time).count();
  return OK;
}
