// Attention as the compiler finds it in a graph. Only that pass makes these ops, and only for a
// device that has kernels for them. docs/device-api.md defines them.
#pragma once

#include "mindcore/op.h"

namespace mindcore::ops {

extern const Op kAttentionChain, kAttentionChainGrad;

}  // namespace mindcore::ops
