// All that differs between the releases of torch and of torch_npu. The package's compat.py is the same for Python.
#ifndef OPSPEC_COMPAT_H
#define OPSPEC_COMPAT_H

#include <torch/version.h>

// For a build that does not go through toolchain.py, which has the same list.
#if TORCH_VERSION_MAJOR != 2 || !(TORCH_VERSION_MINOR == 7 || TORCH_VERSION_MINOR == 9 || TORCH_VERSION_MINOR == 10 || \
                                  (TORCH_VERSION_MINOR >= 12 && TORCH_VERSION_MINOR <= 14))
#error "these ops build only with torch 2.7, 2.9, 2.10, 2.12, 2.13 or 2.14"
#endif

#include <ATen/ThreadLocalPythonObjects.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/python_headers.h>

#include "extension/support/runtime.h"
#include "op_plugin/utils/op_api_common.h"

// Weak, since torch_npu 2.9.1 and 2.10.0.post4 export neither.
namespace c10_npu {
[[gnu::weak]] uint32_t GetDeterministicLevel();
}
namespace at_npu::native {
[[gnu::weak]] void ApplyDeterministicLevel(int64_t level, bool deterministic_algorithms, bool is_op_api);
}

namespace opspec::compat {

// Autograd's nodes are held by intrusive_ptr from torch 2.13 on, and by shared_ptr before.
template <typename Node, typename... Arguments>
auto make_node(Arguments&&... arguments)
{
#if TORCH_VERSION_MINOR >= 13
    return c10::make_intrusive<Node>(std::forward<Arguments>(arguments)...);
#else
    // deleteNode frees a long chain of nodes without recursion.
    return std::shared_ptr<Node>(new Node(std::forward<Arguments>(arguments)...), torch::autograd::deleteNode);
#endif
}

// A flag of compat.py's. Before torch 2.13 Python cannot remove its key, and stores False there.
inline bool is_thread_flag_set(const std::string& key)
{
    if (!at::impl::ThreadLocalPythonObjects::contains(key)) {
        return false;
    }
    const auto& flag = at::impl::ThreadLocalPythonObjects::get(key);
    return flag->ptr(&flag->pyinterpreter()) == Py_True;
}

// Pairs of 4-bit floats. torch 2.7 has no such dtype, and there they are bytes.
#if TORCH_VERSION_MINOR >= 8
inline constexpr at::ScalarType float4_pairs = at::kFloat4_e2m1fn_x2;
#else
inline constexpr at::ScalarType float4_pairs = at::kByte;
#endif

// By number, since the headers of torch_npu 2.9.1 and 2.10.0.post4 lack its name.
inline constexpr auto ascend910_9363 = static_cast<c10_npu::SocVersion>(256);

// Where torch_npu hides the level, it applies it once at start-up, and no launch depends on it.
inline uint32_t deterministic_level()
{
    return c10_npu::GetDeterministicLevel == nullptr ? 0 : c10_npu::GetDeterministicLevel();
}

// Tells CANN whether the kernel that is about to be planned must be deterministic.
inline void apply_determinism()
{
    const bool wanted = at::globalContext().deterministicAlgorithms();
    if (at_npu::native::ApplyDeterministicLevel != nullptr) {
        at_npu::native::ApplyDeterministicLevel(deterministic_level(), wanted, true);
        return;
    }
    // These releases would tell CANN only as the kernel leaves the queue, after its plan is made. torch_npu's own ops
    // may have switched the option off in between, so it is switched on for every launch.
    static std::atomic<bool> was_wanted = false;
    if (!wanted && !was_wanted) {
        return;
    }
    was_wanted = wanted;
    for (const char* name : {"aclrtCtxSetSysParamOpt", "aclrtSetSysParamOpt"}) {
        if (const auto set_option = runtime_function<aclError(aclSysParamOpt, int64_t)>(name)) {
            const aclError status = set_option(ACL_OPT_DETERMINISTIC, wanted ? 1 : 0);
            TORCH_CHECK(status == ACL_ERROR_NONE, name, " failed, error code is ", status, PTA_ERROR(ErrCode::ACL));
        }
    }
}

} // namespace opspec::compat

#endif
