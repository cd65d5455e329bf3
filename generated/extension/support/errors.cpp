// The error for a failed kernel, and what OPS_ERROR and TORCH_NPU_WARN expand to.
#include "extension/support/errors.h"

#include <unistd.h>

#include "extension/support/runtime.h"
#include "op_plugin/utils/op_api_common.h"

namespace opspec {
namespace {

long number_in_environment(const char* name, long unset = 0)
{
    const char* text = std::getenv(name);
    return text == nullptr ? unset : std::strtol(text, nullptr, 10);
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

// The runtime's codes for a fault of the device. Older releases of torch_npu lack some of their macros.
enum DeviceFault {
    kTaskAborted = 107022,
    kMemoryFault = 507053,
    kMultiBitEcc = 507054,
    kSuspectMemory = 507055,
    kLinkFault = 507056,
    kSuspectRemote = 507057,
    kRetryFailed = 507904,
};

bool has_uncorrectable_memory()
{
    const auto query = runtime_function<aclError(int32_t, aclrtMemUceInfo*, size_t, size_t*)>("aclrtGetMemUceInfo");
    int device = 0;
    c10_npu::GetDevice(&device);
    std::vector<aclrtMemUceInfo> regions(MAX_MEM_UCE_INFO_ARRAY_SIZE);
    size_t count = 0;
    return query != nullptr && query(device, regions.data(), regions.size(), &count) == ACL_ERROR_NONE && count > 0;
}

// The words by which training frameworks recognise a fault that they can recover from, or none.
std::string device_fault(int code, const std::string& detail)
{
    switch (code) {
        case kTaskAborted: return "FORCE STOP";
        case kMemoryFault: return has_uncorrectable_memory() ? "UCE ERROR" : "";
        case kSuspectMemory: return "SUSPECT MEM ERROR";
        case kLinkFault: return c10_npu::IsAclnnOnly() ? "UB LINK ERROR" : "HCCS LINK ERROR";
        case kSuspectRemote: return "SUSPECT REMOTE ERROR";
        case kRetryFailed: return "HCCL OP RETRY FAILED";
        case kMultiBitEcc: {
            constexpr std::string_view label = "time us= ";
            const size_t found = detail.find(label);
            const std::string rest = found == detail.npos ? "" : detail.substr(found + label.size());
            return "HBM MULTI BIT ECC ERROR. time is " + rest.substr(0, rest.find_first_not_of("0123456789"));
        }
        default: return "";
    }
}

// CANN's releases differ in which of the two they report.
bool is_out_of_memory(const std::string& message)
{
    return message.find("EL0004") != message.npos || message.find("Failed to allocate") != message.npos;
}

} // namespace

void raise_kernel_failure(const char* kernel, int status)
{
    // A kernel reports a fault of the device as an error of its own. The runtime keeps the cause for the thread.
    const auto peek = runtime_function<aclError(aclrtLastErrLevel)>("aclrtPeekAtLastError");
    const int cause = peek == nullptr ? ACL_ERROR_NONE : peek(ACL_RT_THREAD_LEVEL);
    const int code = cause == ACL_ERROR_NONE ? status : cause;
    // This also hands the text to the task queue, which raises in the caller's thread if the launch was queued.
    const char* reported = c10_npu::c10_npu_get_error_message();
    const std::string detail = reported == nullptr ? "" : reported;

    std::string message = c10::str("call ", kernel, " failed");
    if (const std::string fault = device_fault(code, detail); !fault.empty()) {
        message += ", NPU function error: " + fault;
    }
    message += c10::str(", error code is ", code, OPS_ERROR(ErrCode::ACL));
    static const c10_npu::acl::AclErrorCode known;
    if (const auto meaning = known.error_code_map.find(code); meaning != known.error_code_map.end()) {
        message += "\n[Error]: " + meaning->second;
    }
    message += "\n" + detail;
    TORCH_CHECK_WITH(OutOfMemoryError, code == kTaskAborted || !is_out_of_memory(message), message);
    TORCH_CHECK(false, message);
}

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
                  device, static_cast<int>(opspec::number_in_environment("RANK", -1)), static_cast<int>(submodule),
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
