#include "device/cpu/products.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "device/common/contraction.h"
#include "device/cpu/images.h"

namespace mindcore::cpu {
namespace {

// A sum of no terms.
Kernel make_zeros(const Node& node) {
  return {[bytes = node.outputs[0].bytes(), output = node.inputs.size()](
              void* const* operands, std::byte*) { std::memset(operands[output], 0, bytes); }};
}

std::atomic<bool> winograd_is_allowed = true;

bool computes_in_float32(const Node& node) {
  const McDType dtype = node.outputs[0].dtype;
  return !node.has_empty_input() && (dtype == MC_FLOAT32 || is_half(dtype));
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

// oneDNN's kernels assume that every window touches the input, and count in 32 bits.
[[maybe_unused]] bool suits_onednn(const Node& node) {
  if (!computes_in_float32(node)) return false;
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

Candidates own_candidates(const Node& node) {
  if (!computes_in_float32(node)) return {};
  if (node.op == "matmul") return {{"tiles", make_tiled_matmul}};
  if (suits_depthwise_conv(node)) return {{"depthwise", make_depthwise_conv}};
  if (!suits_direct_conv(node)) return {};
  const Candidate direct{"tiles", make_direct_conv};
  if (!winograd_is_allowed || !suits_winograd(node)) return {direct};
  const Candidate winograd{"winograd", make_winograd_conv};
  return winograd_usually_wins(node) ? Candidates{winograd, direct} : Candidates{direct, winograd};
}

}  // namespace

void allow_winograd(bool is_allowed) { winograd_is_allowed = is_allowed; }

const char* product_settings(const Node& node) {
  return winograd_is_allowed || !node.op.starts_with("conv") ? "" : "no_winograd";
}

// A vector is added along a convolution's channels, or along the columns of one matrix product.
// Half types are left out: they must round once before the bias is added.
bool takes_bias(const Node& node) {
  const Operand& out = node.outputs[0];
  const int64_t axis = node.op == "matmul" ? out.rank() - 1 : 1;
  const Operand bias = node.inputs[2].expanded(out.rank());
  return out.dtype == MC_FLOAT32 && (node.op == "conv" || node.inputs[1].rank() == 2) &&
         bias.size() == out.shape[axis] && bias.shape[axis] == out.shape[axis] &&
         !own_candidates(node).empty();
}

bool choose_conv_layouts(const Node& node, int64_t* blocks) {
  if (own_candidates(node).empty()) return false;
  const Convolution conv(node);
  for (size_t i = 0; i < conv.operands.size(); ++i) {
    const Sizes& shape = conv.operands[i].shape;
    const bool is_image = (i == conv.x || i == conv.y) && plane_size(shape) > 1;
    const bool may_stay =
        i == conv.x && i < node.inputs.size() && conv.groups == 1 && is_thin(conv.operands[i]);
    if (!may_stay) blocks[i] = is_image ? shape[1] : 1;
  }
  return true;
}

Candidates product_candidates(const Node& node) {
  if (node.has_empty_input()) return {{"zeros", make_zeros}};
  if (node.op == "contract") return contraction_candidates(node, make_product);
  const bool is_matmul = node.op == "matmul";
  Candidates found = own_candidates(node);
  if constexpr (kWithOneDnn) {
    if (suits_onednn(node)) {
      found.push_back({"onednn", is_matmul ? make_onednn_matmul : make_onednn_conv});
      if (is_matmul && is_one_product(node))
        found.push_back(then_bias({"onednn_gemm", make_onednn_gemm}));
    }
  }
  if (is_matmul) {
    found.push_back(then_bias({"eigen", make_eigen_matmul}));
  } else if (found.empty() || suits_eigen_conv(node)) {
    found.push_back(then_bias({"eigen", make_eigen_conv}));
  }
  return found;
}

Kernel make_product(const Node& node) { return product_candidates(node).front().make(node); }

}  // namespace mindcore::cpu
