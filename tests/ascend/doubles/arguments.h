// The operators' arguments, and their two-phase protocol.
#pragma once

#include <cmath>

#include "numbers.h"
#include "runtime.h"

namespace doubles::cann {

using Sizes = std::vector<int64_t>;
using DTypes = uint32_t;

template <int... dtypes>
constexpr DTypes kOf = ((1U << dtypes) | ...);
constexpr DTypes kHalves = kOf<kF16, kBf16>;
constexpr DTypes kCubeFloats = kHalves | kOf<kF32>;
constexpr DTypes kFloats = kCubeFloats | kOf<kF64>;
constexpr DTypes kIndices = kOf<kI32, kI64>;
constexpr DTypes kIntegers = kIndices | kOf<kI8, kI16, kU8>;
constexpr DTypes kWideUnsigned = kOf<kU16, kU32, kU64>;
constexpr DTypes kCommon = kFloats | kIntegers | kOf<kBool>;
constexpr DTypes kAll = kCommon | kWideUnsigned;

int64_t product(const Sizes& sizes, size_t begin = 0, size_t end = SIZE_MAX);
Sizes broadcast(const Sizes& a, const Sizes& b);
// For each element of a shape, in row-major order, the sum of its indices times the strides.
Sizes offsets(const Sizes& shape, const Sizes& strides);
Sizes dense_strides(const Sizes& shape);
// The row-major positions of a shape's elements, in one list for each line along an axis.
std::vector<Sizes> lines_along(const Sizes& shape, int64_t axis);

struct Tensor {
  int64_t rank() const { return std::ssize(shape); }
  int64_t size() const { return product(shape); }
  bool is_dense() const;
  int64_t axis(int64_t given) const;
  // Only queued work may call these.
  Numbers read() const { return read(shape); }
  Numbers read(const Sizes& broadcast_shape) const;
  void write(const Numbers& values) const;

  Sizes shape;
  Sizes strides;
  int dtype;
  int format;
  int64_t offset;
  size_t storage_bytes;
  const void* storage;
};

// Each checks a handle, and gives a copy of what it holds.
using Handle = const void*;
Tensor tensor(Handle handle, DTypes dtypes);
Tensor tensor_like(Handle handle, int dtype, const Sizes& shape);
// Also checks that the format is NCL, NCHW or NCDHW, as fits the rank.
Tensor image(Handle handle, DTypes dtypes);
Number scalar(Handle handle, int for_dtype);
Sizes integers(Handle handle);
Sizes three_flags(Handle handle);

using Work = std::function<void()>;
int plan(const char* name, uint64_t* workspace_bytes, void** executor,
         const std::function<Work()>& make);
int execute(const char* name, void* workspace, uint64_t workspace_bytes, void* executor,
            void* stream);

}  // namespace doubles::cann

#define WITHOUT_PARENTHESES(...) __VA_ARGS__
// Exports both phases. The last argument checks the parameters, and gives the work to be queued.
#define OPERATOR(name, parameters, ...)                                                          \
  extern "C" int aclnn##name##GetWorkspaceSize(WITHOUT_PARENTHESES parameters, uint64_t* bytes,  \
                                               void** executor) {                                \
    return plan("aclnn" #name "GetWorkspaceSize", bytes, executor, [&] { return __VA_ARGS__; }); \
  }                                                                                              \
  extern "C" int aclnn##name(void* workspace, uint64_t bytes, void* executor, void* stream) {    \
    return execute("aclnn" #name, workspace, bytes, executor, stream);                           \
  }
