// Where Winograd's convolution applies, and where it pays.
#include "device/cpu/winograd.h"

namespace mindcore::cpu {

bool suits_winograd(const Node& node) {
  const Convolution conv(node);
  const Sizes& weight = conv.operands[conv.weight].shape;
  const Sizes ones = {1, 1};
  return node.integers("stride") == ones && node.integers("dilation") == ones && conv.groups == 1 &&
         weight[2] == 3 && weight[3] == 3 &&
         std::max(weight[0], weight[1]) <= kMostChannelsAtOnce && suits_direct_conv(node);
}

// By a rough count of cycles.
bool winograd_usually_wins(const Node& node) {
  constexpr double kTransform = 110;  // of one vector of channels
  constexpr double kStart = 50'000;
  const Convolution conv(node);
  const Sizes& y = conv.operands[conv.y].shape;
  const auto vectors = [](int64_t channels) {
    return static_cast<double>(ceil_div(channels, winograd::panel_width() / 2));
  };
  const int64_t in = conv.operands[conv.x].shape[1];
  const double pairs = static_cast<double>(in) * vectors(y[1]);
  const auto tiles = static_cast<double>(winograd::count_squares(y));
  const double direct =
      pairs * winograd::kTaps * (static_cast<double>(y[0] * plane_size(y)) / 2 + 4);
  return pairs * (kPoints * 0.6 * std::max(tiles, 4.0) + kTransform) +
             tiles * (vectors(in) + vectors(y[1])) * kTransform + kStart <
         direct;
}

Kernel make_winograd_conv(const Node& node) {
  return make_staged(
      without_blocks(node), with_channels_last(node),
      node.op == "conv_grad_weight" ? winograd::make_weight_kernel : winograd::make_image_kernel);
}

}  // namespace mindcore::cpu
