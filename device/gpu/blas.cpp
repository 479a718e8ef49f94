// The library's matrices are column-major, so each of ours is its transpose there. It therefore
// computes out' = b' a': its A is our b, its B is our a, and its rows are our columns.
#include "device/gpu/blas.h"

#include <cublasLt.h>

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <memory>
#include <mutex>

#include "device/simt/blas_layout.h"
#include "device/simt/kernels.h"
#include "device/simt/options.h"

namespace mindcore::gpu {
namespace {

constexpr size_t kWorkspaceAlignment = 256;
// No preference covers the bias, and some kernels fault on one that is less aligned than this.
constexpr Address kBiasAlignment = 16;
constexpr int kMostAlgorithms = 8;

struct Entries {
#define MC_ENTRY(name, function) \
  decltype(&(function)) const name = MC_FIND(Library::cublas_lt(), function)
  MC_ENTRY(describe_status, cublasLtGetStatusString);
  MC_ENTRY(create_handle, cublasLtCreate);
  MC_ENTRY(create_matrix, cublasLtMatrixLayoutCreate);
  MC_ENTRY(set_in_matrix, cublasLtMatrixLayoutSetAttribute);
  MC_ENTRY(destroy_matrix, cublasLtMatrixLayoutDestroy);
  MC_ENTRY(create_operation, cublasLtMatmulDescCreate);
  MC_ENTRY(set_in_operation, cublasLtMatmulDescSetAttribute);
  MC_ENTRY(destroy_operation, cublasLtMatmulDescDestroy);
  MC_ENTRY(create_preference, cublasLtMatmulPreferenceCreate);
  MC_ENTRY(set_in_preference, cublasLtMatmulPreferenceSetAttribute);
  MC_ENTRY(destroy_preference, cublasLtMatmulPreferenceDestroy);
  MC_ENTRY(find_algorithms, cublasLtMatmulAlgoGetHeuristic);
  MC_ENTRY(get_from_algorithm, cublasLtMatmulAlgoConfigGetAttribute);
  MC_ENTRY(version, cublasLtGetVersion);
  MC_ENTRY(multiply, cublasLtMatmul);
#undef MC_ENTRY
};

const Entries& blas() {
  static const Entries kEntries;
  return kEntries;
}

void check_blas(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  fail(status == CUBLAS_STATUS_ALLOC_FAILED ? MC_OUT_OF_MEMORY : MC_RUNTIME_ERROR,
       "cuBLASLt cannot ", action, ": ", blas().describe_status(status));
}

// It is never destroyed, like the GPU that it is tied to.
cublasLtHandle_t handle_of_current_gpu() {
  static std::mutex mutex;
  static auto& handles = *new std::map<int32_t, cublasLtHandle_t>;
  const std::lock_guard lock(mutex);
  cublasLtHandle_t& handle = handles[Gpu::current().index()];
  if (handle == nullptr) {
    cublasLtHandle_t created = nullptr;
    check_blas(blas().create_handle(&created), "start");
    handle = created;
  }
  return handle;
}

// Owns a matrix layout, an operation or a preference.
template <typename Opaque, auto kCreate, auto kSet, auto kDestroy>
class Descriptor {
 public:
  template <typename... Arguments>
  explicit Descriptor(Arguments... arguments) {
    Opaque* created = nullptr;
    check_blas((blas().*kCreate)(&created, arguments...), "describe a product");
    owned_.reset(created);
  }

  // Each attribute has its own type, which the caller must name.
  template <typename Value>
  void set(auto attribute, std::type_identity_t<Value> value) {
    check_blas((blas().*kSet)(get(), attribute, &value, sizeof(Value)), "describe a product");
  }

  Opaque* get() const { return owned_.get(); }

