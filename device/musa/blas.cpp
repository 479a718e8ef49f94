#include "device/musa/blas.h"

#include <map>
#include <mutex>

#include "device/simt/kernels.h"
#include "device/simt/options.h"

namespace mindcore::musa {
namespace {

// The first two are not cuBLAS's numbers.
constexpr int kAsItIs = 111;
constexpr int kTransposed = 112;
constexpr int kTypeFloat32 = 0;
constexpr int kComputeTf32 = 77;
constexpr int kDefaultAlgorithm = 0;

// Before it, the function that takes a compute type had other parameters.
constexpr int kFirstVersionWithTf32 = 40000;

template <typename T>
using TypedGemm = int(Handle, int op_a, int op_b, int m, int n, int k, const T* alpha,
                      const void* a, int lda, int64_t stride_a, const void* b, int ldb,
                      int64_t stride_b, const T* beta, void* c, int ldc, int64_t stride_c,
                      int count);
using MixedGemm = int(Handle, int op_a, int op_b, int m, int n, int k, const void* alpha,
                      const void* a, int type_a, int lda, int64_t stride_a, const void* b,
                      int type_b, int ldb, int64_t stride_b, const void* beta, void* c, int type_c,
                      int ldc, int64_t stride_c, int count, int compute_type, int algorithm);
using Describe = const char*(int status);

struct Entries {
  const Library& library = Library::mublas();
  int (*create)(Handle*) = library.find<int(Handle*)>("mublasCreate");
  int (*set_stream)(Handle, Handle) = library.find<int(Handle, Handle)>("mublasSetStream");
  TypedGemm<float>* float32 = library.find<TypedGemm<float>>("mublasSgemmStridedBatched");
  TypedGemm<double>* float64 = library.find<TypedGemm<double>>("mublasDgemmStridedBatched");
  MixedGemm* mixed = library.find_or_null<MixedGemm>("mublasGemmStridedBatchedEx");
};

const Entries& blas() {
  static const Entries kEntries;
  return kEntries;
}

void check_blas(int status, const char* action) {
  if (status == 0) return;
  auto* describe = blas().library.find_or_null<Describe>("mublasGetStatusString");
  if (describe == nullptr)
    describe = blas().library.find_or_null<Describe>("mublasStatus_to_string");
  fail(MC_RUNTIME_ERROR, "muBLAS cannot ", action, ": ",
       describe == nullptr ? "see mublasStatus in mublas.h" : describe(status), " (error ", status,
       ')');
}

// A handle has scratch memory, so streams cannot share one, and threads take turns.
struct StreamHandle {
  std::mutex mutex;
  Handle handle = nullptr;
};

// It is never destroyed, like the stream.
StreamHandle& handle_of_current_stream() {
  static std::mutex mutex;
  static auto& handles = *new std::map<Handle, StreamHandle>;
  const std::lock_guard lock(mutex);
  StreamHandle& found = handles[current_stream()];
  if (found.handle == nullptr) {
    Handle created = nullptr;
    check_blas(blas().create(&created), "start");
    check_blas(blas().set_stream(created, current_stream()), "take a stream");
    found.handle = created;
  }
  return found;
}

Kernel make_readable_matmul(const Node& node) {
  const BlasLayout layout = BlasLayout::of(node).value();
  const McDType dtype = node.outputs[0].dtype;
  const Gemm gemm{dtype,      options().matmul_allow_tf32 && has_tf32(dtype),
                  layout.a,   layout.b,
                  layout.out, layout.batch_size};
  return {[gemm, calls = layout.calls](void* const* operands, std::byte*) {
    const auto at = [&](int operand, int64_t offset) {
      return static_cast<std::byte*>(operands[operand]) + offset * mc_item_size(gemm.dtype);
    };
    for (const BlasLayout::Call& call : calls)
      gemm.run(at(0, call.a), at(1, call.b), at(2, call.out), false);
  }};
}

}  // namespace

// The library's matrices are column-major, so it computes out' = b' a'.
void Gemm::run(const void* a_data, const void* b_data, void* out_data, bool adds_to_out) const {
  StreamHandle& own = handle_of_current_stream();
  const std::lock_guard lock(own.mutex);
  const int op_b = b.transposed ? kTransposed : kAsItIs;
  const int op_a = a.transposed ? kTransposed : kAsItIs;
  const auto typed = [&]<typename T>(TypedGemm<T>* multiply, T alpha, T beta) {
    return multiply(own.handle, op_b, op_a, out.columns, out.rows, a.columns, &alpha, b_data,
                    b.pitch, b.batch_stride, a_data, a.pitch, a.batch_stride, &beta, out_data,
                    out.pitch, out.batch_stride, batch_size);
  };
  const float one = 1;
  const float beta = adds_to_out ? 1 : 0;
  int status = 0;
  if (uses_tf32) {
    status = blas().mixed(own.handle, op_b, op_a, out.columns, out.rows, a.columns, &one, b_data,
                          kTypeFloat32, b.pitch, b.batch_stride, a_data, kTypeFloat32, a.pitch,
                          a.batch_stride, &beta, out_data, kTypeFloat32, out.pitch,
                          out.batch_stride, batch_size, kComputeTf32, kDefaultAlgorithm);
  } else if (dtype == MC_FLOAT32) {
    status = typed(blas().float32, one, beta);
  } else {
    status = typed(blas().float64, double{one}, double{beta});
  }
  check_blas(status, "multiply");
}

bool has_tf32(McDType dtype) {
  return dtype == MC_FLOAT32 && !is_before_s4000(Gpu::current().properties().architecture) &&
         driver_version() >= kFirstVersionWithTf32 && blas().mixed != nullptr;
}

Kernel make_matmul(const Node& node) {
  const McDType dtype = node.outputs[0].dtype;
  const std::optional<Node> readable =
      readable_by_blas(is_half(dtype) ? densified(node, dtype, MC_FLOAT32) : node);
  return readable ? make_staged(node, *readable, make_readable_matmul) : make_portable_matmul(node);
}

}  // namespace mindcore::musa
