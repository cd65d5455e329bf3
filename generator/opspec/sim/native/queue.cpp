// The device's jobs. They run one at a time, in the order in which they came, except that a stream may be held up.
//
// torch_npu's task-queue thread only appends to them. That thread must never wait for Python, because callers wait for
// the queue while they hold the GIL; nor see a failure, because the queue stops for good after one.
//
// The device lets jobs gather until someone waits for them. Two Python threads that run at once spend most of their
// time handing each other the GIL.
#include <sys/prctl.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <list>
#include <set>
#include <utility>

#include "standin.h"

extern "C" {
int PyGILState_Check();
void* PyEval_SaveThread();
void PyEval_RestoreThread(void*);
}

namespace {

constexpr auto LONGEST_GATHERING = std::chrono::milliseconds(25);
constexpr auto LONGEST_HOLD_UP = std::chrono::seconds(5);
constexpr size_t LONGEST_BACKLOG = 512;

struct Queue {
  std::mutex mutex;
  std::condition_variable wake_device, wake_callers;
  std::list<Job> jobs;
  std::list<Job> running;  // the one that the device's thread has taken, if any
  bool urgent = false;
  bool asleep = false;  // The device's thread has found nothing that it can run.
  int waiting = 0;
  std::string failure;
};

Queue& queue = immortal<Queue>();

// Runs the jobs that need no Python, up to the first that does, which it gives.
std::list<Job>::iterator run_native_jobs() {
  std::vector<Stream> held_up;
  auto job = queue.jobs.begin();
  while (job != queue.jobs.end()) {
    if (std::count(held_up.begin(), held_up.end(), job->stream) != 0) {
      ++job;
      continue;
    }
    if (job->ready && !job->ready()) {
      held_up.push_back((job++)->stream);
      continue;
    }
    if (job->kind == Job::REQUEST || job->kind == Job::CALLBACK) break;
    if (job->kind == Job::GROUP) {
      auto next = std::next(job);
      for (const Job& task : *job->group) queue.jobs.insert(next, task)->stream = job->stream;
    }
    // A job that is held up may have yet to read the memory that is to be poisoned.
    if (job->work && (job->kind != Job::POISON || held_up.empty())) job->work();
    queue.jobs.erase(job);
    held_up.clear();
    job = queue.jobs.begin();
  }
  return job;
}

// Says whether the device's thread must be woken for it.
bool append(Job job) {
  queue.jobs.push_back(std::move(job));
  if (queue.running.empty()) run_native_jobs();
  return !queue.jobs.empty() && std::exchange(queue.asleep, false);
}

void await(Job job, Answer& answer) {
  Lock lock(queue.mutex);
  append(std::move(job));
  if (answer.given) return;
  ++queue.waiting;
  queue.urgent = true;
  lock.unlock();
  void* python = PyGILState_Check() ? PyEval_SaveThread() : nullptr;
  queue.wake_device.notify_one();
  lock.lock();
  queue.wake_callers.wait(lock, [&] { return answer.given; });
  --queue.waiting;
  lock.unlock();
  if (python != nullptr) PyEval_RestoreThread(python);
}

void give(Answer& answer) {
  answer.given = true;
  queue.wake_callers.notify_all();
}

void await_turn(Stream stream, std::function<bool()> ready) {
  if (on_device_thread) return;
  Answer answer;
  await({Job::WORK, stream, [&] { give(answer); }, std::move(ready)}, answer);
}

void finish_request(const char* failure, Precedent precedent) {
  if (Answer* answer = queue.running.front().answer) {
    answer->failure = failure;
    answer->precedent = precedent;
    give(*answer);
  } else if (queue.failure.empty()) {
    queue.failure = failure;
  }
  queue.running.clear();
}

// A real device would hang.
void abandon_hold_ups() {
  if (queue.failure.empty()) {
    queue.failure =
        "a stream waits for an external event that nothing records\n"
        "help: a graph captured with auto_dispatch_capture needs an `update` for each replay";
  }
  for (Job& job : queue.jobs) job.ready = nullptr;
}

void sleep_until_posted(Lock& lock) {
  queue.urgent = false;
  queue.asleep = true;
  auto posted = [] { return !queue.asleep; };
  if (queue.jobs.empty()) {
    queue.wake_device.wait(lock, posted);
  } else if (!queue.wake_device.wait_for(lock, LONGEST_HOLD_UP, posted) && queue.waiting > 0) {
    abandon_hold_ups();
  }
}

std::string thread_name() {
  char name[16] = {};
  prctl(PR_GET_NAME, name);
  return name;
}

}  // namespace

bool on_task_queue() {
  thread_local bool known = thread_name() == "acl_thread";
  return known;
}

void post(Job job) {
  Lock lock(queue.mutex);
  bool wake = append(std::move(job));
  lock.unlock();
  if (wake) queue.wake_device.notify_one();
}

void hurry() {
  Lock lock(queue.mutex);
  if (queue.jobs.empty() || queue.urgent) return;
  queue.urgent = true;
  queue.wake_device.notify_one();
}

// Also waits for the earlier jobs of the other streams, unless they are held up.
void wait_for(Stream stream) { await_turn(stream, nullptr); }

void wait_until(std::function<bool()> condition) {
  char stream_of_its_own;
  await_turn(&stream_of_its_own, std::move(condition));
}

void wait_for_every_stream() {
  wait_for(OWN_STREAM);
  std::set<Stream> streams;
  {
    Lock lock(queue.mutex);
    for (const Job& job : queue.jobs) streams.insert(job.stream);
  }
  for (Stream stream : streams) wait_for(stream);
}

// For a caller that is about to launch. A backward pass leaves the GIL free, so the device may as well work beside it.
void pace() {
  thread_local bool in_autograd = thread_name().rfind("pt_autograd", 0) == 0;
  if (in_autograd) hurry();
  Lock lock(queue.mutex);
  bool long_enough = queue.jobs.size() > LONGEST_BACKLOG;
  lock.unlock();
  if (long_enough) wait_for(OWN_STREAM);
}

bool has_jobs(Stream stream) {
  Lock lock(queue.mutex);
  auto is_its = [&](const Job& job) { return job.stream == stream; };
  return std::any_of(queue.running.begin(), queue.running.end(), is_its) ||
         std::any_of(queue.jobs.begin(), queue.jobs.end(), is_its);
}

Answer ask(std::string request) {
  Answer answer;
  await({Job::REQUEST, OWN_STREAM, nullptr, nullptr, std::move(request), &answer}, answer);
  return answer;
}

void keep_failure(const std::string& failure) {
  Lock lock(queue.mutex);
  if (queue.failure.empty()) queue.failure = failure;
}

std::string take_failure() {
  Lock lock(queue.mutex);
  return std::exchange(queue.failure, "");
}

// Answers the last request, and waits for the next.
EXPORT const char* sim_next_request(const char* failure, Precedent precedent) {
  on_device_thread = true;
  Lock lock(queue.mutex);
  if (!queue.running.empty()) finish_request(failure, precedent);
  while (true) {
    auto job = run_native_jobs();
    if (job == queue.jobs.end()) {
      sleep_until_posted(lock);
    } else if (!queue.urgent) {
      queue.wake_device.wait_for(lock, LONGEST_GATHERING, [] { return queue.urgent; });
      queue.urgent = true;
    } else {
      queue.running.splice(queue.running.end(), queue.jobs, job);
      if (job->kind == Job::REQUEST) return job->request.c_str();
      lock.unlock();
      job->work();
      lock.lock();
      queue.running.clear();
    }
  }
}
