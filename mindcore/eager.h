// Runs one op at once, on concrete tensors.
#pragma once

#include <functional>

#include "mindcore/op.h"

namespace mindcore {

Tensors run_eagerly(const Device& device, const Op& op, const Call& call, const TensorTypes& types,
                    bool overwrite);

// The graph compiler registers itself here, so that an eager composite runs as fused kernels.
// Without one, its decomposition runs op by op.
using CompiledComposite = std::function<Tensors(const Tensors& inputs)>;
using CompositeCompiler = CompiledComposite (*)(const Op& op, const Call& call);
void set_composite_compiler(CompositeCompiler compiler);

}  // namespace mindcore
