// Ops that make values from nothing but their attributes, or from a seed.
#include "ops/ops.h"
#include "ops/registry.h"

namespace mindcore::ops {
namespace {

// 0, 1, ..., size - 1
const Op kIota{
    .name = "iota",
    .min_inputs = 0,
    .attr_names = {"size"},
    .infer = [](Call& call) -> TensorTypes {
      return {{DType::kInt64, {call.attrs.integer("size")}}};
    },
    .vjp = no_gradient,
};

// A pure function of the state (seed, stream), so graphs treat it like any other op. The caller
// advances the stream after each draw.
const Op kRandomBits{
    .name = "random_bits",
    .attr_names = {"shape"},
    .infer = [](Call& call) -> TensorTypes {
      const TensorType state{DType::kInt64, {2}};
      require_type(call.inputs[0].type() == state, "the state must be ", state, ", but is ",
                   call.inputs[0].type());
      return {{DType::kInt32, call.attrs.integers("shape")}};
    },
    .vjp = no_gradient,
};

}  // namespace

Tensor filled(const TensorType& type, const Tensor& value) {
  return broadcast_to(cast(value, type.dtype), type.shape);
}

Tensor zeros(const TensorType& type) { return filled(type, 0); }

Tensor positions(const Dims& shape, int64_t axis) {
  const Tensor counted = apply_one(kIota, {}, {{"size", shape[axis]}});
  return reshape(counted, Dims::filled(shape.size(), 1).with(axis, shape[axis]));
}

OpList generator_ops() { return {&kIota, &kRandomBits}; }

}  // namespace mindcore::ops
