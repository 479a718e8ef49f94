#include "mindcore/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <ostream>

#include "mindcore/error.h"

namespace mindcore {

static_assert(std::endian::native == std::endian::little, "element_bits() keeps the low bytes");

DType dtype_from_code(int64_t code) {
  require_type(code >= 0 && code < kDTypeCount, code, " is not the code of a dtype");
  return static_cast<DType>(code);
}

std::ostream& operator<<(std::ostream& out, DType dtype) {
  static constexpr std::array<const char*, kDTypeCount> kNames = {
      "Bool",   "Int8",   "Int16",   "Int32",    "Int64",   "UInt8",  "UInt16",
      "UInt32", "UInt64", "Float16", "BFloat16", "Float32", "Float64"};
  return out << kNames.at(to_abi(dtype));
}

DType promote(DType a, DType b) {
  if (a == b) return a;
  const auto [low, high] = std::minmax(a, b);
  if (low == DType::kBool) return high;
  const auto is_wide_unsigned = [](DType dtype) {
    return is_unsigned(dtype) && dtype != DType::kUInt8;
  };
  require_type(!is_wide_unsigned(a) && !is_wide_unsigned(b), a, " and ", b,
               " have no common dtype; convert one of them with astype()");
  if (is_half(low) && is_half(high)) return DType::kFloat32;
  if (high == DType::kUInt8) return std::max(low, DType::kInt16);
  return high;
}

DType default_dtype(const Scalar& scalar) {
  static constexpr std::array kByAlternative = {DType::kBool, DType::kInt64, DType::kUInt64,
                                                DType::kFloat32};
  return kByAlternative.at(scalar.index());
}

DType promote(DType dtype, const Scalar& scalar) {
  const DType own = default_dtype(scalar);
  return dtype == DType::kBool || (is_float(own) && !is_float(dtype)) ? own : dtype;
}

bool fits(const Scalar& scalar, DType dtype) {
  if (!is_integer(dtype)) return true;
  if (std::holds_alternative<uint64_t>(scalar)) return dtype == DType::kUInt64;
  const int64_t* value = std::get_if<int64_t>(&scalar);
  if (value == nullptr) return true;
  const int64_t sign_bit = item_size(dtype) * 8 - 1;
  const int64_t above = *value >> sign_bit;
  return above == 0 || above == (is_unsigned(dtype) ? 1 : -1);
}

uint64_t element_bits(const Scalar& scalar, DType dtype) {
  return std::visit(
      [dtype](auto value) -> uint64_t {
        if (dtype == DType::kBool) return value != 0 ? 1 : 0;
        if (dtype == DType::kFloat32) return std::bit_cast<uint32_t>(static_cast<float>(value));
        if (dtype == DType::kFloat64) return std::bit_cast<uint64_t>(static_cast<double>(value));
        if constexpr (std::is_same_v<decltype(value), double>) {
          require(value >= -0x1p63 && value < 0x1p64, value, " cannot be held in ", dtype);
          if (value < 0) return static_cast<uint64_t>(static_cast<int64_t>(value));
        }
        return static_cast<uint64_t>(value);
      },
      scalar);
}

}  // namespace mindcore
