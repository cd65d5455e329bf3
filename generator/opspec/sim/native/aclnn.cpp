// aclnn launches. The first call reads the arguments as the kernel's declaration types them; the second runs it.
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cctype>
#include <map>
#include <utility>

#include "entries.h"
#include "standin.h"

namespace {

constexpr size_t MOST_ARGUMENTS = 96;

// An aclOpExecutor is the description of the call.
using Executor = std::string;

struct Prototypes {
  std::mutex mutex;
  // One letter for each parameter: handle, integer, float or string.
  std::map<std::string, std::string> letters;
};

Prototypes& prototypes = immortal<Prototypes>();

struct Lookups {
  std::mutex mutex;
  std::string names;  // Each is followed by a space.
};

Lookups& lookups = immortal<Lookups>();

// The kernel whose executor this thread has asked the cache for, and has yet to plan.
thread_local std::string sought_in_cache;

// Reads through the kernel, which answers a bad address with an error instead of a crash.
bool peek(const void* address, void* into, size_t size) {
  static std::mutex mutex;
  static int ends[2];
  static bool opened = pipe2(ends, O_CLOEXEC) == 0;
  Lock lock(mutex);
  long written = opened ? syscall(SYS_write, ends[1], address, size) : -1;
  return written > 0 && read(ends[0], into, written) == static_cast<long>(size);
}

class Arguments {
 public:
  explicit Arguments(const Frame& frame) : frame_(&frame) {}

  Word integer() { return integers_ < INTEGER_REGISTERS ? frame_->integers[integers_++] : stacked(); }

  Word floating() {
    if (floats_ == FLOAT_REGISTERS) return stacked();
    Word bits;
    std::memcpy(&bits, &frame_->floats[floats_++], sizeof bits);
    return bits;
  }

  // Every call ends with the addresses of a zeroed workspace size and a null executor. Gives the second, if next.
  Executor** ending() const {
    Arguments rest = *this;
    Word size = rest.integer(), executor = rest.integer();
    bool found = size != executor && holds_zero(size) && holds_zero(executor);
    return found ? reinterpret_cast<Executor**>(executor) : nullptr;
  }

 private:
  static bool holds_zero(Word address) {
    Word value;
    return address != 0 && address % 8 == 0 && !is_handle(address) &&
           peek(reinterpret_cast<void*>(address), &value, sizeof value) && value == 0;
  }

  Word stacked() { return static_cast<const Word*>(frame_->stack)[stacked_++]; }

  const Frame* frame_;
  size_t integers_ = 0, floats_ = 0, stacked_ = 0;
};

std::string describe_string(Word word) {
  const char* text = reinterpret_cast<const char*>(word);
  char first;
  return peek(text, &first, 1) ? object("char*", field("bytes", hex(text))) : describe_handle(word);
}

std::string describe_declared(char letter, Arguments& arguments) {
  Word word = letter == 'f' ? arguments.floating() : arguments.integer();
  if (letter == 's') return describe_string(word);
  if (letter == 'h' || (letter == 'i' && is_handle(word))) return describe_handle(word);
  return bytes_of("register", &word, sizeof word);
}

std::string describe_undeclared(Word word) {
  char first;
  bool text = peek(reinterpret_cast<void*>(word), &first, 1) && (first == 0 || std::isprint(first));
  return text ? describe_string(word) : word == 0 ? bytes_of("int64_t", &word, sizeof word) : describe_handle(word);
}

const std::string* prototype(const char* name) {
  Lock lock(prototypes.mutex);
  auto found = prototypes.letters.find(name);
  return found == prototypes.letters.end() ? nullptr : &found->second;
}

}  // namespace

// Each line has a kernel's name, a space and its letters.
EXPORT void sim_declare(const char* lines) {
  Lock lock(prototypes.mutex);
  while (const char* end = std::strchr(lines, '\n')) {
    const char* space = std::strchr(lines, ' ');
    prototypes.letters[std::string(lines, space)] = std::string(space + 1, end);
    lines = end + 1;
  }
}

// A launch that may use CANN's cache of executors asks this first. Nothing is cached, so that every launch is seen.
EXPORT bool CanUsePTACache(const char* name) {
  sought_in_cache = name;
  return false;
}

EXPORT const char* sim_take_lookups() {
  thread_local std::string taken;
  Lock lock(lookups.mutex);
  taken = std::exchange(lookups.names, "");
  return taken.c_str();
}

void* unless_hidden(const char* name, void* function) {
  {
    Lock lock(lookups.mutex);
    std::string entry = std::string(name) + " ";
    if (lookups.names.find(entry) == std::string::npos) lookups.names += entry;
  }
  std::string hidden = std::string(",") + setting("OPSPEC_SIM_MISSING") + ",";
  return hidden.find(std::string(",") + name + ",") == std::string::npos ? function : nullptr;
}

int plan_kernel(const char* name, const Frame* frame) {
  if (idle) return OK;
  Arguments arguments(*frame);
  std::vector<std::string> described;
  Executor** executor = nullptr;
  if (const std::string* letters = prototype(name)) {
    for (char letter : *letters) described.push_back(describe_declared(letter, arguments));
    executor = arguments.ending();
  } else {
    while (!(executor = arguments.ending()) && described.size() < MOST_ARGUMENTS) {
      described.push_back(describe_undeclared(arguments.integer()));
    }
  }
  bool cached = std::exchange(sought_in_cache, "") == name;
  std::string call = object("aclnn", field("name", hex(name)) + field("arguments", list(described)) +
                                         field("cached", cached ? "true" : "false") +
                                         field("complete", executor ? "true" : "false"));
  std::string refusal = on_task_queue() ? "" : check(call);
  // A refused launch gets an executor too, so that a caller that ignores the status meets the refusal again.
  if (executor != nullptr) *executor = new Executor(call);
  if (!refusal.empty()) return fail(INVALID_PARAM, refusal);
  return executor != nullptr ? OK : launch(call);
}

int run_kernel(void*, uint64_t, void* handle, void*) {
  // There is no executor in idle mode, or where the first call has already dealt with a malformed launch.
  Executor* executor = static_cast<Executor*>(handle);
  if (executor == nullptr) return OK;
  int status = launch(*executor);
  delete executor;
  return status;
}
