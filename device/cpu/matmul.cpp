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

// A vector that meets the dense lines of a matrix. Memory sets the pace, so nothing is packed.
std::optional<Kernel> dot_products(const Node& node, const ProductShape& shape) {
  const bool a_is_vector = shape.a.rows.size() == 1;
  const Walk lines = a_is_vector ? shape.b.columns : shape.a.rows;
  const int64_t depth = shape.a.columns.size();
  if ((!a_is_vector && shape.b.columns.size() > 1) || !lines.is_even() ||
      depth < tile_kernels().panel_width || shape.a.columns.innermost().stride != 1 ||
      shape.b.rows.innermost().stride != 1) {
    return std::nullopt;
  }
  constexpr int64_t kLinesPerTask = 16;
  const int64_t count = lines.size();
  const int64_t tasks = ceil_div(count, kLinesPerTask);
  const int64_t pitch = lines.innermost().stride;
  return Kernel{[=, output = node.inputs.size()](void* const* operands, std::byte*) {
    parallel_for(shape.c.batches.size() * tasks, kLinesPerTask * depth, [&](int64_t task, int) {
      const int64_t batch = task / tasks;
      const int64_t first = task % tasks * kLinesPerTask;
      const int64_t rows = std::min(kLinesPerTask, count - first);
      const float* a = static_cast<float*>(operands[0]) + shape.a.batches.offset(batch);
      const float* b = static_cast<float*>(operands[1]) + shape.b.batches.offset(batch);
      float* out = static_cast<float*>(operands[output]) + batch * count + first;
      tile_kernels().dot_rows(out, (a_is_vector ? b : a) + first * pitch, pitch,
                              a_is_vector ? a : b, rows, depth);
      for (int64_t i = 0; output == 3 && i < rows; ++i)
        out[i] += static_cast<float*>(operands[2])[a_is_vector ? first + i : 0];
    });
  }};
}

Kernel matmul_kernel(const Node& node) {
  const ProductShape shape = shape_of(node);
  if (std::optional<Kernel> kernel = dot_products(node, shape)) return *kernel;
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
