// The op that runs a user's kernel.
#pragma once

#include "device/api/mindcore_custom.h"
#include "mindcore/op.h"

namespace mindcore::ops {

// `launch` has the attributes that a GPU needs. The op is in no list of ops, because a kernel's
// address means nothing to another process.
Tensors run_custom_kernel(const McCustomKernel& kernel, Tensors inputs, const TensorTypes& outputs,
                          Attrs launch);

}  // namespace mindcore::ops
