// Convolution and attention on cuDNN.
#pragma once

#include "device/gpu/library.h"

namespace mindcore::gpu {

// Each is empty if cuDNN has no engine for the node. What it accepts with dense operands, it also
// accepts with any other strides.
KernelMaker find_cudnn_conv(const Node& node);
KernelMaker find_cudnn_attention(const Node& node);

// The engines that its heuristics suggest, in both layouts.
Candidates find_cudnn_conv_candidates(const Node& node);

inline KernelMaker find_cudnn_kernel(const Node& node) {
  if (node.op.starts_with("conv")) return find_cudnn_conv(node);
  return node.op == "attention" || node.op == "attention_grad" ? find_cudnn_attention(node)
                                                               : nullptr;
}

// As McDeviceApi::choose_layouts.
bool choose_cudnn_layouts(const Node& node, int64_t* blocks);

}  // namespace mindcore::gpu
