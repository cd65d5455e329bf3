// What OPS_ERROR and TORCH_NPU_WARN expand to.
#include <unistd.h>

#include "op_plugin/utils/op_api_common.h"

namespace opspec {
namespace {

long number_in_environment(const char* name)
{
    const char* text = std::getenv(name);
    return text == nullptr ? 0 : std::strtol(text, nullptr, 10);
}

const char* describe(ErrCode code)
{
    switch (code) {
        case ErrCode::SUC: return "success";
        case ErrCode::PARAM: return "invalid parameter";
        case ErrCode::TYPE: return "invalid type";
        case ErrCode::VALUE: return "invalid value";
        case ErrCode::PTR: return "invalid pointer";
        case ErrCode::MEMORY: return "memory error";
        case ErrCode::NOT_SUPPORT: return "feature not supported";
        case ErrCode::NOT_FOUND: return "resource not found";
        case ErrCode::UNAVAIL: return "resource unavailable";
        case ErrCode::ACL: return "call acl api failed";
        default: return "internal error";
    }
}

} // namespace
} // namespace opspec

// The layout is torch_npu's, since Huawei's log tools and documentation go by the ERR number.
std::string formatErrorCode(SubModule submodule, ErrCode code)
{
    if (opspec::number_in_environment("TORCH_NPU_COMPACT_ERROR_OUTPUT") != 0) {
        return "";
    }
    static constexpr const char* submodules[] = {"PTA", "OPS", "DIST", "GRAPH", "PROF"};
    int device = -1;
    c10_npu::GetDevice(&device);
    const std::time_t now = std::time(nullptr);
    std::tm local{};
    char when[32];
    std::strftime(when, sizeof(when), "%Y-%m-%d-%H:%M:%S", localtime_r(&now, &local));
    char text[192];
    std::snprintf(text, sizeof(text), "\n[ERROR] %s (PID:%d, Device:%d, RankID:%d) ERR%02d%03d %s %s", when, getpid(),
                  device, static_cast<int>(c10_npu::option::OptionsManager::GetRankId()), static_cast<int>(submodule),
                  static_cast<int>(code), submodules[static_cast<int>(submodule)], opspec::describe(code));
    return text;
}

// torch_npu writes its warnings to stderr, bypassing Python's `warnings`.
void warn_(const c10::Warning& warning)
{
    const char* name = "TORCH_NPU_WARNING_DISABLE";
    if (opspec::number_in_environment(std::getenv(name) ? name : "TORCH_NPU_DISABLED_WARNING") != 1) {
        c10::WarningHandler().process(warning);
    }
}
