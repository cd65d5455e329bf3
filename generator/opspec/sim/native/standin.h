// A stand-in for the CANN libraries. It describes each launch as text and hands it to a Python thread, the "device".
#pragma once

#include <atomic>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

using Word = uint64_t;
using Lock = std::unique_lock<std::mutex>;
using Stream = const void*;

constexpr int OK = 0;
constexpr int INVALID_PARAM = 161002;
constexpr int INTERNAL_ERROR = 500000;

// For the stand-in's own jobs. Nothing holds this stream up.
constexpr Stream OWN_STREAM = nullptr;

// torch_npu's threads outlive static destructors, so shared state is never destroyed.
template <typename T>
T& immortal() {
  static T* value = new T;
  return *value;
}

// While set, kernels do nothing and Python is not called.
inline std::atomic<bool> idle{false};
inline thread_local bool on_device_thread = false;

// Which later launches a kernel is sure to accept, having accepted one. `requests.py` has the same numbers.
enum class Precedent { NONE, SAME_ARGUMENTS, SAME_TYPES };

struct Answer {
  bool given = false;
  std::string failure;
  Precedent precedent = Precedent::NONE;
};

struct Job {
  enum Kind { REQUEST, WORK, POISON, CALLBACK, GROUP };

  Kind kind;
  Stream stream;
  std::function<void()> work;
  std::function<bool()> ready;              // If set, the job holds up its stream until this is true.
  std::string request;                      // for Python
  Answer* answer = nullptr;                 // If null, a failure is kept for the next synchronisation.
  std::shared_ptr<std::vector<Job>> group;  // the tasks of a graph that can be updated, read when their turn comes
};

// An argument of an aclnn launch. Its outline has its type alone: no address, size or value.
struct Description {
  std::string json, outline;
};

// runtime.cpp
int fail(int status, const std::string& message);
const char* setting(const char* name);
void restore_timers();

// memory.cpp
void* allocate(size_t size, bool poisoned);
void retire(void* address);
bool addresses_are_held();
void poison(void* address, size_t size);
size_t room_at(const void* address);
bool is_pinned(const void* address);
void take_resize(void* data, std::vector<int64_t>& shape);

// allocator.cpp
bool allocator_is_watched();

// handles.cpp
bool is_handle(Word word);
void describe_handle(Word word, Description& into);

// queue.cpp
bool on_task_queue();
void post(Job job);
void hurry();
void wait_for(Stream stream);
void wait_until(std::function<bool()> condition);
void wait_for_every_stream();
void pace();
bool has_jobs(Stream stream);
Answer ask(std::string request);
void keep_failure(const std::string& failure);
std::string take_failure();

// streams.cpp
int launch(std::string request, Stream stream);

// capture.cpp
struct Graph;
// How many tasks of each of a graph's streams come before some point in its capture.
using Progress = std::map<Stream, size_t>;
struct CapturePoint {
  std::weak_ptr<Graph> graph;
  Progress progress;
};
bool submit(Job job);
bool is_capturing(Stream stream);
bool is_capturing(const CapturePoint& point);
bool any_capture();
bool capture_forbids_blocking();
CapturePoint capture_point(Stream stream);
void follow(const CapturePoint& point, Stream stream);

// Builds a JSON object. Strings and arrays are written as the hex of their bytes.
class Object {
 public:
  explicit Object(std::string_view kind) {
    text_.reserve(192);
    text_.append("{\"kind\":\"").append(kind).push_back('"');
  }

  Object& json(std::string_view key, std::string_view value) {
    text_.append(",\"").append(key).append("\":").append(value);
    return *this;
  }

  Object& number(std::string_view key, int64_t value) {
    char digits[24];
    return json(key, {digits, static_cast<size_t>(std::to_chars(digits, digits + sizeof digits, value).ptr - digits)});
  }

  // Goes through memcpy, which AddressSanitizer intercepts, so that it reports a dangling pointer.
  Object& bytes(std::string_view key, const void* data, size_t size) {
    json(key, "\"");
    size_t start = text_.size();
    text_.resize(start + 2 * size + 1, '"');
    char* digits = &text_[start];
    if (size != 0) std::memcpy(digits + size, data, size);
    for (size_t i = 0; i < size; ++i) {
      unsigned char byte = digits[size + i];
      digits[2 * i] = "0123456789abcdef"[byte >> 4];
      digits[2 * i + 1] = "0123456789abcdef"[byte & 15];
    }
    return *this;
  }

  Object& text(std::string_view key, const char* value) { return bytes(key, value, std::strlen(value)); }

  Object& list(std::string_view key, const std::vector<std::string>& items) {
    json(key, "[");
    for (const std::string& item : items) text_.append(&item == items.data() ? "" : ",").append(item);
    text_.push_back(']');
    return *this;
  }

  std::string done() { return std::move(text_.append("}")); }

 private:
  std::string text_;
};

inline std::string bytes_of(const char* kind, const void* data, size_t size) {
  return Object(kind).bytes("bytes", data, size).done();
}
