// Where NVIDIA's header is installed, the build fails unless our declarations agree with it.
#include "device/simt/nccl_api.h"

#if __has_include(<nccl.h>)
#include <nccl.h>

#include <type_traits>

namespace mindcore::simt::nccl {
namespace {

// Our name for each of NVIDIA's types.
template <typename T>
struct Ours : std::type_identity<T> {};
template <typename T>
struct Ours<T*> : std::type_identity<typename Ours<T>::type*> {};
template <typename R, typename... A>
struct Ours<R(A...)> : std::type_identity<typename Ours<R>::type(typename Ours<A>::type...)> {};

#define MC_SAME_TYPE(ours, theirs)                   \
  template <>                                        \
  struct Ours<theirs> : std::type_identity<ours> {}; \
  static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs))
MC_SAME_TYPE(Result, ncclResult_t);
MC_SAME_TYPE(Reduction, ncclRedOp_t);
MC_SAME_TYPE(Element, ncclDataType_t);
MC_SAME_TYPE(UniqueId, ncclUniqueId);

template <>
struct Ours<ncclComm> : std::type_identity<Communicator> {};
template <>
struct Ours<CUstream_st> : std::type_identity<void> {};

#define MC_SAME_FUNCTION(name, symbol, ...) \
  static_assert(std::is_same_v<Ours<decltype(symbol)>::type, __VA_ARGS__>, #symbol);
MC_NCCL_FUNCTIONS(MC_SAME_FUNCTION)

#define MC_SAME_VALUE(name) \
  static_assert(static_cast<int>(Ours<decltype(nccl##name)>::type::k##name) == nccl##name)
MC_SAME_VALUE(Success);
MC_SAME_VALUE(InvalidUsage);
MC_SAME_VALUE(Sum);
MC_SAME_VALUE(Prod);
MC_SAME_VALUE(Max);
MC_SAME_VALUE(Min);
MC_SAME_VALUE(Int8);
MC_SAME_VALUE(Uint8);
MC_SAME_VALUE(Int32);
MC_SAME_VALUE(Uint32);
MC_SAME_VALUE(Int64);
MC_SAME_VALUE(Uint64);
MC_SAME_VALUE(Float16);
MC_SAME_VALUE(Float32);
MC_SAME_VALUE(Float64);
MC_SAME_VALUE(Bfloat16);

}  // namespace
}  // namespace mindcore::simt::nccl
#endif
