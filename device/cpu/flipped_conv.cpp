// conv_grad_input as a convolution of dy.
#include <algorithm>
#include <array>

#include "device/cpu/images.h"
#include "device/cpu/simd/tiles.h"

namespace mindcore::cpu {
namespace {

Node as_convolution(const Node& node) {
  Node forward = node;
  forward.op = "conv";
  Sizes weight = node.inputs[1].shape;
  weight[0] = node.outputs[0].shape[1];
  weight[1] = node.inputs[0].shape[1] / node.integer("groups");
  forward.inputs[1] = Operand::dense(node.inputs[1].dtype, weight);
  for (size_t axis = 0; axis + 2 < weight.size(); ++axis) {
    for (const char* side : {"pad_before", "pad_after"}) {
      int64_t& padding = forward.attrs[side][axis];
      padding = (weight[axis + 2] - 1) * node.integers("dilation")[axis] - padding;
    }
  }
  return forward;
}

}  // namespace

// By a rough count of vector operations for each tap.
bool is_better_flipped(const Node& node) {
  constexpr double kStartOfTile = 14;  // in steps along the depth
  const Sizes& weight = node.inputs[1].shape;
  if (plane_size(weight) == 1 || std::ranges::max(node.integers("stride")) > 1) return false;
  const Node forward = as_convolution(node);
  if (std::ranges::min(forward.integers("pad_before")) < 0 || !suits_direct_conv(forward))
    return false;
  const int64_t lanes = tile_kernels().panel_width / 2;
  const int64_t taps = node.integer("groups") == 1 ? weight.back() : 1;  // that share vectors
  const auto depth = static_cast<double>(forward.inputs[1].shape[1]);
  const auto work = [&](const Operand& image, int64_t columns) {
    return static_cast<double>(plane_size(image.shape) * ceil_div(columns, lanes));
  };
  return 1.3 * work(node.outputs[0], weight[1]) * depth * static_cast<double>(taps) <
         work(node.inputs[0], weight[1] * taps) * (depth + kStartOfTile);
}

Kernel make_flipped_conv(const Node& node) {
  const Node forward = as_convolution(node);
  // Both as (groups, in, out, taps...).
  Operand from = node.inputs[1];
  const int64_t out = forward.inputs[1].shape[1];
  int64_t last_tap = 0;
  for (int64_t axis = 2; axis < from.rank(); ++axis) {
    last_tap += (from.shape[axis] - 1) * from.strides[axis] * mc_item_size(from.dtype);
    from.strides[axis] *= -1;
  }
  from.shape[0] = node.integer("groups");
  from.shape.insert(from.shape.begin() + 2, out);
  from.strides.insert(from.strides.begin() + 2,
                      std::exchange(from.strides[0], from.strides[0] * out));
  const Kernel flip = make_region(copy_region(from, Operand::dense(from.dtype, from.shape)));
  const Kernel convolve = make_direct_conv(forward);

  const int64_t scratch = aligned(from.bytes());
  return {[=](void* const* operands, std::byte* workspace) {
            void* filters = workspace;
            void* source = static_cast<std::byte*>(operands[1]) + last_tap;
            flip.run(std::array{source, filters}.data(), workspace + scratch);
            convolve.run(std::array{operands[0], filters, operands[2]}.data(), workspace + scratch);
          },
          scratch + std::max(flip.workspace_bytes, convolve.workspace_bytes)};
}

}  // namespace mindcore::cpu