 private:
  struct Destroy {
    void operator()(Opaque* descriptor) const { (blas().*kDestroy)(descriptor); }
  };
  std::unique_ptr<Opaque, Destroy> owned_;
};

using Matrix = Descriptor<cublasLtMatrixLayoutOpaque_t, &Entries::create_matrix,
                          &Entries::set_in_matrix, &Entries::destroy_matrix>;
using Operation = Descriptor<cublasLtMatmulDescOpaque_t, &Entries::create_operation,
                             &Entries::set_in_operation, &Entries::destroy_operation>;
using Preference = Descriptor<cublasLtMatmulPreferenceOpaque_t, &Entries::create_preference,
                              &Entries::set_in_preference, &Entries::destroy_preference>;

Matrix describe_matrix(McDType dtype, const BlasMatrix& matrix, int64_t batch_size) {
  constexpr std::array kTypes = {CUDA_R_16F, CUDA_R_16BF, CUDA_R_32F, CUDA_R_64F};
  Matrix described(kTypes.at(dtype - MC_FLOAT16), matrix.line_length(), matrix.lines(),
                   matrix.pitch);
  if (batch_size > 1) {
    described.set<int32_t>(CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, batch_size);
    described.set<int64_t>(CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, matrix.batch_stride);
  }
  return described;
}

cublasComputeType_t compute_type(McDType dtype) {
  if (dtype == MC_FLOAT64) return CUBLAS_COMPUTE_64F;
  return dtype == MC_FLOAT32 && options().matmul_allow_tf32 ? CUBLAS_COMPUTE_32F_FAST_TF32
                                                            : CUBLAS_COMPUTE_32F;
}

size_t recommended_workspace_bytes() {
  return size_t{Gpu::current().properties().architecture.major >= 9 ? 32U : 4U} << 20;
}

// All of its configuration, which unlike its rank in the heuristic is the same in every process.
std::string name_of(const cublasLtMatmulAlgo_t& algorithm) {
  std::string name = "cublaslt";
  const auto add = [&](cublasLtMatmulAlgoConfigAttributes_t attribute, auto value) {
    size_t written = 0;
    check_blas(blas().get_from_algorithm(&algorithm, attribute, &value, sizeof(value), &written),
               "describe an algorithm");
    name += text('_', value);
  };
  add(CUBLASLT_ALGO_CONFIG_ID, int32_t{});
  add(CUBLASLT_ALGO_CONFIG_TILE_ID, uint32_t{});
  add(CUBLASLT_ALGO_CONFIG_STAGES_ID, uint32_t{});
  add(CUBLASLT_ALGO_CONFIG_SPLITK_NUM, int32_t{});
  add(CUBLASLT_ALGO_CONFIG_REDUCTION_SCHEME, uint32_t{});
  add(CUBLASLT_ALGO_CONFIG_CTA_SWIZZLING, uint32_t{});
  add(CUBLASLT_ALGO_CONFIG_CUSTOM_OPTION, uint32_t{});
  add(CUBLASLT_ALGO_CONFIG_INNER_SHAPE_ID, uint16_t{});
  add(CUBLASLT_ALGO_CONFIG_CLUSTER_SHAPE_ID, uint16_t{});
  return name;
}

// One node's calls of the library. Any number of threads may run it at once.
class Product {
 public:
  // Without a name, and for operands too misaligned for that algorithm, it takes the heuristic's.
  Product(const Node& node, std::string algorithm)
      : algorithm_(std::move(algorithm)),
        dtype_(node.outputs[0].dtype),
        compute_type_(compute_type(dtype_)),
        has_bias_(node.inputs.size() == 3),
        layout_(BlasLayout::of(node).value()),
        a_(describe_matrix(dtype_, layout_.a, layout_.batch_size)),
        b_(describe_matrix(dtype_, layout_.b, layout_.batch_size)),
        out_(describe_matrix(dtype_, layout_.out, layout_.batch_size)) {
    // Only as much is set aside as the usual plan takes, and the others make do with that.
    const Plan& usual = plan_for(MC_ALIGNMENT);
    if (!algorithm_.empty() && (!usual || name_of(usual->algo) != algorithm_))
      fail(MC_UNSUPPORTED, "cuBLASLt does not suggest ", algorithm_);
    scratch_bytes_ = usual ? usual->workspaceSize : 0;
  }

