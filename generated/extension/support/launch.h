// op-plugin's macros for aclnn kernels, rebuilt on what libtorch_npu.so exports. The wheel's own EXEC_NPU_CMD_EXT is
// not used because it launches a kernel whose GetWorkspaceSize has failed.
#ifndef OPSPEC_LAUNCH_H
#define OPSPEC_LAUNCH_H

#include "op_plugin/utils/op_api_common.h"

namespace opspec {

// An aclnn kernel's two functions. They are null when no library has it.
struct Kernel {
    // Raises if it is missing. A static variable that it was to fill stays empty, so the next call searches again.
    static Kernel require(const char* name);
    // Raises only on a SoC that has no aclop to fall back to.
    static Kernel find_or_fall_back(const char* name);

    bool present() const
    {
        return plan != nullptr && run != nullptr;
    }

    const char* name;
    void* plan;  // aclnnXGetWorkspaceSize
    void* run;   // aclnnX
};

// Memory of the caller's for a kernel to work in.
struct Workspace {
    void* address;
    uint64_t size;
};

// One launch. It plans on the calling thread in every task-queue mode, so that a rejection raises in the caller.
class Launch {
public:
    Launch(const Kernel& kernel, bool use_cache);
    Launch(const Kernel& kernel, Workspace workspace);
    Launch(const Launch&) = delete;
    Launch& operator=(const Launch&) = delete;
    ~Launch();

    template <typename... Args>
    void operator()(const Args&... args)
    {
        if (begin_cache_key()) {
            (add_param_to_buf(args), ...);
            if (run_cached()) {
                return;
            }
        }
        begin_plan();
        enqueue(plan(keep(ConvertType(args))...));
    }

    // Waits for the kernel, and gives its arguments as it left them. They last as long as the launch.
    template <typename... Args>
    auto run_and_wait(const Args&... args)
    {
        begin_cache_key();
        begin_plan();
        const auto converted = std::make_tuple(keep(ConvertType(args))...);
        wait_for(std::apply([this](auto... each) { return plan(each...); }, converted));
        return converted;
    }

private:
    struct Task;

    template <typename... Converted>
    int plan(Converted... converted)
    {
        static_assert((std::is_scalar_v<Converted> && ...), "a kernel argument has a type that has no aclnn form");
        using Plan = int (*)(Converted..., uint64_t*, aclOpExecutor**);
        return reinterpret_cast<Plan>(kernel_.plan)(converted..., &workspace_size_, &executor_);
    }

    // These hold an argument until the kernel has run, which may be after the caller has returned.
    aclTensor* keep(aclTensor* handle);
    aclTensorList* keep(aclTensorList* handle);
    aclScalar* keep(aclScalar* handle);
    aclScalarList* keep(aclScalarList* handle);
    aclIntArray* keep(aclIntArray* handle);
    aclBoolArray* keep(aclBoolArray* handle);
    const char* keep(const char* text);
    const char* keep(char* text);

    template <typename T>
    T keep(T value)
    {
        return value;
    }

    bool begin_cache_key();
    bool run_cached();
    void begin_plan();
    c10::DataPtr prepare_task(int plan_status);
    void enqueue(int plan_status);
    void wait_for(int plan_status);

    const Kernel& kernel_;
    const bool use_cache_;
    std::optional<Workspace> callers_workspace_;
    aclrtStream stream_ = nullptr;
    uint64_t workspace_size_ = 0;
    aclOpExecutor* executor_ = nullptr;
    bool planning_ = false;
    std::unique_ptr<Task> task_;
};

// A launch that has been waited for. A kernel reports an output's real shape by changing the aclTensor that it got.
template <typename... Args>
class FinishedLaunch {
public:
    FinishedLaunch(const Kernel& kernel, const Args&... args)
        : launch_(kernel, false), converted_(launch_.run_and_wait(args...))
    {
    }

    template <size_t Index>
    auto Get() const
    {
        return std::get<Index>(converted_);
    }

private:
    Launch launch_;
    decltype(launch_.run_and_wait(std::declval<const Args&>()...)) converted_;
};

} // namespace opspec

#undef DO_COMPATIBILITY
#define DO_COMPATIBILITY(aclnn_api, fallback)                                            \
    do {                                                                                 \
        static const auto opspec_kernel = opspec::Kernel::find_or_fall_back(#aclnn_api); \
        if (!opspec_kernel.present()) {                                                  \
            return fallback;                                                             \
        }                                                                                \
    } while (false)

// `how` is a Workspace, or whether to use CANN's cache of executors.
#define OPSPEC_LAUNCH(name, how, ...)                                    \
    do {                                                                 \
        static const auto opspec_kernel = opspec::Kernel::require(name); \
        opspec::Launch{opspec_kernel, how}(__VA_ARGS__);                 \
    } while (false)

#undef EXEC_NPU_CMD
#define EXEC_NPU_CMD(aclnn_api, ...) OPSPEC_LAUNCH(#aclnn_api, true, __VA_ARGS__)

// Despite its name, all that this variant skips in op-plugin is CANN's cache of executors.
#undef EXEC_NPU_NO_FORMAT_CHECK_CMD
#define EXEC_NPU_NO_FORMAT_CHECK_CMD(aclnn_api, ...) OPSPEC_LAUNCH(#aclnn_api, false, __VA_ARGS__)

#undef EXEC_NPU_CMD_SYNC
#define EXEC_NPU_CMD_SYNC(aclnn_api, ...)                                          \
    opspec::FinishedLaunch(                                                        \
        []() -> const opspec::Kernel& {                                            \
            static const auto opspec_kernel = opspec::Kernel::require(#aclnn_api); \
            return opspec_kernel;                                                  \
        }(),                                                                       \
        __VA_ARGS__)

#endif
