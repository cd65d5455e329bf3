// Graphs. While a stream is captured its jobs are kept, with every host value in them, instead of being run.
#include <algorithm>
#include <thread>
#include <utility>

#include "standin.h"

enum class CaptureMode { GLOBAL, THREAD_LOCAL, RELAXED };
using Tasks = std::shared_ptr<std::vector<Job>>;

struct Graph {
  uint32_t id;
  Stream origin;
  CaptureMode mode;
  std::thread::id thread;
  std::vector<Job> tasks;              // of all its streams, in the order in which they came
  std::map<Stream, Progress> streams;  // those that are being captured, each with what it has waited for
};

namespace {

constexpr int STREAM_UNJOINED = 107025;
constexpr int MODEL_CAPTURED = 107026;
constexpr int STREAM_ALREADY_CAPTURED = 107027;
constexpr int STREAM_NOT_CAPTURED = 107029;
constexpr int CAPTURE_UNMATCHED = 107036;
constexpr int WRONG_THREAD = 107038;
constexpr int UPDATE_FAILED = 107040;

// The tasks that a stream gives between the start and the end of a group, or of an update to `replaces`.
struct OpenGroup {
  Tasks tasks, replaces;
  size_t launches = 0;  // that an update must have
};

struct Group {
  std::weak_ptr<std::vector<Job>> tasks;
  size_t launches;
};

struct Graphs {
  std::mutex mutex;
  std::map<const Graph*, std::shared_ptr<Graph>> all;
  std::map<Stream, std::shared_ptr<Graph>> capturing;
  std::map<Stream, OpenGroup> open_groups;
  std::map<const void*, Group> groups;
  uint32_t count = 0;
};

Graphs& graphs = immortal<Graphs>();
thread_local CaptureMode thread_mode = CaptureMode::GLOBAL;

Graph* graph_of(Stream stream) {
  auto found = graphs.capturing.find(stream);
  return found == graphs.capturing.end() ? nullptr : found->second.get();
}

void add_task(Graph& graph, Job job) {
  ++graph.streams[job.stream][job.stream];
  graph.tasks.push_back(std::move(job));
}

bool all_joined(Graph& graph) {
  Progress& seen = graph.streams[graph.origin];
  for (auto& [stream, progress] : graph.streams) {
    if (seen[stream] < progress[stream]) return false;
  }
  return true;
}

size_t launches_in(const Tasks& tasks) {
  return std::count_if(tasks->begin(), tasks->end(), [](const Job& job) { return job.kind == Job::REQUEST; });
}

}  // namespace

// Posts the job, unless its stream is captured. Says whether it was.
bool submit(Job job) {
  Lock lock(graphs.mutex);
  if (auto open = graphs.open_groups.find(job.stream); open != graphs.open_groups.end()) {
    open->second.tasks->push_back(std::move(job));
    return true;
  }
  if (Graph* graph = graph_of(job.stream)) {
    add_task(*graph, std::move(job));
    return true;
  }
  lock.unlock();
  post(std::move(job));
  return false;
}

bool is_capturing(Stream stream) {
  Lock lock(graphs.mutex);
  return graph_of(stream) != nullptr;
}

bool is_capturing(const CapturePoint& point) {
  Lock lock(graphs.mutex);
  std::shared_ptr<Graph> graph = point.graph.lock();
  return graph && !graph->streams.empty();
}

bool any_capture() {
  Lock lock(graphs.mutex);
  return !graphs.capturing.empty();
}

// Whether this thread may not make a call that blocks and that no graph can hold, such as a synchronous copy.
bool capture_forbids_blocking() {
  Lock lock(graphs.mutex);
  for (const auto& [stream, graph] : graphs.capturing) {
    CaptureMode mode = std::max(graph->mode, thread_mode);
    bool is_own = graph->thread == std::this_thread::get_id();
    if (mode == CaptureMode::GLOBAL || (mode == CaptureMode::THREAD_LOCAL && is_own)) return true;
  }
  return false;
}

CapturePoint capture_point(Stream stream) {
  Lock lock(graphs.mutex);
  Graph* graph = graph_of(stream);
  return graph ? CapturePoint{graphs.capturing[stream], graph->streams[stream]} : CapturePoint{};
}

// A stream that waits for an event of a capture becomes part of that capture.
void follow(const CapturePoint& point, Stream stream) {
  Lock lock(graphs.mutex);
  std::shared_ptr<Graph> graph = point.graph.lock();
  if (!graph || graph->streams.empty()) return;
  if (graphs.capturing.try_emplace(stream, graph).first->second != graph) return;
  Progress& progress = graph->streams[stream];
  for (auto [other, count] : point.progress) progress[other] = std::max(progress[other], count);
}

