// Compiled together with the example extension. Each op stands for one way in which teams write theirs.
#include <Python.h>
#include <torch/library.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include "aclnn_row_shift.h"
#include "aclrtlaunch_row_fill.h"
#include "halving.h"
#include "op_api_common.h"
#include "register/unused_header_of_cann.h"

namespace {

// Calls its kernel through CANN's header, and is registered for every device.
at::Tensor row_shift(const at::Tensor& x, int64_t places)
{
    TORCH_CHECK(places != 3, "three is unlucky");
    at::Tensor y = at::empty(x.sizes(), x.options());
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    const int narrow = places;
    TORCH_CHECK(aclnnRowShiftGetWorkspaceSize(ConvertType(x), narrow, 0.5F, ConvertType(y), &size, &executor) == 0);
    TORCH_CHECK(aclnnRowShift(nullptr, size, executor, c10_npu::getCurrentNPUStream().stream()) == 0);
    return y;
}

// Calls plain C++ in another folder, ignores an input, and has its fake in Python.
at::Tensor row_halve(const at::Tensor& x, const std::optional<at::Tensor>& unused)
{
    TORCH_CHECK(x.dim() == 1, "x must be a vector");
    at::Tensor y = at::empty({halved(x.size(0))}, x.options());
    EXEC_NPU_CMD(aclnnRowHalve, x, y);
    return y;
}

// Launches device code that only CANN's compiler can build, from torch_npu's task queue.
at::Tensor row_fill(const at::Tensor& x)
{
    at::Tensor y = at::empty(x.sizes(), x.options());
    at_npu::native::OpCommand::RunOpApi("row_fill", [data = y.data_ptr()]() -> int {
        return ACLRT_LAUNCH_KERNEL(row_fill)(1, nullptr, data);
    });
    return y;
}

// Launches a kernel that no spec declares.
at::Tensor row_turn(const at::Tensor& x)
{
    at::Tensor y = at::empty(x.sizes(), x.options());
    EXEC_NPU_CMD(aclnnRowTurnV2, x, y);
    return y;
}

} // namespace

TORCH_LIBRARY(other_rows, ops)
{
    ops.def("row_shift(Tensor x, int places) -> Tensor", &row_shift);
    ops.def("row_fill(Tensor x) -> Tensor");
    ops.def("row_turn(Tensor x) -> Tensor");
    ops.def("row_unspecified(Tensor x) -> Tensor");
    ops.impl("row_fill", c10::kPrivateUse1, &row_fill);
    ops.impl("row_turn", c10::kPrivateUse1, &row_turn);
}

// This op exists only once Python has imported the module.
PyMODINIT_FUNC PyInit_rows()
{
    static torch::Library ops(torch::Library::FRAGMENT, "other_rows", std::nullopt, __FILE__, __LINE__);
    ops.def("row_halve(Tensor x, Tensor? unused=None) -> Tensor");
    ops.impl("row_halve", c10::kPrivateUse1, &row_halve);
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, "rows"};
    return PyModule_Create(&module);
}
