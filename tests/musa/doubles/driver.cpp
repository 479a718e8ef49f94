// The double of MUSA's driver. It exports only the versioned symbols, and no graphs.
#include <cstdio>

#include "driver/host_compiler.h"
#include "musa_double.h"

using namespace doubles;
using namespace doubles::musa;

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-parentheses)

// The function that the shared driver has, under MUSA's name.
#define SAME(name, version)                                                     \
  extern "C" {                                                                  \
  [[gnu::used]] static decltype(&cu##name) resolve##name() { return cu##name; } \
  }                                                                             \
  EXPORTED [[gnu::ifunc("resolve" #name)]] decltype(cu##name) mu##name##version

SAME(Init, );
SAME(DriverGetVersion, );
SAME(DeviceGetCount, );
SAME(DeviceGet, );
SAME(DevicePrimaryCtxRetain, );
SAME(CtxPushCurrent, _v2);
SAME(CtxPopCurrent, _v2);
SAME(CtxSynchronize, );
SAME(MemGetInfo, _v2);
SAME(MemAlloc, _v2);
SAME(MemFree, _v2);
SAME(MemHostAlloc, );
SAME(MemHostGetDevicePointer, _v2);
SAME(MemcpyHtoDAsync, _v2);
SAME(MemcpyDtoHAsync, _v2);
SAME(MemcpyDtoDAsync, _v2);
SAME(MemsetD8Async, );
SAME(StreamCreate, );
SAME(StreamDestroy, _v2);
SAME(StreamSynchronize, );
SAME(StreamQuery, );
SAME(StreamWaitEvent, );
SAME(EventCreate, );
SAME(EventDestroy, _v2);
SAME(EventRecord, );
SAME(EventSynchronize, );
SAME(EventQuery, );
SAME(EventElapsedTime, );
SAME(ModuleGetFunction, );
SAME(LaunchKernel, );

namespace {

// Which real cards have it is not documented. One of the doubles goes without, to try that case.
bool has_managed_memory() { return compute_capability() != kFirstGeneration; }

}  // namespace

EXPORTED CUresult muGetErrorString(CUresult error, const char** description) {
  thread_local std::string words;
  const CUresult result = cuGetErrorString(error, description);
  if (result != CUDA_SUCCESS) return result;
  words = *description;
  if (words.starts_with("CUDA_")) words.replace(0, 4, "MUSA");
  *description = words.c_str();
  return result;
}

EXPORTED CUresult muDeviceGetName(char* name, int length, CUdevice device) {
  const CUresult result = cuDeviceGetName(name, length, device);
  if (result == CUDA_SUCCESS) std::snprintf(name, length, "MUSA test double %d", device);
  return result;
}

EXPORTED CUresult muDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const CUresult result = cuDeviceGetAttribute(value, attribute, device);
  if (result == CUDA_SUCCESS && attribute == CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY)
    *value = has_managed_memory() ? 1 : 0;
  return result;
}

EXPORTED CUresult muMemAllocManaged(CUdeviceptr* address, size_t bytes, unsigned flags) {
  if (has_managed_memory()) return cuMemAllocManaged(address, bytes, flags);
  return refused(CUDA_ERROR_NOT_SUPPORTED, "muMemAllocManaged: the card has no managed memory");
}

// There is no form that the driver finishes, so an image runs on one architecture only.
EXPORTED CUresult muModuleLoadData(CUmodule* module, const void* bytes) {
  if (is_made_to_fail(__func__)) return CUDA_ERROR_INVALID_IMAGE;
  const auto image = bytes == nullptr ? std::nullopt : decode(static_cast<const char*>(bytes));
  if (image && image->architecture != compute_capability())
    return refused(CUDA_ERROR_NO_BINARY_FOR_GPU, "muModuleLoadData: it is for another card");
  return cuModuleLoadData(module, bytes);
}

// NOLINTEND(readability-identifier-naming, bugprone-macro-parentheses)
