#include "extension/support/launch.h"

#include <forward_list>

#include "extension/support/errors.h"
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

void check_status(const char* kernel, int status)
{
    if (status != 0) {
        raise_kernel_failure(kernel, status);
    }
}

} // namespace

Kernel::Kernel(const char* kernel_name)
    : name(kernel_name),
      plan(GetOpApiFuncAddr((std::string(kernel_name) + "GetWorkspaceSize").c_str())),
      run(GetOpApiFuncAddr(kernel_name))
{
}

void Kernel::check_fallback_allowed() const
{
    TORCH_CHECK(!c10_npu::IsAclnnOnly(), name, " is not in the installed CANN, and this SoC runs only aclnn kernels",
                OPS_ERROR(ErrCode::NOT_SUPPORT));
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

    static int run(std::unique_ptr<Task> task)
    {
        static void* const release_arena = GetOpApiFuncAddr("ReleaseHugeMem");
        const Kernel& kernel = *task->kernel;
        InitExecSubTheadCtx(task->stream);
        const auto run_kernel = reinterpret_cast<OpApiFunc>(kernel.run);
        const int status = run_kernel(task->workspace, task->workspace_size, task->executor, task->stream);
        check_status(kernel.name, status);
        task.reset();
        call_hook<void*, bool>(release_arena, nullptr, false);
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
    TORCH_CHECK(kernel.present(), kernel.name, " or ", kernel.name, "GetWorkspaceSize not in ", GetOpApiLibName(),
                ": the installed CANN lacks this kernel", OPS_ERROR(ErrCode::PTR));
    stream_ = GetAclStream();
    at_npu::native::ApplyDeterministicLevel(c10_npu::GetDeterministicLevel(),
                                            at::globalContext().deterministicAlgorithms(), true);
}

Launch::~Launch()
{
    static void* const end_arena = GetOpApiFuncAddr("UnInitHugeMemThreadLocal");
    task_.reset();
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
    add_param_to_buf(c10_npu::GetDeterministicLevel());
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

void Launch::enqueue(int plan_status)
{
    check_status(kernel_.name, plan_status);
    // A freed block goes only to later work on the same stream, so it is held just until the task is queued.
    c10::DataPtr workspace;
    if (workspace_size_ != 0) {
        workspace = c10_npu::NPUCachingAllocator::get()->allocate(workspace_size_);
    }
    task_->kernel = &kernel_;
    task_->stream = stream_;
    task_->executor = executor_;
    task_->workspace = workspace.get();
    task_->workspace_size = workspace_size_;
    // A lone pointer fits inside the std::function, which the queue then copies without allocating.
    at_npu::native::OpCommand::RunOpApiV2(kernel_.name,
                                          [task = task_.release()] { return Task::run(std::unique_ptr<Task>(task)); });
}

} // namespace opspec

bool check_aclnn_kernel_available(std::string aclnn_name)
{
    return opspec::Kernel(aclnn_name.c_str()).present();
}
