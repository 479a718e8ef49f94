#include "elements.h"

#include <Eigen/Core>
#include <algorithm>
#include <array>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <type_traits>

namespace doubles::nccl {
namespace {

constexpr int kSum = 0, kProd = 1, kMax = 2, kMin = 3;

// As in NCCL's kernels, integers wrap, half types are rounded at each step, and a maximum or a
// minimum drops a NaN.
template <typename T>
T combined(T a, T b, int operation) {
  if constexpr (std::is_integral_v<T>) {
    if (operation == kSum) return static_cast<uint64_t>(a) + static_cast<uint64_t>(b);
    if (operation == kProd) return static_cast<uint64_t>(a) * static_cast<uint64_t>(b);
    return operation == kMax ? std::max(a, b) : std::min(a, b);
  } else if constexpr (std::is_floating_point_v<T>) {
    if (operation == kSum) return a + b;
    if (operation == kProd) return a * b;
    return operation == kMax ? std::fmax(a, b) : std::fmin(a, b);
  } else {
    return T(combined(static_cast<float>(a), static_cast<float>(b), operation));
  }
}

template <typename T>
void reduce_as(const std::vector<std::string>& parts, int operation, void* result) {
  const auto element = [&](size_t part, size_t i) {
    T value;
    std::memcpy(static_cast<void*>(&value), &parts[part][i * sizeof(T)], sizeof(T));
    return value;
  };
  for (size_t i = 0; i < parts[0].size() / sizeof(T); ++i) {
    T total = element(0, i);
    for (size_t part = 1; part < parts.size(); ++part)
      total = combined(total, element(part, i), operation);
    static_cast<T*>(result)[i] = total;
  }
}

struct Type {
  size_t size;
  decltype(&reduce_as<float>) reduce;
};

template <typename... T>
constexpr std::array kListed = {Type{sizeof(T), reduce_as<T>}...};
constexpr auto kTypes = kListed<int8_t, uint8_t, int32_t, uint32_t, int64_t, uint64_t, Eigen::half,
                                float, double, Eigen::bfloat16>;

}  // namespace

size_t size_of(int type) { return type >= 0 && type < std::ssize(kTypes) ? kTypes[type].size : 0; }

bool is_reduction(int operation) { return operation >= kSum && operation <= kMin; }

void reduce(const std::vector<std::string>& parts, int type, int operation, void* result) {
  kTypes[type].reduce(parts, operation, result);
}

}  // namespace doubles::nccl
