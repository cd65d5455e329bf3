// Launches an aclnn kernel. Most extensions carry a header like this, with the same names as op-plugin's.
#pragma once

#include <dlfcn.h>

#include <ATen/core/Tensor.h>
#include <ATen/ops/empty.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>

struct aclTensor;
struct aclOpExecutor;

inline void* GetOpApiFuncAddr(const char* name)
{
    for (const char* file : {"libcust_opapi.so", "libopapi.so"}) {
        void* library = dlopen(file, RTLD_LAZY);
        if (void* function = library == nullptr ? nullptr : dlsym(library, name)) {
            return function;
        }
    }
    TORCH_CHECK(false, name, " is in neither libcust_opapi.so nor libopapi.so");
}

template <typename Result, typename... Args>
Result CallOpApi(const char* name, Args... args)
{
    return reinterpret_cast<Result (*)(Args...)>(GetOpApiFuncAddr(name))(args...);
}

inline aclDataType AclDataTypeOf(const at::Tensor& tensor)
{
    switch (tensor.scalar_type()) {
        case at::kFloat: return ACL_FLOAT;
        case at::kHalf: return ACL_FLOAT16;
        case at::kBFloat16: return ACL_BF16;
        case at::kChar: return ACL_INT8;
        default: TORCH_CHECK(false, "the kernels do not take ", tensor.scalar_type());
    }
}

inline aclFormat AclFormatOf(const at::Tensor& tensor)
{
    switch (tensor.dim()) {
        case 3: return ACL_FORMAT_NCL;
        case 4: return ACL_FORMAT_NCHW;
        case 5: return ACL_FORMAT_NCDHW;
        default: return ACL_FORMAT_ND;
    }
}

inline aclTensor* ConvertType(const at::Tensor& tensor)
{
    const int64_t stored = tensor.storage().nbytes() / tensor.itemsize();
    return CallOpApi<aclTensor*>("aclCreateTensor", tensor.sizes().data(), uint64_t(tensor.dim()),
                                 AclDataTypeOf(tensor), tensor.strides().data(), tensor.storage_offset(),
                                 AclFormatOf(tensor), &stored, uint64_t(1), tensor.storage().data());
}

inline aclTensor* ConvertType(const std::optional<at::Tensor>& tensor)
{
    return tensor.has_value() && tensor->defined() ? ConvertType(*tensor) : nullptr;
}

template <typename T>
T ConvertType(T value)
{
    return value;
}

inline void Release(aclTensor* tensor)
{
    if (tensor != nullptr) {
        CallOpApi<int>("aclDestroyTensor", tensor);
    }
}

template <typename T>
void Release(T)
{
}

template <typename... Args>
void LaunchOpApi(const char* plan, const char* run, const Args&... args)
{
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const auto converted = std::make_tuple(ConvertType(args)...);
    int status = std::apply([&](auto... each) { return CallOpApi<int>(plan, each..., &size, &executor); }, converted);
    if (status == 0) {
        const at::Tensor workspace = at::empty({int64_t(size)}, at::TensorOptions(at::kPrivateUse1).dtype(at::kByte));
        // `stream()` first empties torch_npu's task queue, so the kernel runs after the ops that came before it.
        status = CallOpApi<int>(run, workspace.data_ptr(), size, executor, c10_npu::getCurrentNPUStream().stream());
    }
    std::apply([](auto... each) { (Release(each), ...); }, converted);
    TORCH_CHECK(status == 0, run, " failed with status ", status);
}

#define EXEC_NPU_CMD(aclnn_api, ...) LaunchOpApi(#aclnn_api "GetWorkspaceSize", #aclnn_api, __VA_ARGS__)
