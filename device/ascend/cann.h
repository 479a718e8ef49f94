// The part of CANN's C interface that we call, so that building needs no CANN, and its loading.
// operators.h has the aclnn operators, and hccl.cpp the collectives.
#pragma once

#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "device/common/node.h"
#include "device/common/status.h"

namespace mindcore::ascend {

using namespace plugin;  // NOLINT(google-build-using-namespace): the plugin's own vocabulary

using Handle = void*;  // of a context, a stream, an event, a tensor or another argument

constexpr int kRepeatedInit = 100002;
constexpr int kOutOfDeviceMemory = 207001;
constexpr int kHostToDevice = 1, kDeviceToHost = 2, kDeviceToDevice = 3;
constexpr int kHugePagesFirst = 0;
constexpr int kHighBandwidthMemory = 1;
constexpr int kStreamComplete = 0, kEventComplete = 1;
constexpr uint32_t kEventForStreams = 0x1, kEventForProgress = 0x2, kEventForTiming = 0x8;
constexpr int kDeterministicParameter = 0;

// Shared libraries that together export some of CANN. They are never unloaded.
class Libraries {
 public:
  // Each throws an error that names the file and the variable, if nothing can be loaded.
  static const Libraries& runtime();
  static const Libraries& arguments();
  static const Libraries& operators();
  static const Libraries& collectives();

  const std::string& paths() const { return paths_; }
  void* find(const char* symbol) const;  // null if there is none
  void* require(const char* symbol) const;

 private:
  Libraries(const std::vector<std::string>& files, bool loads_all);

  std::vector<void*> handles_;
  std::string paths_;
};

// A member that holds a function of the libraries MC_LIBRARIES.
#define MC_FUNCTION(name, symbol, ...)   \
  std::add_pointer_t<__VA_ARGS__> name = \
      reinterpret_cast<std::add_pointer_t<__VA_ARGS__>>(MC_LIBRARIES.require(#symbol))

struct Runtime {
#define MC_LIBRARIES Libraries::runtime()
  MC_FUNCTION(initialize, aclInit, int(const char* configuration));
  MC_FUNCTION(recent_error, aclGetRecentErrMsg, const char*());
  MC_FUNCTION(chip_name, aclrtGetSocName, const char*());
  MC_FUNCTION(count_devices, aclrtGetDeviceCount, int(uint32_t*));
  MC_FUNCTION(set_device, aclrtSetDevice, int(int32_t));
  MC_FUNCTION(get_context, aclrtGetCurrentContext, int(Handle*));
  MC_FUNCTION(set_context, aclrtSetCurrentContext, int(Handle));
  MC_FUNCTION(set_parameter, aclrtCtxSetSysParamOpt, int(int which, int64_t value));
  MC_FUNCTION(synchronize_device, aclrtSynchronizeDevice, int());
  MC_FUNCTION(create_stream, aclrtCreateStream, int(Handle*));
  MC_FUNCTION(query_stream, aclrtStreamQuery, int(Handle, int* status));
  MC_FUNCTION(synchronize_stream, aclrtSynchronizeStream, int(Handle));
  MC_FUNCTION(wait_for_event, aclrtStreamWaitEvent, int(Handle stream, Handle event));
  MC_FUNCTION(create_event, aclrtCreateEventExWithFlag, int(Handle*, uint32_t flags));
  MC_FUNCTION(destroy_event, aclrtDestroyEvent, int(Handle));
  MC_FUNCTION(record_event, aclrtRecordEvent, int(Handle event, Handle stream));
  MC_FUNCTION(query_event, aclrtQueryEventStatus, int(Handle, int* status));
  MC_FUNCTION(synchronize_event, aclrtSynchronizeEvent, int(Handle));
  MC_FUNCTION(elapsed_milliseconds, aclrtEventElapsedTime, int(float*, Handle start, Handle end));
  MC_FUNCTION(get_memory_sizes, aclrtGetMemInfo, int(int kind, size_t* free, size_t* total));
  MC_FUNCTION(allocate, aclrtMalloc, int(void**, size_t, int policy));
  MC_FUNCTION(deallocate, aclrtFree, int(void*));
  MC_FUNCTION(copy, aclrtMemcpyAsync,
              int(void* to, size_t room, const void* from, size_t bytes, int kind, Handle stream));
#undef MC_LIBRARIES
#define MC_LIBRARIES Libraries::arguments()
  MC_FUNCTION(create_tensor, aclCreateTensor,
              Handle(const int64_t* shape, uint64_t rank, int dtype, const int64_t* strides,
                     int64_t offset, int format, const int64_t* storage_shape,
                     uint64_t storage_rank, void* storage));
  MC_FUNCTION(create_scalar, aclCreateScalar, Handle(void* value, int dtype));
  MC_FUNCTION(create_integers, aclCreateIntArray, Handle(const int64_t*, uint64_t count));
  MC_FUNCTION(create_flags, aclCreateBoolArray, Handle(const bool*, uint64_t count));
  MC_FUNCTION(destroy_tensor, aclDestroyTensor, int(Handle));
  MC_FUNCTION(destroy_scalar, aclDestroyScalar, int(Handle));
  MC_FUNCTION(destroy_integers, aclDestroyIntArray, int(Handle));
  MC_FUNCTION(destroy_flags, aclDestroyBoolArray, int(Handle));
#undef MC_LIBRARIES
};

// Loads and initialises CANN on first use.
const Runtime& acl();
// What CANN says of the calling thread's last failure, after a colon, or nothing.
std::string recent_error();
// Throws CANN's code and text, unless the call has succeeded.
void check(int result, std::string_view action);
// A line for each library: where it was found, or why not.
std::string survey_libraries();

}  // namespace mindcore::ascend
