// The part of NCCL 2's C interface that we call, so that building needs no NCCL.
// device/gpu/nccl_api.cpp holds it against NVIDIA's header.
#pragma once

#include <cstddef>

namespace mindcore::simt::nccl {

// NOLINTBEGIN(performance-enum-size): these are passed as C's enumerations are.
enum class Result : int { kSuccess = 0, kInvalidUsage = 5 };
enum class Reduction : int { kSum = 0, kProd = 1, kMax = 2, kMin = 3 };
enum class Element : int {
  kInt8 = 0,
  kUint8 = 1,
  kInt32 = 2,
  kUint32 = 3,
  kInt64 = 4,
  kUint64 = 5,
  kFloat16 = 6,
  kFloat32 = 7,
  kFloat64 = 8,
  kBfloat16 = 9
};
// NOLINTEND(performance-enum-size)

struct Communicator;
struct UniqueId {
  char bytes[128];
};

// X(our name, NVIDIA's, type)
#define MC_NCCL_FUNCTIONS(X)                                                                   \
  X(describe_result, ncclGetErrorString, const char*(Result))                                  \
  X(last_warning, ncclGetLastError, const char*(Communicator*))                                \
  X(make_id, ncclGetUniqueId, Result(UniqueId*))                                               \
  X(join, ncclCommInitRank, Result(Communicator**, int count, UniqueId, int own))              \
  X(destroy, ncclCommDestroy, Result(Communicator*))                                           \
  X(get_late_result, ncclCommGetAsyncError, Result(Communicator*, Result*))                    \
  X(all_reduce, ncclAllReduce,                                                                 \
    Result(const void*, void*, size_t, Element, Reduction, Communicator*, void* stream))       \
  X(reduce_scatter, ncclReduceScatter,                                                         \
    Result(const void*, void*, size_t, Element, Reduction, Communicator*, void* stream))       \
  X(all_gather, ncclAllGather,                                                                 \
    Result(const void*, void*, size_t, Element, Communicator*, void* stream))                  \
  X(broadcast, ncclBroadcast,                                                                  \
    Result(const void*, void*, size_t, Element, int root, Communicator*, void* stream))        \
  X(send, ncclSend, Result(const void*, size_t, Element, int to, Communicator*, void* stream)) \
  X(receive, ncclRecv, Result(void*, size_t, Element, int from, Communicator*, void* stream))  \
  X(start_batch, ncclGroupStart, Result())                                                     \
  X(end_batch, ncclGroupEnd, Result())

}  // namespace mindcore::simt::nccl