EXPORT int aclmdlRICaptureBegin(Stream stream, CaptureMode mode) {
  if (std::strcmp(setting("OPSPEC_SIM_GRAPHS"), "1") != 0) {
    // torch_npu takes "feature not supported" for a warning, and then fails an assertion.
    return fail(INVALID_PARAM, std::string(setting("OPSPEC_SIM_SOC")) + " cannot capture graphs");
  }
  Lock lock(graphs.mutex);
  if (graph_of(stream)) return fail(STREAM_ALREADY_CAPTURED, "the stream is already being captured");
  auto graph = std::make_shared<Graph>(Graph{++graphs.count, stream, mode, std::this_thread::get_id()});
  graph->streams[stream] = {};
  graphs.all[graph.get()] = graphs.capturing[stream] = graph;
  return OK;
}

EXPORT int aclmdlRICaptureGetInfo(Stream stream, int* active, Graph** graph) {
  Lock lock(graphs.mutex);
  *graph = graph_of(stream);
  *active = *graph != nullptr;
  return OK;
}

EXPORT int aclmdlRICaptureEnd(Stream stream, Graph** captured) {
  Lock lock(graphs.mutex);
  Graph* graph = *captured = graph_of(stream);
  if (graph == nullptr) return fail(STREAM_NOT_CAPTURED, "the stream is not being captured");
  if (graph->origin != stream) return fail(CAPTURE_UNMATCHED, "the capture began on another stream");
  if (graph->mode != CaptureMode::RELAXED && graph->thread != std::this_thread::get_id()) {
    return fail(WRONG_THREAD, "the capture began on another thread");
  }
  bool joined = all_joined(*graph);
  for (const auto& [member, progress] : std::exchange(graph->streams, {})) {
    graphs.capturing.erase(member);
    graphs.open_groups.erase(member);
  }
  if (joined) return OK;
  graphs.all.erase(graph);
  return fail(STREAM_UNJOINED, "the capture ends before its stream has waited for another that took part in it");
}

EXPORT int aclmdlRICaptureThreadExchangeMode(CaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return OK;
}

EXPORT int aclmdlRIGetId(const Graph* graph, uint32_t* id) {
  *id = graph->id;
  return OK;
}

EXPORT int aclmdlRIExecuteAsync(const Graph* graph, Stream stream) {
  {
    Lock lock(graphs.mutex);
    if (graphs.all.count(graph) == 0) return fail(INVALID_PARAM, "there is no such graph");
    if (!graph->streams.empty()) return fail(MODEL_CAPTURED, "the graph is still being captured");
    if (graph_of(stream)) return fail(STREAM_ALREADY_CAPTURED, "a graph cannot be replayed into a capture");
  }
  pace();
  for (Job task : graph->tasks) {
    task.stream = stream;
    post(std::move(task));
  }
  return OK;
}

EXPORT int aclmdlRIDestroy(const Graph* graph) {
  Lock lock(graphs.mutex);
  graphs.all.erase(graph);
  return OK;
}

EXPORT int aclmdlRICaptureTaskGrpBegin(Stream stream) {
  Lock lock(graphs.mutex);
  if (graph_of(stream) == nullptr) return fail(STREAM_NOT_CAPTURED, "a task group needs a stream that is captured");
  bool opened = graphs.open_groups.try_emplace(stream, OpenGroup{std::make_shared<std::vector<Job>>()}).second;
  return opened ? OK : fail(INVALID_PARAM, "the stream already has an open task group");
}

EXPORT int aclmdlRICaptureTaskGrpEnd(Stream stream, const void** handle) {
  Lock lock(graphs.mutex);
  Graph* graph = graph_of(stream);
  if (graph == nullptr || graphs.open_groups.count(stream) == 0) {
    return fail(INVALID_PARAM, "the stream has no open task group");
  }
  Job group{Job::GROUP, stream};
  group.group = graphs.open_groups.extract(stream).mapped().tasks;
  *handle = group.group.get();
  graphs.groups[*handle] = {group.group, launches_in(group.group)};
  add_task(*graph, std::move(group));
  return OK;
}

EXPORT int aclmdlRICaptureTaskUpdateBegin(Stream stream, const void* handle) {
  Lock lock(graphs.mutex);
  const Group& group = graphs.groups[handle];
  OpenGroup update{std::make_shared<std::vector<Job>>(), group.tasks.lock(), group.launches};
  if (!update.replaces) return fail(INVALID_PARAM, "the task group's graph has been destroyed");
  if (graph_of(stream)) return fail(STREAM_ALREADY_CAPTURED, "tasks cannot be updated on a stream that is captured");
  bool opened = graphs.open_groups.try_emplace(stream, update).second;
  return opened ? OK : fail(INVALID_PARAM, "the stream is already updating a task group");
}

EXPORT int aclmdlRICaptureTaskUpdateEnd(Stream stream) {
  Lock lock(graphs.mutex);
  auto open = graphs.open_groups.find(stream);
  if (open == graphs.open_groups.end() || !open->second.replaces) {
    return fail(INVALID_PARAM, "the stream is not updating a task group");
  }
  OpenGroup update = graphs.open_groups.extract(open).mapped();
  lock.unlock();
  if (launches_in(update.tasks) != update.launches) {
    return fail(UPDATE_FAILED, "an update must launch as many kernels as its task group has");
  }
  post({Job::WORK, stream, [update] { update.replaces->swap(*update.tasks); }});
  return OK;
}
