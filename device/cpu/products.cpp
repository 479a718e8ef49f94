#include "device/cpu/products.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "device/common/contraction.h"

namespace mindcore::cpu {
namespace {

// A sum of no terms.
Kernel make_zeros(const Node& node) {
  return {[bytes = node.outputs[0].bytes(), output = node.inputs.size()](
              void* const* operands, std::byte*) { std::memset(operands[output], 0, bytes); }};
}

// A contraction has already chosen between batches and a copy. If b had no batch axes, oneDNN's
// kernel would copy a's matrices into one.
Kernel make_batches_in_place(Node matmul) {
  const Operand& out = matmul.outputs[0];
  if (suits_onednn(matmul) && out.dtype == MC_FLOAT32)
    std::copy(out.shape.begin(), out.shape.end() - 2, matmul.inputs[1].shape.begin());
  return make_product(matmul);
}

// Adds the bias, if there is one, after a product that cannot.
Candidate then_bias(const Candidate& product) {
  return {product.name, [make = product.make](const Node& node) -> Kernel {
            if (node.inputs.size() == 2) return make(node);
            Node unbiased = node;
            unbiased.inputs.pop_back();
            Node sum;
            sum.op = "add";
            sum.inputs = {node.outputs[0], node.inputs[2]};
            sum.outputs = node.outputs;
            const Kernel multiply = make(unbiased);
            const Kernel add = make_region(as_region(sum));
            return {
                [=](void* const* operands, std::byte* workspace) {
                  multiply.run(std::array{operands[0], operands[1], operands[3]}.data(), workspace);
                  add.run(std::array{operands[3], operands[2], operands[3]}.data(), workspace);
                },
                std::max(multiply.workspace_bytes, add.workspace_bytes)};
          }};
}

}  // namespace

// oneDNN's kernels assume that every window touches the input, and count in 32 bits.
bool suits_onednn(const Node& node) {
  const McDType dtype = node.outputs[0].dtype;
  if (!kWithOneDnn || node.has_empty_input() || (dtype != MC_FLOAT32 && !is_half(dtype)))
    return false;
  if (node.op == "matmul") return true;
  const Sizes& weight =
      node.op == "conv_grad_weight" ? node.outputs[0].shape : node.inputs[1].shape;
  for (size_t axis = 0; axis + 2 < weight.size(); ++axis) {
    const int64_t reach = (weight[axis + 2] - 1) * node.integers("dilation")[axis] + 1;
    if (std::max(node.integers("pad_before")[axis], node.integers("pad_after")[axis]) >= reach)
      return false;
    if (std::max(reach, node.integers("stride")[axis]) > INT16_MAX) return false;
  }
  return true;
}

// oneDNN adds a vector along a convolution's channels, or along the columns of one matrix product.
// Half types are left out: they must round once before the bias is added.
bool takes_bias(const Node& node) {
  const Operand& out = node.outputs[0];
  const int64_t axis = node.op == "matmul" ? out.rank() - 1 : 1;
  const Operand bias = node.inputs[2].expanded(out.rank());
  return suits_onednn(node) && out.dtype == MC_FLOAT32 &&
         (node.op == "conv" || node.inputs[1].rank() == 2) && bias.size() == out.shape[axis] &&
         bias.shape[axis] == out.shape[axis];
}

Candidates product_candidates(const Node& node) {
  if (node.has_empty_input()) return {{"zeros", make_zeros}};
  if (node.op == "contract") return contraction_candidates(node, make_batches_in_place);
  const bool is_matmul = node.op == "matmul";
  Candidates found;
  if constexpr (kWithOneDnn) {
    if (suits_onednn(node)) {
      found = is_matmul ? Candidates{{"onednn", make_onednn_matmul}} : onednn_conv_candidates(node);
      if (is_matmul && is_one_product(node))
        found.push_back(then_bias({"onednn_gemm", make_onednn_gemm}));
    }
  }
  if (is_matmul) {
    if (node.outputs[0].dtype == MC_FLOAT32 || is_half(node.outputs[0].dtype))
      found.insert(found.begin(), {"tiles", make_tiled_matmul});
    found.push_back(then_bias({"eigen", make_eigen_matmul}));
  } else if (found.empty() || suits_eigen_conv(node)) {
    found.push_back(then_bias({"eigen", make_eigen_conv}));
  }
  return found;
}

Kernel make_product(const Node& node) { return product_candidates(node).front().make(node); }

}  // namespace mindcore::cpu
