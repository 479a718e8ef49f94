// The kernels of attention, attention_chain and their gradients.
#pragma once

#include "device/cpu/kernel.h"

namespace mindcore::cpu {

// Whether the node is one of those, and of a kind that make_attention() takes.
bool suits_attention(const Node& node);
Kernel make_attention(const Node& node);

}  // namespace mindcore::cpu
