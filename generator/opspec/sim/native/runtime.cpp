// Start-up, what the device says about itself, and the calls that have nothing to do on one simulated device.
#include <sys/prctl.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "standin.h"

extern "C" {
int PyGILState_Ensure();
void PyGILState_Release(int);
void* PyImport_ImportModule(const char*);
void* PyObject_CallMethod(void*, const char*, const char*, ...);
void PyErr_Print();
void Py_DecRef(void*);
}

namespace {

struct Settings {
  std::mutex mutex;
  std::map<std::string, std::string> read;
};

Settings& settings = immortal<Settings>();
thread_local std::string last_message;
std::atomic<bool> device_set{false};
std::atomic<uint32_t> overflow_switch{0};
std::atomic<int64_t> system_options[8];

const char* jit_mode() { return std::strcmp(setting("OPSPEC_SIM_JIT"), "1") == 0 ? "enable" : "disable"; }

thread_local int own_timer_slack = 0;

// After its first stream, torch_npu starts a thread that polls with sleeps of a microsecond, which takes a fifth of a
// core. A thread inherits the slack that its timers are allowed, so its maker has more until it first allocates.
void slacken_timers() {
  constexpr int NANOSECONDS = 1'000'000;
  own_timer_slack = prctl(PR_GET_TIMERSLACK);
  prctl(PR_SET_TIMERSLACK, NANOSECONDS);
}

}  // namespace

void restore_timers() {
  if (own_timer_slack > 0) prctl(PR_SET_TIMERSLACK, std::exchange(own_timer_slack, 0));
}

int fail(int status, const std::string& message) {
  last_message = message;
  return status;
}

// torch_npu caches what it is told, so a setting is fixed once it has been read.
const char* setting(const char* name) {
  Lock lock(settings.mutex);
  const char* value = std::getenv(name);
  return settings.read.try_emplace(name, value ? value : "").first->second.c_str();
}

EXPORT const char* sim_fixed_setting(const char* name) {
  Lock lock(settings.mutex);
  auto found = settings.read.find(name);
  return found == settings.read.end() ? nullptr : found->second.c_str();
}

EXPORT int sim_fail(const char* message) { return fail(INTERNAL_ERROR, message); }

EXPORT const char* aclGetRecentErrMsg() { return last_message.c_str(); }

// Python is entered from here, so a process that never touches the device pays nothing and needs no start-up hook.
EXPORT int aclInit(const char*) {
  last_message.clear();
  int gil = PyGILState_Ensure();
  void* module = PyImport_ImportModule("opspec.sim.device");
  void* result = module ? PyObject_CallMethod(module, "start", nullptr) : nullptr;
  if (result == nullptr) {
    PyErr_Print();
    last_message = "the simulated device could not start; run a Python in which opspec is installed";
  }
  Py_DecRef(result);
  Py_DecRef(module);
  PyGILState_Release(gil);
  return last_message.empty() ? OK : INTERNAL_ERROR;
}

EXPORT const char* aclrtGetSocName() { return setting("OPSPEC_SIM_SOC"); }

EXPORT int aclsysGetCANNVersion(int package, char* version) {
  constexpr int DRIVER = 7;
  if (package == DRIVER) return INTERNAL_ERROR;
  std::snprintf(version, 128, "%s", setting("OPSPEC_SIM_CANN"));
  return OK;
}

EXPORT int aclsysGetVersionStr(char*, char* version) { return aclsysGetCANNVersion(0, version); }

// torch_npu asks for one option only: the default JIT mode.
EXPORT size_t aclGetCompileoptSize(int) { return std::strlen(jit_mode()) + 1; }

EXPORT int aclGetCompileopt(int, char* value, size_t size) {
  std::snprintf(value, size, "%s", jit_mode());
  return OK;
}

EXPORT int aclrtSetSysParamOpt(unsigned option, int64_t value) {
  if (option >= std::size(system_options)) return fail(INVALID_PARAM, "unknown system option");
  system_options[option] = value;
  return OK;
}

EXPORT int aclrtGetSysParamOpt(unsigned option, int64_t* value) {
  if (option >= std::size(system_options)) return fail(INVALID_PARAM, "unknown system option");
  *value = system_options[option];
  return OK;
}

EXPORT int aclrtGetDeviceCount(uint32_t* count) {
  *count = 1;
  return OK;
}

EXPORT int aclrtSetDevice(int32_t device) {
  if (device != 0) return fail(INVALID_PARAM, "the simulator has one device, npu:0");
  device_set = true;
  return OK;
}

