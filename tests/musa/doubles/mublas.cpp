// The double of muBLAS: strided batches of column-major products, under the rules of BLAS.
#include <algorithm>
#include <array>
#include <cstdint>

#include "cublaslt/arithmetic.h"
#include "musa_double.h"

using namespace doubles;
using namespace doubles::blas;
using namespace doubles::musa;

namespace {

enum Status : uint8_t {
  kSuccess,
  kInvalidHandle,
  kNotImplemented,
  kInvalidPointer,
  kInvalidSize,
  kMemoryError,
  kInternalError
};

constexpr int kAsItIs = 111;
constexpr int kConjugated = 113;
constexpr int kCompute32 = 68;
constexpr int kComputeTf32 = 77;

struct Handle {
  CUcontext context = current_context();
  CUstream stream = nullptr;
};

struct Operand {
  int operation;
  const void* data;
  int leading;
  int64_t stride;
};

struct Call {
  const char* name;
  cudaDataType type;
  std::array<int, 4> sizes;  // m, n, k and the batch's
  double alpha;
  double beta;
  std::array<Operand, 3> operands;
  bool rounds_to_tf32 = false;
};

// As it lies in memory.
Matrices matrices_of(const Call& call, size_t which, int rows, int columns) {
  const Operand& operand = call.operands.at(which);
  if (operand.operation != kAsItIs) std::swap(rows, columns);
  return {call.type,
          rows,
          columns,
          operand.leading,
          call.sizes[3],
          operand.stride,
          const_cast<void*>(operand.data)};
}

// A batch's matrices lie one after another, or side by side within the leading dimension.
bool are_apart(const Matrices& c) {
  return c.count == 1 || c.stride >= (c.columns - 1) * c.leading + c.rows ||
         (c.stride >= c.rows && (c.count - 1) * c.stride + c.rows <= c.leading);
}

int multiply(const void* opaque, const Call& call) {
  count(call.name);
  if (is_made_to_fail(call.name)) return kInternalError;
  const auto refuse = [&](Status status, const char* rule) {
    return refused(status, std::string(call.name) + ": " + rule);
  };
  const auto* handle = static_cast<const Handle*>(opaque);
  if (handle == nullptr || handle->context != current_context())
    return refuse(kInvalidHandle, "the handle is not of the current device");
  if (compute_capability() == kFirstGeneration && (call.type == CUDA_R_64F || call.rounds_to_tf32))
    return refuse(kNotImplemented, "the card has neither float64 nor TF32");
  if (std::ranges::min(call.sizes) < 1) return refuse(kInvalidSize, "a size is not positive");
  for (const Operand& operand : call.operands) {
    if (operand.operation < kAsItIs || operand.operation > kConjugated)
      return refuse(kInvalidSize, "an operation is not 111, 112 or 113");
  }
  const auto [m, n, k, batch] = call.sizes;
  Matmul matmul{matrices_of(call, 0, m, k), matrices_of(call, 1, k, n), matrices_of(call, 2, m, n)};
  matmul.d = matmul.c;
  matmul.transpose_a = call.operands[0].operation != kAsItIs;
  matmul.transpose_b = call.operands[1].operation != kAsItIs;
  matmul.alpha = call.alpha;
  matmul.beta = call.beta;
  matmul.rounds_to_tf32 = call.rounds_to_tf32;
  for (const Matrices& x : {matmul.a, matmul.b, matmul.c}) {
    if (x.leading < x.rows || x.stride < 0)
      return refuse(kInvalidSize, "a leading dimension or a stride is too small");
    if (x.data == nullptr || reinterpret_cast<uintptr_t>(x.data) % x.item_size() != 0)
      return refuse(kInvalidPointer, "a matrix is null or misaligned");
  }
  if (!are_apart(matmul.c)) return refuse(kInvalidSize, "the results of a batch overlap");
  const CUresult result =
      enqueue(handle->stream, call.name,
              {reads(matmul.a.data, matmul.a.bytes()), reads(matmul.b.data, matmul.b.bytes()),
               writes(matmul.c.data, matmul.c.bytes())},
              [matmul] { matmul.compute(); });
  return result == CUDA_SUCCESS ? kSuccess : kInternalError;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-macro-*, readability-non-const-*)

EXPORTED const char* mublasStatus_to_string(int status) {
  constexpr std::array kNames = {"MUBLAS_STATUS_SUCCESS",         "MUBLAS_STATUS_INVALID_HANDLE",
                                 "MUBLAS_STATUS_NOT_IMPLEMENTED", "MUBLAS_STATUS_INVALID_POINTER",
                                 "MUBLAS_STATUS_INVALID_SIZE",    "MUBLAS_STATUS_MEMORY_ERROR",
                                 "MUBLAS_STATUS_INTERNAL_ERROR"};
  return kNames.at(status);
}

EXPORTED int mublasCreate(void** handle) {
  if (current_context() == nullptr)
    return refused(kInvalidHandle, "mublasCreate: no device is current");
  *handle = new Handle;
  return kSuccess;
}

EXPORTED int mublasSetStream(void* handle, CUstream stream) {
  static_cast<Handle*>(handle)->stream = stream;
  return kSuccess;
}

#define TYPED_GEMM(name, T, type)                                                                 \
  EXPORTED int name(void* handle, int op_a, int op_b, int m, int n, int k, const T* alpha,        \
                    const T* a, int lda, int64_t stride_a, const T* b, int ldb, int64_t stride_b, \
                    const T* beta, T* c, int ldc, int64_t stride_c, int batch) {                  \
    return multiply(                                                                              \
        handle,                                                                                   \
        {__func__,                                                                                \
         type,                                                                                    \
         {m, n, k, batch},                                                                        \
         *alpha,                                                                                  \
         *beta,                                                                                   \
         {{{op_a, a, lda, stride_a}, {op_b, b, ldb, stride_b}, {kAsItIs, c, ldc, stride_c}}}});   \
  }
TYPED_GEMM(mublasSgemmStridedBatched, float, CUDA_R_32F)
TYPED_GEMM(mublasDgemmStridedBatched, double, CUDA_R_64F)

EXPORTED int mublasGemmStridedBatchedEx(void* handle, int op_a, int op_b, int m, int n, int k,
                                        const float* alpha, const void* a, int type_a, int lda,
                                        int64_t stride_a, const void* b, int type_b, int ldb,
                                        int64_t stride_b, const float* beta, void* c, int type_c,
                                        int ldc, int64_t stride_c, int batch, int compute_type,
                                        int algorithm) {
  int version = 0;
  cuDriverGetVersion(&version);
  if (version < 40000)
    return refused(kNotImplemented, "mublasGemmStridedBatchedEx: it needs SDK 4 in this shape");
  if (type_a != 0 || type_b != 0 || type_c != 0 || (algorithm != 0 && algorithm != 1) ||
      (compute_type != kCompute32 && compute_type != kComputeTf32))
    return refused(kNotImplemented, "mublasGemmStridedBatchedEx: the double models only float32");
  return multiply(
      handle, {__func__,
               CUDA_R_32F,
               {m, n, k, batch},
               *alpha,
               *beta,
               {{{op_a, a, lda, stride_a}, {op_b, b, ldb, stride_b}, {kAsItIs, c, ldc, stride_c}}},
               compute_type == kComputeTf32});
}

// NOLINTEND(readability-identifier-naming, bugprone-macro-*, readability-non-const-*)
