// Which SoC and which CANN this process has.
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
        SOC(Ascend910_9372),    SOC(Ascend910_9362), SOC(Ascend910_9363),
    };
#undef SOC
    // Looked up, not linked, so that the extension builds where CANN is not installed.
    void* runtime = dlopen("libascendcl.so", RTLD_LAZY);
    auto get_name = reinterpret_cast<const char* (*)()>(runtime ? dlsym(runtime, "aclrtGetSocName") : nullptr);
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

// Whether all of `text` fits the scanf `pattern`, which ends in %n.
template <typename... Numbers>
bool scan(const std::string& text, const char* pattern, Numbers*... numbers)
{
    int length = -1;
    std::sscanf(text.c_str(), pattern, numbers..., &length);
    return length == static_cast<int>(text.size());
}

// A release's place among those with its major and minor numbers, from the rest of its name. The weights are
// torch_npu's, under which 8.3.RC1.alpha001 comes after 8.3.RC1.
std::optional<int> rank_before_8_5(const std::string& rest)
{
    int number = 0;
    int alpha = 0;
    if (scan(rest, "T%d%n", &number)) {
        return (number + 1) * 100;
    }
    if (scan(rest, "RC%d%n", &number) || scan(rest, "RC%d.alpha%d%n", &number, &alpha)) {
        return 5000 + (number + 1) * 100 + alpha;
    }
    if (scan(rest, "%d%n", &number)) {
        return (number + 1) * 10000;
    }
    if (scan(rest, "%d.alpha%d%n", &number, &alpha)) {
        return (number + 1) * 10000 - 300 + alpha;
    }
    return std::nullopt;
}

std::optional<int> rank_from_8_5(const std::string& rest)
{
    int patch = 0;
    if (scan(rest, "%d%n", &patch)) {
        return patch * 1000;
    }
    for (const auto& [stage, lead] : {std::pair{"%d.alpha", 300}, {"%d.beta", 200}, {"%d.rc", 100}}) {
        const std::string prefix = stage;
        int serial = 0;
        if (scan(rest, (prefix + "%n").c_str(), &patch) || scan(rest, (prefix + "%d%n").c_str(), &patch, &serial) ||
            scan(rest, (prefix + ".%d%n").c_str(), &patch, &serial)) {
            return patch * 1000 - lead + serial;
        }
    }
    return std::nullopt;
}

struct CannVersion {
    std::pair<int, int> line;  // major and minor
    std::optional<int> rank;

    static std::optional<CannVersion> parse(std::string text)
    {
        std::replace(text.begin(), text.end(), '-', '.');
        std::pair<int, int> line;
        int length = -1;
        std::sscanf(text.c_str(), "%d.%d.%n", &line.first, &line.second, &length);
        if (length < 0) {
            return std::nullopt;
        }
        const std::string rest = text.substr(length);
        return CannVersion{line, line < std::pair{8, 5} ? rank_before_8_5(rest) : rank_from_8_5(rest)};
    }

    // Releases in one era are compared in full, and there an unreadable name comes before all others.
    int era() const
    {
        return line.first > 8 ? 3 : line == std::pair{8, 5} ? 2 : line.first == 8 && line.second < 5 ? 1 : 0;
    }

    bool at_least(const CannVersion& other) const
    {
        if (era() == 0 || era() != other.era()) {
            return line >= other.line;
        }
        return !other.rank || (rank && std::pair{line, *rank} >= std::pair{other.line, *other.rank});
    }
};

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
    const auto wanted = opspec::CannVersion::parse(version);
    TORCH_CHECK(!wanted || wanted->line.first > 8 || version >= "8.1.RC1", "torch_npu cannot compare with CANN ",
                version, ": CANN reports its version only from 8.1.RC1", PTA_ERROR(ErrCode::VALUE));
    const auto installed = opspec::CannVersion::parse(GetCANNVersion(module));
    return wanted && installed && installed->at_least(*wanted);
}
