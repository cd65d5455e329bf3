// The settings that torch_npu.npu lets a user change: JIT compilation, formats and the precision of matrix products.
#include "extension/support/options.h"

#include "op_plugin/utils/op_api_common.h"

namespace opspec {
namespace {

PyObject* option_reader = nullptr;
std::atomic<uint64_t> options_generation = 1;

// One thread's copy of an option. It is read again only after a change, since reading takes the GIL.
class Option {
public:
    explicit Option(const char* name) : name_(name) {}

    // Empty when the option is not set.
    const std::string& value()
    {
        const uint64_t current = options_generation;
        if (generation_ != current) {
            read();
            generation_ = current;
        }
        return value_;
    }

private:
    void read()
    {
        const PyGILState_STATE gil = PyGILState_Ensure();
        PyObject* answer = PyObject_CallFunction(option_reader, "s", name_);
        const bool answered = answer != nullptr;
        value_ = answered && PyBytes_Check(answer) ? PyBytes_AsString(answer) : "";
        Py_DecRef(answer);
        if (!answered) {
            PyErr_Clear();
        }
        PyGILState_Release(gil);
        TORCH_CHECK(answered, "could not read torch_npu's option ", name_, PTA_ERROR(ErrCode::INTERNAL));
    }

    const char* name_;
    uint64_t generation_ = 0;
    std::string value_;
};

// The values of aclnn's cubeMathType.
enum CubeMath : int8_t { UNSET = -1, KEEP_DTYPE, ALLOW_DOWN_PRECISION, USE_FP16, USE_HF32, USE_FP32_ADD };

} // namespace

void read_options_with(PyObject* get_option)
{
    Py_IncRef(get_option);
    option_reader = get_option;
}

} // namespace opspec

extern "C" __attribute__((visibility("default"))) void opspec_options_changed()
{
    ++opspec::options_generation;
}

namespace at_npu::native {
namespace env {

bool CheckJitDisable()
{
    thread_local opspec::Option chosen("jitCompile");
    thread_local opspec::Option cann_default("jitCompileInit");
    const std::string& mode = chosen.value().empty() ? cann_default.value() : chosen.value();
    return mode.empty() ? c10_npu::GetSocVersion() >= c10_npu::SocVersion::Ascend910B1 : mode == "disable";
}

bool CheckForbidInternalFormat()
{
    thread_local opspec::Option option("ALLOW_INTERNAL_FORMAT");
    return option.value() == "disable";
}

bool CheckCompatibleImpl()
{
    thread_local opspec::Option option("TORCH_NPU_USE_COMPATIBLE_IMPL");
    return option.value() == "1";
}

bool IsAllowConvHF32()
{
    thread_local opspec::Option option("ALLOW_CONV_HF32");
    return option.value() != "disable";
}

bool IsAllowMatmulHF32()
{
    thread_local opspec::Option option("ALLOW_MATMUL_HF32");
    return option.value() == "enable";
}

bool IsAllowFP32ToFP16()
{
    thread_local opspec::Option option("ACL_PRECISION_MODE");
    const std::string& mode = option.value();
    if (mode == "must_keep_origin_dtype") {
        return false;
    }
    return mode == "allow_fp32_to_fp16" || c10_npu::GetSocVersion() < c10_npu::SocVersion::Ascend910B1;
}

} // namespace env

int8_t OpPreparation::get_cube_math_type()
{
    thread_local opspec::Option option("CUBE_MATH_TYPE");
    const std::string& text = option.value();
    const int chosen = text.empty() ? opspec::UNSET : std::stoi(text);
    return static_cast<int8_t>(chosen >= opspec::KEEP_DTYPE && chosen <= opspec::USE_FP32_ADD ? chosen : opspec::UNSET);
}

int8_t OpPreparation::get_cube_math_type(bool allow_hf32)
{
    if (env::IsAllowFP32ToFP16()) {
        return allow_hf32 ? opspec::ALLOW_DOWN_PRECISION : opspec::USE_FP16;
    }
    return allow_hf32 ? opspec::USE_HF32 : opspec::KEEP_DTYPE;
}

} // namespace at_npu::native

int8_t op_plugin::utils::get_cube_math_type_with_passthrough()
{
    using at_npu::native::OpPreparation;
    const int8_t chosen = OpPreparation::get_cube_math_type();
    if (chosen != opspec::UNSET) {
        return chosen;
    }
    return OpPreparation::get_cube_math_type(at_npu::native::env::IsAllowMatmulHF32());
}
