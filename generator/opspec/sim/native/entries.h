// How an aclnn kernel's arguments arrive, whatever its prototype: integer registers, float registers, then the stack.
#pragma once

#include <stdint.h>

#if defined(__x86_64__)
#define INTEGER_REGISTERS 6
#define MORE_PARAMS
#define MORE_VALUES
#elif defined(__aarch64__)
#define INTEGER_REGISTERS 8
#define MORE_PARAMS , uint64_t i6, uint64_t i7
#define MORE_VALUES , i6, i7
#else
#error "torch_npu exists for x86-64 and AArch64 only"
#endif
#define FLOAT_REGISTERS 8

#define REGISTER_PARAMS                                                                       \
  uint64_t i0, uint64_t i1, uint64_t i2, uint64_t i3, uint64_t i4, uint64_t i5 MORE_PARAMS, \
      double f0, double f1, double f2, double f3, double f4, double f5, double f6, double f7
#define FRAME {{i0, i1, i2, i3, i4, i5 MORE_VALUES}, {f0, f1, f2, f3, f4, f5, f6, f7}, __builtin_dwarf_cfa()}

struct Frame {
  uint64_t integers[INTEGER_REGISTERS];
  double floats[FLOAT_REGISTERS];
  const void* stack;
};

#ifdef __cplusplus
extern "C" {
#endif
int plan_kernel(const char* name, const struct Frame* frame);
int run_kernel(void* workspace, uint64_t size, void* executor, void* stream);
void* unless_hidden(const char* name, void* function);
#ifdef __cplusplus
}
#endif
