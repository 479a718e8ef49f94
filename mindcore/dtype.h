// Element types, Python-style scalars, and how they promote.
#pragma once

#include <cstdint>
#include <iosfwd>
#include <variant>

#include "device/api/mindcore_device.h"

namespace mindcore {

enum class DType : uint8_t {
  kBool = MC_BOOL,
  kInt8 = MC_INT8,
  kInt16 = MC_INT16,
  kInt32 = MC_INT32,
  kInt64 = MC_INT64,
  kUInt8 = MC_UINT8,
  kUInt16 = MC_UINT16,
  kUInt32 = MC_UINT32,
  kUInt64 = MC_UINT64,
  kFloat16 = MC_FLOAT16,
  kBFloat16 = MC_BFLOAT16,
  kFloat32 = MC_FLOAT32,
  kFloat64 = MC_FLOAT64,
};
inline constexpr int kDTypeCount = MC_FLOAT64 + 1;

inline McDType to_abi(DType dtype) { return static_cast<McDType>(dtype); }
inline int64_t item_size(DType dtype) { return mc_item_size(to_abi(dtype)); }
inline bool is_float(DType dtype) { return dtype >= DType::kFloat16; }
inline bool is_half(DType dtype) { return is_float(dtype) && item_size(dtype) == 2; }
inline bool is_integer(DType dtype) { return dtype != DType::kBool && !is_float(dtype); }
inline bool is_unsigned(DType dtype) { return dtype >= DType::kUInt8 && dtype <= DType::kUInt64; }

DType dtype_from_code(int64_t code);
std::ostream& operator<<(std::ostream& out, DType dtype);

// The dtype in which two tensors meet. Raises TypeError if there is none.
DType promote(DType a, DType b);

// A number without a dtype of its own. uint64_t holds only what int64_t cannot.
using Scalar = std::variant<bool, int64_t, uint64_t, double>;

// The dtype that a scalar gets when it meets no tensor.
DType default_dtype(const Scalar& scalar);
// The dtype in which a tensor meets a scalar: the tensor's, unless the scalar is of a higher kind.
DType promote(DType dtype, const Scalar& scalar);
// False for an integer outside the range of an integer dtype.
bool fits(const Scalar& scalar, DType dtype);
// The scalar as one element of `dtype`, which is not a half type. Integers wrap.
uint64_t element_bits(const Scalar& scalar, DType dtype);

}  // namespace mindcore
