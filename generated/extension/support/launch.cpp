#include "extension/support/launch.h"

#include <forward_list>

#include "extension/support/compat.h"
#include "extension/support/errors.h"
#include "extension/support/kernel_search.h"
#include "torch_npu/csrc/core/npu/NPUCachingAllocator.h"

namespace opspec {
namespace {

// Calls one of CANN's optional per-thread hooks, where the installed version has it.
template <typename... Args>
void call_hook(void* hook, Args... args)
{
    if (hook != nullptr) {
        reinterpret_cast<void (*)(Args...)>(hook)(args...);
    }
}

void release_arena()
{
    static void* const release = GetOpApiFuncAddr("ReleaseHugeMem");
    call_hook<void*, bool>(release, nullptr, false);
}

void check_status(const char* kernel, int status)
{
    if (status != 0) {
        raise_kernel_failure(kernel, status);
    }
}

} // namespace

Kernel Kernel::require(const char* name)
{
    const KernelSearch search = search_for_kernel(name);
    TORCH_CHECK(search.found(), name, " or ", name, "GetWorkspaceSize not in ", GetOpApiLibName(),
                ", nor in a custom library. Looked in:", search.misses, OPS_ERROR(ErrCode::PTR));
    return {name, search.plan, search.run};
}

Kernel Kernel::find_or_fall_back(const char* name)
{
    const KernelSearch search = search_for_kernel(name);
    TORCH_CHECK(search.found() || !c10_npu::IsAclnnOnly(), name,
                " is not in the installed CANN, and this SoC runs only aclnn kernels. Looked in:", search.misses,
                OPS_ERROR(ErrCode::NOT_SUPPORT));
    return {name, search.plan, search.run};
}

// What must outlive the call when the task queue is on.
struct Launch::Task {
    struct Handle {
        void* address;
        void (*release)(void*);
    };

    template <typename T>
    T* own(T* handle)
    {
        if (handle != nullptr) {
            handles.push_back({handle, [](void* address) { Release(static_cast<T*>(address)); }});
        }
        return handle;
    }

    ~Task()
    {
        for (const Handle& handle : handles) {
            handle.release(handle.address);
        }
    }

    int run() const
    {
        InitExecSubTheadCtx(stream);
        const int status = reinterpret_cast<OpApiFunc>(kernel->run)(workspace, workspace_size, executor, stream);
        check_status(kernel->name, status);
        return status;
    }

    static int run_and_release(std::unique_ptr<Task> task)
    {
        const int status = task->run();
        task.reset();
        release_arena();
        return status;
    }

    const Kernel* kernel;
    aclrtStream stream;
    aclOpExecutor* executor;
    void* workspace;
    uint64_t workspace_size;
    c10::SmallVector<Handle, 12> handles;
    std::forward_list<std::string> texts;
};

Launch::Launch(const Kernel& kernel, bool use_cache) : kernel_(kernel), use_cache_(use_cache)
{
    stream_ = GetAclStream();
    compat::apply_determinism();
}

Launch::Launch(const Kernel& kernel, Workspace workspace) : Launch(kernel, false)
{
    callers_workspace_ = workspace;
}

Launch::~Launch()
{
    static void* const end_arena = GetOpApiFuncAddr("UnInitHugeMemThreadLocal");
    if (task_ != nullptr) {  // it was waited for, or never queued
        task_.reset();
        release_arena();
    }
    if (planning_) {
        call_hook<void*, bool>(end_arena, nullptr, false);
        UnInitCacheThreadLocal();
    }
}

aclTensor* Launch::keep(aclTensor* handle)
{
    return task_->own(handle);
}

aclTensorList* Launch::keep(aclTensorList* handle)
{
    return task_->own(handle);
}

aclScalar* Launch::keep(aclScalar* handle)
{
    return task_->own(handle);
}

aclScalarList* Launch::keep(aclScalarList* handle)
{
    return task_->own(handle);
}

aclIntArray* Launch::keep(aclIntArray* handle)
{
    return task_->own(handle);
}

aclBoolArray* Launch::keep(aclBoolArray* handle)
{
    return task_->own(handle);
}

const char* Launch::keep(const char* text)
{
    return text == nullptr ? nullptr : task_->texts.emplace_front(text).c_str();
}

const char* Launch::keep(char* text)
{
    return keep(static_cast<const char*>(text));
}

bool Launch::begin_cache_key()
{
    if (!use_cache_) {
        static void* const begin_cache = GetOpApiFuncAddr("InitPTACacheThreadLocal");
        static void* const set_key = GetOpApiFuncAddr("SetPTAHashKey");
        call_hook(begin_cache);
        call_hook<uint64_t>(set_key, 0);
        return false;
    }
    if (!CheckAndInitFunc(kernel_.name)) {
        return false;
    }
    add_param_to_buf(compat::deterministic_level());
    add_param_to_buf(at::globalContext().deterministicAlgorithms());
    AddCacheConfigParams(stream_, GetCacheParams());
    add_param_to_buf(std::string(kernel_.name));
    return true;
}

bool Launch::run_cached()
{
    return ExecuteCachedOp(stream_, kernel_.name, kernel_.run);
}

void Launch::begin_plan()
{
    static void* const begin_arena = GetOpApiFuncAddr("InitHugeMemThreadLocal");
    task_ = std::make_unique<Task>();
    planning_ = true;
    call_hook<void*, bool>(begin_arena, nullptr, false);
}

// Gives the workspace that it has allocated. A freed block goes only to later work on the same stream, so that need be
// held only until the task is queued.
c10::DataPtr Launch::prepare_task(int plan_status)
{
    check_status(kernel_.name, plan_status);
    task_->kernel = &kernel_;
    task_->stream = stream_;
    task_->executor = executor_;
    c10::DataPtr allocated;
    if (callers_workspace_.has_value()) {
        if (callers_workspace_->size < workspace_size_) {
            static void* const destroy_executor = GetOpApiFuncAddr("aclDestroyAclOpExecutor");
            call_hook(destroy_executor, executor_);
            TORCH_CHECK(false, kernel_.name, " needs a workspace of ", workspace_size_, " bytes, but was given ",
                        callers_workspace_->size, OPS_ERROR(ErrCode::PARAM));
        }
        task_->workspace = callers_workspace_->address;
        task_->workspace_size = callers_workspace_->size;
    } else {
        if (workspace_size_ != 0) {
            allocated = c10_npu::NPUCachingAllocator::get()->allocate(workspace_size_);
        }
        task_->workspace = allocated.get();
        task_->workspace_size = workspace_size_;
    }
    return allocated;
}

void Launch::enqueue(int plan_status)
{
    const c10::DataPtr workspace = prepare_task(plan_status);
    // A lone pointer fits inside the std::function, which the queue then copies without allocating.
    at_npu::native::OpCommand::RunOpApiV2(
        kernel_.name, [task = task_.release()] { return Task::run_and_release(std::unique_ptr<Task>(task)); });
}

void Launch::wait_for(int plan_status)
{
    const c10::DataPtr workspace = prepare_task(plan_status);
    at_npu::native::OpCommand::RunOpApiV2(kernel_.name, [task = task_.get()] { return task->run(); }, /*sync=*/true);
}

} // namespace opspec
