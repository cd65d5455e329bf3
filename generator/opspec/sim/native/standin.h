// A stand-in for the CANN libraries. It describes each launch as JSON and hands it to a Python thread, the "device".
#pragma once

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <mutex>
#include <string>
#include <vector>

#define EXPORT extern "C" __attribute__((visibility("default")))

using Word = uint64_t;
using Lock = std::unique_lock<std::mutex>;

constexpr int OK = 0;
constexpr int INVALID_PARAM = 161002;
constexpr int INTERNAL_ERROR = 500000;

// torch_npu's threads outlive static destructors, so shared state is never destroyed.
template <typename T>
T& immortal() {
  static T* value = new T;
  return *value;
}

// While set, kernels do nothing and Python is not called.
inline std::atomic<bool> idle{false};

// runtime.cpp
int fail(int status, const std::string& message);
const char* setting(const char* name);

// memory.cpp
void take_resize(void* data, std::vector<int64_t>& shape);

// handles.cpp
bool is_handle(Word word);
std::string describe_handle(Word word);

// stream.cpp
bool on_task_queue();
void wait_for_device();
std::string check(const std::string& call);
int launch(const std::string& call);

// Goes through memcpy, which AddressSanitizer intercepts, so that it reports a dangling pointer.
inline std::string hex(const void* data, size_t size) {
  std::vector<unsigned char> bytes(size);
  if (size != 0) std::memcpy(bytes.data(), data, size);
  std::string text = "\"";
  for (unsigned char byte : bytes) {
    text += "0123456789abcdef"[byte >> 4];
    text += "0123456789abcdef"[byte & 15];
  }
  return text + '"';
}

inline std::string hex(const char* text) { return hex(text, std::strlen(text)); }

inline std::string list(const std::vector<std::string>& items) {
  std::string text = "[";
  for (const std::string& item : items) text += (text.size() > 1 ? "," : "") + item;
  return text + "]";
}

inline std::string field(const char* key, const std::string& json) { return std::string(",\"") + key + "\":" + json; }

inline std::string number(const char* key, int64_t value) { return field(key, std::to_string(value)); }

inline std::string object(const char* kind, const std::string& fields) {
  return std::string("{\"kind\":\"") + kind + '"' + fields + "}";
}

inline std::string bytes_of(const char* kind, const void* data, size_t size) {
  return object(kind, field("bytes", hex(data, size)));
}
