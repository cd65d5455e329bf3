// Which SoC and which CANN this process has.
#include "extension/support/cann_order.h"
#include "extension/support/compat.h"
#include "extension/support/runtime.h"
#include "op_plugin/utils/op_api_common.h"
#include "torch_npu/csrc/core/npu/GetCANNInfo.h"

namespace opspec {
namespace {

c10_npu::SocVersion detect_soc()
{
#define SOC(name) {#name, c10_npu::SocVersion::name}
    static constexpr std::pair<std::string_view, c10_npu::SocVersion> known[] = {
        SOC(Ascend910PremiumA), SOC(Ascend910ProA),  SOC(Ascend910A),     SOC(Ascend910ProB),  SOC(Ascend910B),
        SOC(Ascend310P1),       SOC(Ascend310P2),    SOC(Ascend310P3),    SOC(Ascend310P4),    SOC(Ascend310P5),
        SOC(Ascend310P7),       SOC(Ascend910B1),    SOC(Ascend910B2),    SOC(Ascend910B2C),   SOC(Ascend910B3),
        SOC(Ascend910B4),       SOC(Ascend910B4_1),  SOC(Ascend310B1),    SOC(Ascend310B2),    SOC(Ascend310B3),
        SOC(Ascend310B4),       SOC(Ascend910_9391), SOC(Ascend910_9392), SOC(Ascend910_9381), SOC(Ascend910_9382),
        SOC(Ascend910_9372),    SOC(Ascend910_9362), {"Ascend910_9363", compat::ascend910_9363},
    };
#undef SOC
    const auto get_name = runtime_function<const char*()>("aclrtGetSocName");
    const char* reported = get_name ? get_name() : nullptr;
    TORCH_CHECK(reported != nullptr, "CANN did not name the SoC", PTA_ERROR(ErrCode::ACL));
    std::string name = reported;
    if (name.starts_with("Ascend950")) {
        return c10_npu::SocVersion::Ascend950;
    }
    std::replace(name.begin(), name.end(), '-', '_');
    for (const auto& [known_name, soc] : known) {
        if (known_name == name) {
            return soc;
        }
    }
    TORCH_CHECK(false, "the extension does not know the SoC ", reported, PTA_ERROR(ErrCode::NOT_SUPPORT));
}

} // namespace
} // namespace opspec

const c10_npu::SocVersion& c10_npu::GetSocVersion()
{
    static const SocVersion soc = opspec::detect_soc();
    return soc;
}

bool c10_npu::IsAclnnOnly()
{
    return GetSocVersion() >= SocVersion::Ascend950;
}

bool IsGteCANNVersion(const std::string version, const std::string module)
{
    const auto wanted = opspec::cann::order(version);
    TORCH_CHECK(!wanted || wanted->front() > 8 || version >= "8.1.RC1", "torch_npu cannot compare with CANN ",
                version, ": CANN reports its version only from 8.1.RC1", PTA_ERROR(ErrCode::VALUE));
    const auto installed = opspec::cann::order(GetCANNVersion(module));
    return wanted && installed && *installed >= *wanted;
}