EXPORT int aclrtGetDevice(int32_t* device) {
  constexpr int NO_CONTEXT = 107002;
  if (!device_set) return NO_CONTEXT;
  *device = 0;
  return OK;
}

EXPORT int aclrtGetPrimaryCtxState(int32_t, uint32_t*, int32_t* active) {
  *active = device_set;
  return OK;
}

EXPORT int aclrtGetCurrentContext(void** context) {
  *context = &device_set;
  return OK;
}

EXPORT int aclrtCreateStream(Word* handle) {
  static std::atomic<Word> count{0};
  *handle = 8 * ++count;
  if (*handle == 8) slacken_timers();
  return OK;
}

EXPORT int aclrtCreateStreamWithConfig(Word* handle, uint32_t, uint32_t) { return aclrtCreateStream(handle); }

EXPORT int aclrtStreamGetId(Word handle, int32_t* id) {
  *id = handle / 8;
  return OK;
}

EXPORT int aclrtSetStreamOverflowSwitch(Stream, uint32_t on) {
  overflow_switch = on;
  return OK;
}

EXPORT int aclrtGetStreamOverflowSwitch(Stream, uint32_t* on) {
  *on = overflow_switch;
  return OK;
}

// Callbacks run on the device's thread, so the one that torch_npu starts for them has only to rest.
EXPORT int aclrtProcessReport(int32_t) {
  usleep(50'000);
  return OK;
}

#define NOTHING_TO_DO(name) \
  EXPORT int name() { return OK; }

NOTHING_TO_DO(HcclSetConfig)
NOTHING_TO_DO(MsprofGetHashId)
NOTHING_TO_DO(MsprofRegisterCallback)
NOTHING_TO_DO(MsprofReportAdditionalInfo)
NOTHING_TO_DO(MsprofReportApi)
NOTHING_TO_DO(MsprofReportCompactInfo)
NOTHING_TO_DO(MsprofSysCycleTime)
NOTHING_TO_DO(aclAppLog)
NOTHING_TO_DO(aclFinalize)
NOTHING_TO_DO(aclSetCompileopt)
NOTHING_TO_DO(aclrtCmoAsync)
NOTHING_TO_DO(aclrtCtxSetSysParamOpt)
NOTHING_TO_DO(aclrtDestroyStream)
NOTHING_TO_DO(aclrtDestroyStreamForce)
NOTHING_TO_DO(aclrtGetLastError)
NOTHING_TO_DO(aclrtPeekAtLastError)
NOTHING_TO_DO(aclrtResetDevice)
NOTHING_TO_DO(aclrtSetCurrentContext)
NOTHING_TO_DO(aclrtSetDeviceSatMode)
NOTHING_TO_DO(aclrtSetOpExecuteTimeOut)
NOTHING_TO_DO(aclrtSetOpExecuteTimeOutV2)
NOTHING_TO_DO(aclrtSetOpWaitTimeout)
NOTHING_TO_DO(aclrtSetStreamAttribute)
NOTHING_TO_DO(aclrtSetStreamFailureMode)
NOTHING_TO_DO(aclrtSubscribeReport)
NOTHING_TO_DO(aclrtUnSubscribeReport)

// torch_npu does not load without these.
#define NOT_SIMULATED(name) \
  EXPORT int name() { return fail(INTERNAL_ERROR, "the simulator does not provide " #name); }

NOT_SIMULATED(aclmdlFinalizeDump)
NOT_SIMULATED(aclmdlInitDump)
NOT_SIMULATED(aclmdlSetDump)
NOT_SIMULATED(aclrtBinaryGetFunction)
NOT_SIMULATED(aclrtBinaryLoadFromData)
NOT_SIMULATED(aclrtDeviceCanAccessPeer)
NOT_SIMULATED(aclrtDeviceEnablePeerAccess)
NOT_SIMULATED(aclrtDeviceGetBareTgid)
NOT_SIMULATED(aclrtGetFunctionAddr)
NOT_SIMULATED(aclrtMemExportToShareableHandle)
NOT_SIMULATED(aclrtMemImportFromShareableHandle)
NOT_SIMULATED(aclrtMemSetPidToShareableHandle)
NOT_SIMULATED(rtDevBinaryRegister)
NOT_SIMULATED(rtFunctionRegister)
NOT_SIMULATED(rtGetC2cCtrlAddr)
NOT_SIMULATED(rtKernelLaunch)
