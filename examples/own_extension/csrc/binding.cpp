#include <torch/library.h>

#include "row_affine/row_affine_adapter.h"
#include "row_quant/row_quant_adapter.h"

TORCH_LIBRARY(_C_rows, ops)
{
    ops.def("row_affine(Tensor x, Tensor? bias=None, float scale=1.0) -> Tensor");
    ops.impl("row_affine", c10::kPrivateUse1, &rowops::row_affine);

    ops.def("row_quant(Tensor x, int levels=127) -> (Tensor y, Tensor scale)");
    ops.impl("row_quant", c10::kPrivateUse1, &rowops::row_quant);
}

TORCH_LIBRARY_IMPL(_C_rows, Meta, ops)
{
    ops.impl("row_affine", &rowops::row_affine_meta);
    ops.impl("row_quant", &rowops::row_quant_meta);
}