  std::vector<std::string> algorithm_names() const {
    std::vector<std::string> names;
    for (const auto& found : search(MC_ALIGNMENT, recommended_workspace_bytes(), kMostAlgorithms))
      names.push_back(name_of(found.algo));
    return names;
  }

  int64_t workspace_bytes() const {
    return aligned(bias_bytes()) + (scratch_bytes_ == 0 ? 0 : scratch_bytes_ + kWorkspaceAlignment);
  }

  // False if the library declines.
  bool run(void* const* operands, std::byte* workspace) {
    const void* bias = has_bias_ ? operands[2] : nullptr;
    if (address_of(bias) % kBiasAlignment != 0) {
      check(driver().copy_on_device(address_of(workspace), address_of(bias), bias_bytes(),
                                    current_stream()),
            "copy a bias");
      bias = workspace;
    }
    void* scratch = nullptr;
    if (scratch_bytes_ != 0) {
      scratch = workspace + aligned(bias_bytes());
      size_t room = scratch_bytes_ + kWorkspaceAlignment;
      std::align(kWorkspaceAlignment, scratch_bytes_, scratch, room);
    }
    // The operation holds the bias's address, so each launch has its own.
    const Operation operation = describe_operation(bias);
    const int64_t item_size = mc_item_size(dtype_);
    return std::ranges::all_of(layout_.calls, [&](const BlasLayout::Call& call) {
      return multiply(operation, static_cast<const std::byte*>(operands[0]) + call.a * item_size,
                      static_cast<const std::byte*>(operands[1]) + call.b * item_size,
                      static_cast<std::byte*>(operands[has_bias_ ? 3 : 2]) + call.out * item_size,
                      scratch);
    });
  }

 private:
  using Plan = std::optional<cublasLtMatmulHeuristicResult_t>;

  int64_t bias_bytes() const { return has_bias_ ? layout_.out.columns * mc_item_size(dtype_) : 0; }

  Operation describe_operation(const void* bias) const {
    Operation operation(compute_type_, dtype_ == MC_FLOAT64 ? CUDA_R_64F : CUDA_R_32F);
    if (layout_.b.transposed) operation.set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSA, CUBLAS_OP_T);
    if (layout_.a.transposed) operation.set<int32_t>(CUBLASLT_MATMUL_DESC_TRANSB, CUBLAS_OP_T);
    if (has_bias_) {
      operation.set<uint32_t>(CUBLASLT_MATMUL_DESC_EPILOGUE, CUBLASLT_EPILOGUE_BIAS);
      operation.set<const void*>(CUBLASLT_MATMUL_DESC_BIAS_POINTER, bias);
    }
    return operation;
  }

