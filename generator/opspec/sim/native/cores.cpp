// The device's cores, and the limits that a program may set on their use. The counts are nominal, and the same on
// every SoC. A limit is kept and reported, and changes no result.
#include <array>

#include "standin.h"

namespace {

using Cores = std::array<uint32_t, 2>;  // cube, vector

constexpr Cores ALL_CORES = {24, 48};
constexpr int64_t L2_BYTES = 192 << 20;

struct Limits {
  std::mutex mutex;
  Cores device = ALL_CORES;
  std::map<std::pair<Stream, unsigned>, uint32_t> streams;
};

Limits& limits = immortal<Limits>();
thread_local Stream limiting_stream = OWN_STREAM;

int check_limit(unsigned kind, uint32_t count) {
  if (kind >= ALL_CORES.size()) return fail(INVALID_PARAM, "unknown kind of core");
  return count <= ALL_CORES[kind] ? OK : fail(INVALID_PARAM, "a limit is above the number of cores");
}

}  // namespace

EXPORT int aclGetDeviceCapability(uint32_t, unsigned property, int64_t* value) {
  *value = property < ALL_CORES.size() ? ALL_CORES[property] : L2_BYTES;
  return OK;
}

EXPORT int aclrtGetDeviceUtilizationRate(int32_t, int32_t* rates) {
  constexpr size_t KINDS = 4;
  std::memset(rates, 0, KINDS * sizeof *rates);
  return OK;
}

EXPORT int aclrtSetDeviceResLimit(int32_t, unsigned kind, uint32_t count) {
  if (int status = check_limit(kind, count)) return status;
  Lock lock(limits.mutex);
  limits.device[kind] = count;
  return OK;
}

EXPORT int aclrtResetDeviceResLimit(int32_t) {
  Lock lock(limits.mutex);
  limits.device = ALL_CORES;
  return OK;
}

EXPORT int aclrtSetStreamResLimit(Stream stream, unsigned kind, uint32_t count) {
  if (int status = check_limit(kind, count)) return status;
  Lock lock(limits.mutex);
  limits.streams[{stream, kind}] = count;
  return OK;
}

EXPORT int aclrtResetStreamResLimit(Stream stream) {
  Lock lock(limits.mutex);
  for (unsigned kind = 0; kind < ALL_CORES.size(); ++kind) limits.streams.erase({stream, kind});
  return OK;
}

EXPORT int aclrtGetStreamResLimit(Stream stream, unsigned kind, uint32_t* count) {
  if (int status = check_limit(kind, 0)) return status;
  Lock lock(limits.mutex);
  auto found = limits.streams.find({stream, kind});
  *count = found == limits.streams.end() ? limits.device[kind] : found->second;
  return OK;
}

EXPORT int aclrtGetDeviceResLimit(int32_t, unsigned kind, uint32_t* count) {
  return aclrtGetStreamResLimit(OWN_STREAM, kind, count);
}

EXPORT int aclrtUseStreamResInCurrentThread(Stream stream) {
  limiting_stream = stream;
  return OK;
}

EXPORT int aclrtUnuseStreamResInCurrentThread(Stream) { return aclrtUseStreamResInCurrentThread(OWN_STREAM); }

EXPORT int aclrtGetResInCurrentThread(unsigned kind, uint32_t* count) {
  return aclrtGetStreamResLimit(limiting_stream, kind, count);
}
