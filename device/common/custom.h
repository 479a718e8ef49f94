// What plugins share for the op "custom".
#pragma once

#include "device/api/mindcore_custom.h"
#include "device/common/kernel.h"

namespace mindcore::plugin {

inline const McCustomKernel& custom_kernel_of(const Node& node) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  return *reinterpret_cast<const McCustomKernel*>(node.integer("kernel"));
}

// Runs a user's kernel. Each back end that can defines it.
Kernel make_custom(const Node& node);

// Users' kernels know no strides.
inline Kernel make_dense_custom(const Node& node, const KernelMaker& make) {
  return make_staged(node, densified(node, MC_FLOAT32, MC_FLOAT32), make);
}

}  // namespace mindcore::plugin
