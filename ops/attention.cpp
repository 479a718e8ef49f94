// Scaled dot-product attention. The backward op recomputes the weights, so that no tensor of
// queries x keys is kept from the forward pass.
#include <limits>

#include "ops/ops.h"
#include "ops/registry.h"

namespace mindcore::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Query, key, value, and an optional mask that is added to the scores.
TensorType infer_attention(const Tensors& inputs, const Attrs& attrs) {
  attrs.real("scale");
  attrs.flag("causal");
  const Dims& q = inputs[0].shape();
  const Dims& k = inputs[1].shape();
  const Dims& v = inputs[2].shape();
  require(q.size() >= 2 && k.size() == q.size() && v.size() == q.size() && k.with(-2, q[-2]) == q &&
              v.with(-1, k[-1]) == k,
          "query ", q, ", key ", k, " and value ", v,
          " must be (..., L, E), (..., S, E) and (..., S, V)");
  if (inputs.size() == 4) {
    require(broadcasts_to(inputs[3].shape(), q.with(-1, k[-2])), "a mask of shape ",
            inputs[3].shape(), " does not broadcast to the scores' shape ", q.with(-1, k[-2]));
  }
  return {inputs[0].dtype(), q.with(-1, v[-1])};
}

// A query whose keys are all masked gets zero weights, and so finite gradients.
Tensor attention_weights(const Tensors& inputs, const Attrs& attrs) {
  Tensor scores = matmul(widen(inputs[0]), swap_last_axes(widen(inputs[1]))) * attrs.real("scale");
  const bool has_mask = inputs.size() == 4;
  if (has_mask) scores = scores + widen(inputs[3]);
  if (attrs.flag("causal")) {
    const Dims plane{scores.shape()[-2], scores.shape()[-1]};
    const Tensor future = greater(positions(plane, 1), positions(plane, 0));
    scores = where(future, -kInfinity, scores);
  }
  if (!has_mask || scores.size() == 0) return softmax(scores, -1);
  const Tensor blind = equal(reduce_max(scores, {-1}), -kInfinity);
  return where(blind, 0, softmax(where(blind, 0, scores), -1));
}

// From the output's cotangent and attention's inputs, to a cotangent for each of those.
const Op kAttentionGrad{
    .name = "attention_grad",
    .min_inputs = 4,
    .max_inputs = 5,
    .attr_names = {"scale", "causal"},
    .infer =
        [](Call& call) {
          promote_floats(call);
          const Tensors inputs(call.inputs.begin() + 1, call.inputs.end());
          const TensorType output = infer_attention(inputs, call.attrs);
          require(call.inputs[0].type() == output, "the cotangent must be ", output, ", but is ",
                  call.inputs[0].type());
          TensorTypes types;
          for (const Tensor& input : inputs) types.push_back(input.type());
          return types;
        },
    .decompose =
        [](const Call& call) {
          const Tensors inputs(call.inputs.begin() + 1, call.inputs.end());
          const Tensor g = widen(call.inputs[0]);
          const Tensor weights = attention_weights(inputs, call.attrs);
          const Tensor d_scores =
              softmax_grad(matmul(g, swap_last_axes(widen(inputs[2]))), weights, -1);
          const Tensor d_products = d_scores * call.attrs.real("scale");
          Tensors cotangents = {matmul(d_products, widen(inputs[1])),
                                matmul(swap_last_axes(d_products), widen(inputs[0])),
                                matmul(swap_last_axes(weights), g)};
          if (inputs.size() == 4) cotangents.push_back(sum_to(d_scores, inputs[3].shape()));
          for (Tensor& cotangent : cotangents) cotangent = cast(cotangent, inputs[0].dtype());
          return cotangents;
        },
};

// With "causal", query i sees keys 0 to i.
const Op kAttention{
    .name = "attention",
    .min_inputs = 3,
    .max_inputs = 4,
    .attr_names = {"scale", "causal"},
    .infer = [](Call& call) -> TensorTypes {
      promote_floats(call);
      return {infer_attention(call.inputs, call.attrs)};
    },
    .vjp =
        [](const Backward& b) {
          Tensors inputs = b.inputs;
          inputs.insert(inputs.begin(), b.cotangent());
          return apply(kAttentionGrad, inputs, b.attrs);
        },
    .decompose = [](const Call& call) -> Tensors {
      const Tensor& value = call.inputs[2];
      return {
          cast(matmul(attention_weights(call.inputs, call.attrs), widen(value)), value.dtype())};
    },
};

}  // namespace

OpList attention_ops() { return {&kAttention, &kAttentionGrad}; }

}  // namespace mindcore::ops
