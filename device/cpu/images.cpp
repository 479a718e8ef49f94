#include "device/cpu/images.h"

namespace mindcore::cpu {

Operand channels_last(const Sizes& shape, int64_t pixel_pitch) {
  Operand image{MC_FLOAT32, shape, Sizes(shape.size(), 1)};
  for (int64_t axis = image.rank() - 1; axis > 1; pixel_pitch *= shape[axis--])
    image.strides[axis] = pixel_pitch;
  image.strides[0] = pixel_pitch;
  return image;
}

Node without_blocks(Node node) {
  for (auto* operands : {&node.inputs, &node.outputs}) {
    for (Operand& operand : *operands) {
      if (std::exchange(operand.channel_block, 1) > 1)
        operand.strides = channels_last(operand.shape).strides;
    }
  }
  return node;
}

Node with_channels_last(const Node& node) {
  Node wanted = densified(without_blocks(node), node.outputs[0].dtype, MC_FLOAT32);
  const Convolution conv(node);
  for (const size_t image : {conv.x, conv.y})
    operand_of(wanted, image) = channels_last(conv.operands[image].shape);
  return wanted;
}

}  // namespace mindcore::cpu
