#ifndef OPSPEC_OPTIONS_H
#define OPSPEC_OPTIONS_H

#include <torch/csrc/python_headers.h>

namespace opspec {

// `get_option` is torch_npu._C._npu_getOption: only Python can read torch_npu's options.
void read_options_with(PyObject* get_option);

} // namespace opspec

#endif
