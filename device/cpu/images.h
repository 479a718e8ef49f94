// Our own kernels for convolution and max pooling. They compute in float32, on channels-last
// images.
#pragma once

#include "device/common/convolution.h"
#include "device/cpu/kernel.h"

namespace mindcore::cpu {

// The strides of a float32 tensor (N, C, ...) whose pixels lie `pixel_pitch` apart.
Operand channels_last(const Sizes& shape, int64_t pixel_pitch);
inline Operand channels_last(const Sizes& shape) { return channels_last(shape, shape[1]); }
// The node with strides in place of its channel blocks, which are all 1 or C.
Node without_blocks(Node node);
// The same again, with dense float32 operands and a channels-last x and y.
Node with_channels_last(const Node& node);

inline int64_t plane_size(const Sizes& shape) { return product(std::span(shape).subspan(2)); }
inline Operand& operand_of(Node& node, size_t position) {
  return position < node.inputs.size() ? node.inputs[position] : node.outputs[0];
}

// Any convolution as one matrix product, unless its padding dwarfs its image.
bool suits_direct_conv(const Node& node);
Kernel make_direct_conv(const Node& node);
// A conv_grad_input without stride is also a convolution of dy, with the filters flipped. That
// wins where few output channels would leave each pass of the usual way little to do.
bool is_better_flipped(const Node& node);
Kernel make_flipped_conv(const Node& node);
// Whether it reads the input as well in the plain layout.
bool is_thin(const Operand& image);

// For two axes, 3 x 3 filters, one group, and no stride or dilation.
bool suits_winograd(const Node& node);
bool winograd_usually_wins(const Node& node);
Kernel make_winograd_conv(const Node& node);

// For one input and one output channel in each group.
bool suits_depthwise_conv(const Node& node);
Kernel make_depthwise_conv(const Node& node);

bool suits_channels_last_max_pool(const Node& node);
Kernel make_channels_last_max_pool(const Node& node);

}  // namespace mindcore::cpu