  // Best first.
  std::vector<Plan::value_type> search(uint32_t alignment, size_t scratch_bytes, int most) const {
    Preference preference;
    preference.set<uint64_t>(CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, scratch_bytes);
    for (const auto matrix :
         {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES,
          CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES}) {
      preference.set<uint32_t>(matrix, alignment);
    }
    if (is_half(dtype_)) {  // The other schemes round each part of a split sum to the half type.
      preference.set<uint32_t>(CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK,
                               CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
    }
    // The search looks only at the alignment of the bias's address.
    const Operation operation = describe_operation(std::bit_cast<const void*>(kBiasAlignment));
    std::vector<Plan::value_type> found(most);
    int count = 0;
    const cublasStatus_t status =
        blas().find_algorithms(handle_, operation.get(), b_.get(), a_.get(), out_.get(), out_.get(),
                               preference.get(), most, found.data(), &count);
    // Some versions call a shape that they have no kernel for invalid.
    if (status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_INVALID_VALUE) return {};
    check_blas(status, "choose an algorithm");
    found.resize(count);
    std::erase_if(found, [](const auto& result) { return result.state != CUBLAS_STATUS_SUCCESS; });
    return found;
  }

  Plan make_plan(uint32_t alignment) const {
    const auto found = search(alignment, scratch_bytes_, algorithm_.empty() ? 1 : kMostAlgorithms);
    for (const auto& result : found) {
      if (algorithm_.empty() || name_of(result.algo) == algorithm_) return result;
    }
    return found.empty() ? Plan() : Plan(found[0]);
  }

  // Views may start at any element, which only a launch can tell.
  const Plan& plan_for(uint32_t alignment) {
    const std::lock_guard lock(mutex_);
    auto found = plans_.find(alignment);
    if (found == plans_.end()) found = plans_.emplace(alignment, make_plan(alignment)).first;
    return found->second;
  }

  bool multiply(const Operation& operation, const void* a, const void* b, void* out,
                void* scratch) {
    const Address batch_strides =
        (layout_.a.batch_stride | layout_.b.batch_stride | layout_.out.batch_stride) *
        mc_item_size(dtype_);
    const Address starts = address_of(a) | address_of(b) | address_of(out) | batch_strides;
    const Plan& plan = plan_for(1U << std::countr_zero(starts | MC_ALIGNMENT));
    if (!plan) return false;
    static constexpr std::array<float, 2> kFloats = {1, 0};
    static constexpr std::array<double, 2> kDoubles = {1, 0};
    const auto factor = [&](size_t i) -> const void* {
      if (dtype_ == MC_FLOAT64) return &kDoubles.at(i);
      return &kFloats.at(i);
    };
    const cublasStatus_t status =
        blas().multiply(handle_, operation.get(), factor(0), b, b_.get(), a, a_.get(), factor(1),
                        out, out_.get(), out, out_.get(), &plan->algo, scratch, scratch_bytes_,
                        static_cast<cudaStream_t>(current_stream()));
    if (status == CUBLAS_STATUS_NOT_SUPPORTED) return false;
    check_blas(status, "multiply");
    return true;
  }

  cublasLtHandle_t handle_ = handle_of_current_gpu();
  std::string algorithm_;
  McDType dtype_;
  cublasComputeType_t compute_type_;
  bool has_bias_;
  BlasLayout layout_;
  Matrix a_;
  Matrix b_;
  Matrix out_;
  size_t scratch_bytes_ = recommended_workspace_bytes();
  std::mutex mutex_;
  std::map<uint32_t, Plan> plans_;  // by alignment
};

// The library promises no shape, and may decline as late as the launch. Nothing can be compiled by
// then, so the portable kernel stands by.
Kernel make_product(const Node& node, const std::string& algorithm) {
  const auto product = std::make_shared<Product>(node, algorithm);
  const Kernel portable = make_portable_matmul(node);
  return {[=](void* const* operands, std::byte* workspace) {
            if (!product->run(operands, workspace)) portable.run(operands, workspace);
          },
          std::max(product->workspace_bytes(), portable.workspace_bytes)};
}

// The library adds a vector to each row. It is known to decline if b is one row or column.
bool takes_bias(const Node& node) {
  const Operand& b = node.inputs[1];
  const Operand& bias = node.inputs[2];
  const int64_t depth = b.shape[b.rank() - 2];
  const int64_t columns = b.shape.back();
  return depth > 1 && columns > 1 && b.size() == depth * columns && bias.size() == columns &&
         bias.shape.back() == columns;
}

KernelMaker maker_for(const std::string& algorithm) {
  return [algorithm](const Node& matmul) {
    const std::optional<Node> readable = readable_by_blas(matmul);
    if (!readable) return make_portable_matmul(matmul);
    return make_staged(matmul, *readable,
                       [&](const Node& staged) { return make_product(staged, algorithm); });
  };
}

}  // namespace

KernelMaker find_blas_kernel(const Node& node) {
  if (node.op != "matmul" || !is_float(node.outputs[0].dtype) || node.has_empty_input()) return {};
  if (node.inputs.size() == 3 && !takes_bias(node)) return {};
  return maker_for("");
}

Candidates find_blas_candidates(const Node& node) {
  const std::optional<Node> readable =
      find_blas_kernel(node) ? readable_by_blas(node) : std::nullopt;
  if (!readable) return {};
  Candidates found;
  for (const std::string& name : Product(*readable, "").algorithm_names())
    found.push_back({name, maker_for(name)});
  return found;
}

size_t blas_version() { return blas().version(); }

}  // namespace mindcore::gpu
