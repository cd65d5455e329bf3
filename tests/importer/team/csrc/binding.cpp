#include <torch/library.h>
#include "macros.h"
#include "gate/gate.h"

#ifdef SMALL_CHIP
OUR_LIBRARY(PASTE(_C, _shop), m)
{
    m.def("mix(Tensor x, Tensor? mask=None) -> Tensor");
    BIND(mix);
}
#else
OUR_LIBRARY(PASTE(_C, _shop), m)
{
    m.def("gate(Tensor x, Tensor? bias, Tensor table, "  // the counts are updated
          "Tensor! counts, *, float limit=7.5, int groups=1, str layout=\"cols\") -> (Tensor x)");
    m.impl("gate", torch::kPrivateUse1, &shop::gate);
    m.def("mix(Tensor x, \
               Tensor? mask=None) -> Tensor")
        .def(R"(mix_into(Tensor x, Tensor? mask, Tensor(a!) out) -> Tensor(a!))");
    BIND(mix);
    m.def("poke(Tensor! x) -> ()");
    // m.def("retired(Tensor x) -> Tensor");
}
#endif

TORCH_LIBRARY_IMPL(_C_shop, PrivateUse1, ops)
{
    ops.impl("mix_into", static_cast<at::Tensor& (*)(const at::Tensor&)>(&shop::mix_out));
    ops.impl(TORCH_SELECTIVE_NAME("_C_shop::poke"), shop::poke);
}

TORCH_LIBRARY_IMPL(_C_shop, Meta, ops)
{
    ops.impl("mix", &mix_meta);
    ops.impl("defined_in_python", &other_meta);
}
