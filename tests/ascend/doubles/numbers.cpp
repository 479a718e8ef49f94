#include "numbers.h"

#include <Eigen/Core>
#include <cstring>

#include "runtime.h"

namespace doubles::cann {
namespace {

template <typename T, typename Wide = T>
constexpr Codec kCodec = {
    sizeof(T),
    [](const void* element) -> Number {
      T value;
      std::memcpy(static_cast<void*>(&value), element, sizeof value);
      return static_cast<Wide>(value);
    },
    [](void* element, Number number) {
      constexpr bool kWraps = std::is_integral_v<T> && !std::is_same_v<T, bool>;
      const T value(kWraps ? static_cast<Wide>(bits_of(number)) : static_cast<Wide>(number));
      std::memcpy(element, &value, sizeof value);
    }};

}  // namespace

const Codec& codec_of(int dtype) {
  switch (dtype) {  // clang-format off
    case kF32:  return kCodec<float>;
    case kF16:  return kCodec<Eigen::half, float>;
    case kBf16: return kCodec<Eigen::bfloat16, float>;
    case kF64:  return kCodec<double>;
    case kI8:   return kCodec<int8_t>;
    case kI16:  return kCodec<int16_t>;
    case kI32:  return kCodec<int32_t>;
    case kI64:  return kCodec<int64_t>;
    case kU8:   return kCodec<uint8_t>;
    case kU16:  return kCodec<uint16_t>;
    case kU32:  return kCodec<uint32_t>;
    case kU64:  return kCodec<uint64_t>;
    case kBool: return kCodec<bool>;
    default:    throw Violation{"the dtype is unknown"};
  }  // clang-format on
}

Number rounded_to(int dtype, Number x) {
  uint64_t element = 0;
  codec_of(dtype).store(&element, x);
  return codec_of(dtype).load(&element);
}

}  // namespace doubles::cann
