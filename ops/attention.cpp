// Scaled dot-product attention. The backward op recomputes the weights, so that no tensor of
// queries x keys is kept from the forward pass.
#include "ops/attention.h"

#include <algorithm>
#include <limits>
#include <string_view>

#include "ops/batching.h"
#include "ops/ops.h"
#include "ops/registry.h"

namespace mindcore::ops {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// From query, key, value, and an optional mask that is added to the scores, to the output and the
// log-sum-exp of each query's scores.
TensorTypes infer_attention(const Tensors& inputs, const Attrs& attrs) {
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
  const DType dtype = inputs[0].dtype();
  return {{dtype, q.with(-1, v[-1])}, {is_half(dtype) ? DType::kFloat32 : dtype, q.with(-1, 1)}};
}

struct Softmax {
  Tensor weights;
  Tensor log_sum_exp;
};

// A query whose keys are all masked gets zero weights, and so finite gradients.
Softmax softmax_of_scores(const Tensors& inputs, const Attrs& attrs) {
  Tensor scores = matmul(widen(inputs[0]), swap_last_axes(widen(inputs[1]))) * attrs.real("scale");
  const bool has_mask = inputs.size() == 4;
  if (has_mask) scores = scores + widen(inputs[3]);
  if (attrs.flag("causal")) {
    const Dims plane{scores.shape()[-2], scores.shape()[-1]};
    const Tensor future = greater(positions(plane, 1), positions(plane, 0));
    scores = where(future, -kInfinity, scores);
  }
  if (scores.size() == 0) return {scores, log(reduce_sum(scores, {-1}))};
  const Tensor peak = stop_gradient(reduce_max(scores, {-1}));
  const auto unless_blind = [&](const Tensor& x, double otherwise) {
    return has_mask ? where(equal(peak, -kInfinity), otherwise, x) : x;
  };
  const Tensor powers = exp(scores - unless_blind(peak, 0));
  const Tensor total = unless_blind(reduce_sum(powers, {-1}), 1);
  return {powers / total, peak + log(total)};
}

Tensors decompose_attention(const Tensors& inputs, const Attrs& attrs) {
  const auto [weights, log_sum_exp] = softmax_of_scores(inputs, attrs);
  return {cast(matmul(weights, widen(inputs[2])), inputs[2].dtype()), log_sum_exp};
}

// The batch is one more leading axis. A mask broadcasts to it, unless each example needs a
// cotangent for the mask.
template <size_t kMaskInput, bool kStacksMask>
Tensors batch_attention(const Batched& b) {
  Tensors inputs;
  for (size_t i = 0; i < kMaskInput; ++i) inputs.push_back(stacked(b, i));
  if (b.inputs.size() > kMaskInput) {
    inputs.push_back(kStacksMask ? padded(stacked(b, kMaskInput), b.rank())
                                 : aligned(b, kMaskInput, b.rank()));
  }
  return as_stacks(b, apply(b.op, inputs, b.attrs));
}

// The attribute is optional.
bool has_constant_mask(const Attrs& attrs) {
  return std::ranges::any_of(attrs, [&](const Attr& attr) {
    return std::string_view(attr.name) == "constant_mask" && attrs.flag(attr.name);
  });
}

// From the output's cotangent, attention's two results and its inputs, to a cotangent for each of
// those inputs but a constant mask. The results must belong to the inputs: they only save a fused
// kernel some work.
const Op kAttentionGrad{
    .name = "attention_grad",
    .min_inputs = 6,
    .max_inputs = 7,
    .attr_names = {"scale", "causal", "constant_mask"},
    .infer =
        [](Call& call) {
          Call forward{{call.inputs.begin() + 3, call.inputs.end()}, call.attrs};
          promote_floats(forward);
          const Tensors& inputs = forward.inputs;
          std::ranges::copy(inputs, call.inputs.begin() + 3);
          const TensorTypes results = infer_attention(inputs, call.attrs);
          const Tensors& in = call.inputs;
          require(in[0].type() == results[0] && in[1].type() == results[0] &&
                      in[2].type() == results[1],
                  "needs a cotangent and an output of ", results[0], " and a log-sum-exp of ",
                  results[1], ", but got ", in[0].type(), ", ", in[1].type(), " and ",
                  in[2].type());
          TensorTypes types;
          for (const Tensor& input : inputs) types.push_back(input.type());
          if (has_constant_mask(call.attrs)) types.resize(3);
          return types;
        },
    .batch = batch_attention<6, true>,
    .decompose =
        [](const Call& call) {
          const Tensors inputs(call.inputs.begin() + 3, call.inputs.end());
          const Tensor g = widen(call.inputs[0]);
          const Tensor weights = softmax_of_scores(inputs, call.attrs).weights;
          const Tensor d_scores =
              softmax_grad(matmul(g, swap_last_axes(widen(inputs[2]))), weights, -1);
          const Tensor d_products = d_scores * call.attrs.real("scale");
          Tensors cotangents = {matmul(d_products, widen(inputs[1])),
                                matmul(swap_last_axes(d_products), widen(inputs[0])),
                                matmul(swap_last_axes(weights), g)};
          if (inputs.size() == 4 && !has_constant_mask(call.attrs))
            cotangents.push_back(sum_to(d_scores, inputs[3].shape()));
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
      return infer_attention(call.inputs, call.attrs);
    },
    .vjp =
        [](const Backward& b) {
          if (b.cotangents[1]) {
            return Tape::differentiate(
                [&](const Tensors& inputs) { return decompose_attention(inputs, b.attrs); }, b,
                accumulate);
          }
          Tensors inputs = {b.cotangent(), b.outputs[0], b.outputs[1]};
          inputs.insert(inputs.end(), b.inputs.begin(), b.inputs.end());
          if (b.inputs.size() == 3 || b.wanted[3]) return apply(kAttentionGrad, inputs, b.attrs);
          Tensors cotangents = apply(kAttentionGrad, inputs, b.attrs.with({"constant_mask", true}));
          cotangents.emplace_back();
          return cotangents;
        },
    .saves = Saves::kBoth,
    .batch = batch_attention<3, false>,
    .decompose = [](const Call& call) { return decompose_attention(call.inputs, call.attrs); },
};

}  // namespace

const Op kAttentionChain{
    .name = "attention_chain",
    .min_inputs = 3,
    .max_inputs = Op::kAnyNumber,
    .attr_names = {"opcodes", "places", "score_steps"},
    .infer = [](Call& call) -> TensorTypes {
      const Tensor& query = call.inputs[0];
      return {{query.dtype(), query.shape().with(-1, call.inputs[2].shape()[-1])}};
    },
};

const Op kAttentionChainGrad{
    .name = "attention_chain_grad",
    .min_inputs = 4,
    .max_inputs = Op::kAnyNumber,
    .attr_names = {"opcodes", "places", "score_steps", "gives_scores"},
    .infer =
        [](Call& call) {
          const Tensor& query = call.inputs[1];
          const Tensor& key = call.inputs[2];
          TensorTypes types = {query.type(), key.type(), call.inputs[3].type()};
          if (call.attrs.flag("gives_scores"))
            types.push_back({query.dtype(), query.shape().with(-1, key.shape()[-2])});
          return types;
        },
};

OpList attention_ops() { return {&kAttention, &kAttentionGrad}; }

}  // namespace mindcore::ops
