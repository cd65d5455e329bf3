// aclnn launches. The first call reads the arguments as the kernel's declaration types them; the second runs it.
#include <fcntl.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cctype>
#include <unordered_set>
#include <utility>

#include "entries.h"
#include "standin.h"

namespace {

constexpr size_t MOST_ARGUMENTS = 96;
constexpr size_t MOST_PRECEDENTS = 1 << 15;

// An aclOpExecutor is the request to run the call.
using Executor = std::string;

struct Prototypes {
  std::mutex mutex;
  // One letter for each parameter: handle, integer, float or string.
  std::map<std::string, std::string, std::less<>> letters;
  // The calls, and the outlines of calls, that need not be checked again.
  std::unordered_set<std::string> precedents;
};

Prototypes& prototypes = immortal<Prototypes>();

struct Lookups {
  std::mutex mutex;
  std::string names;     // Each is followed by a space.
  std::string withheld;  // those that the SoC lacks, separated by commas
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

// Whether the address is in the frame of one of this function's callers.
bool is_on_stack(Word address) {
  thread_local Word top = [] {
    pthread_attr_t attributes;
    void* bottom = nullptr;
    size_t size = 0;
    if (pthread_getattr_np(pthread_self(), &attributes) != 0) return Word{0};
    pthread_attr_getstack(&attributes, &bottom, &size);
    pthread_attr_destroy(&attributes);
    return reinterpret_cast<Word>(bottom) + size;
  }();
  return address > reinterpret_cast<Word>(__builtin_frame_address(0)) && address < top;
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
    if (address == 0 || address % 8 != 0 || is_handle(address)) return false;
    if (is_on_stack(address)) return *reinterpret_cast<const Word*>(address) == 0;
    Word value;
    return peek(reinterpret_cast<void*>(address), &value, sizeof value) && value == 0;
  }

  Word stacked() { return static_cast<const Word*>(frame_->stack)[stacked_++]; }

  const Frame* frame_;
  size_t integers_ = 0, floats_ = 0, stacked_ = 0;
};

void describe_string(Word word, Description& into) {
  const char* text = reinterpret_cast<const char*>(word);
  char first;
  if (!peek(text, &first, 1)) return describe_handle(word, into);
  into.json += Object("char*").text("bytes", text).done();
  into.outline += "text;";
}

void describe_declared(char letter, Arguments& arguments, Description& into) {
  Word word = letter == 'f' ? arguments.floating() : arguments.integer();
  into.json += '\t';
  if (letter == 's') return describe_string(word, into);
  if (letter == 'h' || (letter == 'i' && is_handle(word))) return describe_handle(word, into);
  into.json += bytes_of("register", &word, sizeof word);
  into.outline += ';';
}

void describe_undeclared(Word word, Description& into) {
  char first;
  into.json += '\t';
  if (peek(reinterpret_cast<void*>(word), &first, 1) && (first == 0 || std::isprint(first))) {
    return describe_string(word, into);
  }
  if (word != 0) return describe_handle(word, into);
  into.json += bytes_of("int64_t", &word, sizeof word);
}

bool has_precedent(const Description& call) {
  Lock lock(prototypes.mutex);
  return prototypes.precedents.count(call.outline) != 0 || prototypes.precedents.count(call.json) != 0;
}

// Asks the device whether the kernel takes the call, unless it has taken one like it.
Answer check(const Description& call) {
  if (on_device_thread) return {true, "a kernel's model used an NPU tensor; models compute on the CPU"};
  pace();
  if (has_precedent(call)) return {true, "", Precedent::SAME_ARGUMENTS};
  Answer answer = ask("check\t" + call.json);
  if (!answer.failure.empty()) {
    // Posted afresh, so that the record follows the launches that were still in the task queue.
    post({Job::REQUEST, OWN_STREAM, nullptr, nullptr, "refused\t" + call.json});
    wait_for(OWN_STREAM);
  } else if (answer.precedent != Precedent::NONE) {
    Lock lock(prototypes.mutex);
    if (prototypes.precedents.size() == MOST_PRECEDENTS) prototypes.precedents.clear();
    prototypes.precedents.insert(answer.precedent == Precedent::SAME_TYPES ? call.outline : call.json);
  }
  return answer;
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

EXPORT void sim_withhold(const char* names) {
  Lock lock(lookups.mutex);
  lookups.withheld = names;
}

void* unless_hidden(const char* name, void* function) {
  Lock lock(lookups.mutex);
  std::string entry = std::string(name) + " ";
  if (lookups.names.find(entry) == std::string::npos) lookups.names += entry;
  std::string hidden = "," + lookups.withheld + "," + setting("OPSPEC_SIM_MISSING") + ",";
  return hidden.find(std::string(",") + name + ",") == std::string::npos ? function : nullptr;
}

// A call is a line of fields: the kernel, its arguments, whether it was complete, whether it was offered to the cache,
// and the address of its workspace, which is empty until it is run.
int plan_kernel(const char* name, const Frame* frame) {
  if (idle) return OK;
  Arguments arguments(*frame);
  Description call{name, name};
  call.json.reserve(1024);
  call.outline += ';';
  Executor** executor = nullptr;
  if (const std::string* letters = prototype(name)) {
    for (char letter : *letters) describe_declared(letter, arguments, call);
    executor = arguments.ending();
  } else {
    for (size_t count = 0; !(executor = arguments.ending()) && count < MOST_ARGUMENTS; ++count) {
      describe_undeclared(arguments.integer(), call);
    }
  }
  call.json += executor ? "\t1" : "\t0";
  call.outline += executor ? '1' : '0';
  call.json += sought_in_cache == name ? "\t1\t" : "\t0\t";
  sought_in_cache.clear();

  Answer answer = on_task_queue() ? Answer{} : check(call);
  std::string request = (answer.precedent == Precedent::NONE ? "run\t" : "accepted\t") + call.json;
  if (executor == nullptr && answer.failure.empty()) return launch(std::move(request), OWN_STREAM);
  // A refused launch gets an executor too, so that a caller that ignores the status meets the refusal again.
  if (executor != nullptr) *executor = new Executor(std::move(request));
  return answer.failure.empty() ? OK : fail(INVALID_PARAM, answer.failure);
}

int run_kernel(void* workspace, uint64_t, void* handle, void* stream) {
  // There is no executor in idle mode, or where the first call has already dealt with a malformed launch.
  std::unique_ptr<Executor> executor(static_cast<Executor*>(handle));
  if (!executor) return OK;
  if (workspace != nullptr) *executor += std::to_string(reinterpret_cast<Word>(workspace));
  return launch(std::move(*executor), stream);
}

EXPORT int aclDestroyAclOpExecutor(Executor* executor) {
  delete executor;
  return OK;
}
