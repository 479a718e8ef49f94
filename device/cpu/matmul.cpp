// float32 matmul, which reads matrices of any strides where they lie.
#include "device/cpu/blocked_product.h"
#include "device/cpu/products.h"
#include "device/cpu/simd/tiles.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

ProductShape shape_of(const Node& node) {
  const Operand& out = node.outputs[0];
  const int64_t row_axis = out.rank() - 2;
  const auto matrices = [&](const Operand& given, bool stacks_rows) -> WalkedMatrices {
    Operand operand = given.expanded(out.rank());
    std::copy_n(out.shape.begin(), row_axis, operand.shape.begin());
    const int64_t batch_axes = stacks_rows ? 0 : row_axis;
    return {Walk(operand, 0, batch_axes), Walk(operand, batch_axes, row_axis + 1),
            Walk(operand, row_axis + 1, out.rank())};
  };
  ProductShape shape{.b = matrices(node.inputs[1], false)};
  const bool shares_b = shape.b.batches.size() == 1 ||
                        (shape.b.batches.is_even() && shape.b.batches.innermost().stride == 0);
  if (shares_b) shape.b.batches = {};
  shape.a = matrices(node.inputs[0], shares_b);
  shape.c = matrices(out, shares_b);
  return shape;
}

// A dense vector that meets a matrix with dense rows or columns. Memory sets the pace, so nothing
// is packed.
std::optional<Kernel> vector_products(const Node& node, const ProductShape& shape) {
  constexpr int64_t kLongestRunningSum = 1 << 14;  // Beyond it, blocks keep more digits.
  const bool a_is_vector = shape.a.rows.size() == 1;
  const Walk& along_vector = a_is_vector ? shape.a.columns : shape.b.rows;
  const Walk& lines = a_is_vector ? shape.b.columns : shape.a.rows;
  const int64_t depth = along_vector.size();
  const int64_t count = lines.size();
  const int64_t pitch = lines.innermost().stride;
  const int64_t step = (a_is_vector ? shape.b.rows : shape.a.columns).innermost().stride;
  const bool takes_dots = step == 1 && depth >= tile_kernels().panel_width;
  if ((!a_is_vector && shape.b.columns.size() > 1) || !lines.is_even() ||
      along_vector.innermost().stride != 1 ||
      !(takes_dots || (pitch == 1 && depth <= kLongestRunningSum))) {
    return std::nullopt;
  }
  const int64_t per_task =
      takes_dots ? 16 : std::clamp<int64_t>(ceil_div(count, 16 * thread_count()) * 16, 128, 4096);
  const int64_t tasks = ceil_div(count, per_task);
  return Kernel{[=, output = node.inputs.size()](void* const* operands, std::byte*) {
    const int64_t cost = std::min(count, per_task) * depth;
    parallel_for(shape.c.batches.size() * tasks, cost, [&](int64_t task, int) {
      const int64_t batch = task / tasks;
      const int64_t first = task % tasks * per_task;
      const int64_t results = std::min(per_task, count - first);
      const float* a = static_cast<float*>(operands[0]) + shape.a.batches.offset(batch);
      const float* b = static_cast<float*>(operands[1]) + shape.b.batches.offset(batch);
      const float* matrix = (a_is_vector ? b : a) + first * pitch;
      float* out = static_cast<float*>(operands[output]) + batch * count + first;
      if (takes_dots) {
        tile_kernels().dot_rows(out, matrix, pitch, a_is_vector ? a : b, results, depth);
      } else {
        tile_kernels().sum_rows(out, matrix, step, a_is_vector ? a : b, depth, results);
      }
      for (int64_t i = 0; output == 3 && i < results; ++i)
        out[i] += static_cast<float*>(operands[2])[a_is_vector ? first + i : 0];
    });
  }};
}

// Matrices of a few elements, as in geometry, for which setting up tiles would be most of the work.
std::optional<Kernel> tiny_products(const Node& node, const ProductShape& shape) {
  constexpr int64_t kMostWork = 256;
  const int64_t rows = shape.a.rows.size();
  const int64_t columns = shape.b.columns.size();
  const int64_t depth = shape.a.columns.size();
  if (rows * columns > kMostWork / depth || !shape.a.rows.is_even()) return std::nullopt;
  const auto stride = [](const Walk& walk) { return walk.innermost().stride; };
  return Kernel{[=, output = node.inputs.size()](void* const* operands, std::byte*) {
    parallel_for(shape.c.batches.size(), 4 * rows * columns * depth, [&](int64_t batch, int) {
      const float* a = static_cast<float*>(operands[0]) + shape.a.batches.offset(batch);
      const float* b = static_cast<float*>(operands[1]) + shape.b.batches.offset(batch);
      float* out = static_cast<float*>(operands[output]) + batch * rows * columns;
      const int64_t a_step = stride(shape.a.columns);
      const int64_t b_step = stride(shape.b.rows);
      for (int64_t i = 0; i < rows; ++i, a += stride(shape.a.rows)) {
        for (int64_t j = 0; j < columns; ++j) {
          const float* column = b + j * stride(shape.b.columns);
          float sum = 0;
          for (int64_t k = 0; k < depth; ++k) sum += a[k * a_step] * column[k * b_step];
          *out++ = output == 3 ? sum + static_cast<float*>(operands[2])[j] : sum;
        }
      }
    });
  }};
}

Kernel matmul_kernel(const Node& node) {
  const ProductShape shape = shape_of(node);
  if (std::optional<Kernel> kernel = tiny_products(node, shape)) return *kernel;
  if (std::optional<Kernel> kernel = vector_products(node, shape)) return *kernel;
  const BlockedProduct product(shape);
  return {[product, output = node.inputs.size()](void* const* operands, std::byte* workspace) {
            product(static_cast<float*>(operands[0]), static_cast<float*>(operands[1]),
                    static_cast<float*>(operands[output]), workspace,
                    output == 3 ? static_cast<float*>(operands[2]) : nullptr);
          },
          product.workspace_bytes()};
}

}  // namespace

Kernel make_tiled_matmul(const Node& node) {
  const McDType dtype = node.outputs[0].dtype;
  Node wanted = densified(node, dtype, MC_FLOAT32);
  if (dtype == MC_FLOAT32) std::copy_n(node.inputs.begin(), 2, wanted.inputs.begin());
  return make_staged(node, wanted, matmul_kernel);
}

}  // namespace mindcore::cpu
