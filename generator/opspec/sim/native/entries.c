// The symbols of each aclnn kernel. Two are indirect functions, so dlsym asks whether the kernel is hidden.
#include "entries.h"

#define VISIBLE __attribute__((visibility("default")))

// Serving code asks a kernel for its largest workspace before it captures a graph. The caller has zeroed the answer.
static int no_workspace(void) { return 0; }

#define KERNEL(name)                                                          \
  static int plan_##name(REGISTER_PARAMS) {                                   \
    struct Frame frame = FRAME;                                               \
    return plan_kernel(#name, &frame);                                        \
  }                                                                           \
  static void* find_plan_##name(void) { return unless_hidden(#name, plan_##name); } \
  static void* find_run_##name(void) { return unless_hidden(#name, run_kernel); }   \
  VISIBLE int name##GetWorkspaceSize(void) __attribute__((ifunc("find_plan_" #name))); \
  VISIBLE int name##GetMaxWorkspaceSize(void) __attribute__((alias("no_workspace"))); \
  VISIBLE int name(void) __attribute__((ifunc("find_run_" #name)));

#include "kernels.inc"
