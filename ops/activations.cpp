// Softmax, cross-entropy and GELU: composites whose stable forms must survive differentiation.
// ReLU6 is one so that eager mode runs one kernel each way.
#include <numbers>

#include "ops/batching.h"
#include "ops/ops.h"
#include "ops/registry.h"

namespace mindcore::ops {
namespace {

// For ops whose inputs and output all have one type.
TensorTypes infer_alike(Call& call) {
  const Dims shape = call.inputs[0].shape();
  for (const Tensor& input : call.inputs) {
    require(input.shape() == shape, "the shapes ", shape, " and ", input.shape(), " differ");
  }
  return {{promote_floats(call), shape}};
}

TensorTypes infer_along_axis(Call& call) {
  infer_axis(call);
  return infer_alike(call);
}

// x less its maximum, which keeps exp() from overflowing.
Tensor shifted(const Tensor& x, int64_t axis) {
  return x.size() == 0 ? x : x - stop_gradient(reduce_max(x, {axis}));
}

Tensor wide_softmax(const Tensor& x, int64_t axis) {
  const Tensor weights = exp(shifted(widen(x), axis));
  return weights / reduce_sum(weights, {axis});
}

Tensor wide_log_softmax(const Tensor& x, int64_t axis) {
  const Tensor scores = shifted(widen(x), axis);
  return scores - log(reduce_sum(exp(scores), {axis}));
}

// From the cotangent and the softmax's output.
const Op kSoftmaxGrad{
    .name = "softmax_grad",
    .min_inputs = 2,
    .attr_names = {"axis"},
    .infer = infer_along_axis,
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor g = widen(call.inputs[0]);
      const Tensor y = widen(call.inputs[1]);
      return {
          cast(y * (g - reduce_sum(g * y, {call.attrs.integer("axis")})), call.inputs[0].dtype())};
    },
};

const Op kSoftmax{
    .name = "softmax",
    .attr_names = {"axis"},
    .infer = infer_along_axis,
    .vjp =
        [](const Backward& b) {
          return apply(kSoftmaxGrad, {b.cotangent(), b.output()}, b.attrs);
        },
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      return {
          cast(wide_softmax(call.inputs[0], call.attrs.integer("axis")), call.inputs[0].dtype())};
    },
};

const Op kLogSoftmax{
    .name = "log_softmax",
    .attr_names = {"axis"},
    .infer = infer_along_axis,
    .vjp = [](const Backward& b) -> Tensors {
      const Tensor g = widen(b.cotangent());
      const Tensor total = reduce_sum(g, {b.attrs.integer("axis")});
      return {cast(g - exp(widen(b.output())) * total, b.output().dtype())};
    },
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      return {cast(wide_log_softmax(call.inputs[0], call.attrs.integer("axis")),
                   call.inputs[0].dtype())};
    },
};

// Logits (rows, classes) and labels (rows,) give one loss per row, and 0 for "ignore_index".
// Half types give Float32 losses, so that a precise mean needs no wide copy of the logits.
TensorTypes infer_cross_entropy(Call& call) {
  const Tensor& logits = call.inputs[0];
  Tensor& labels = call.inputs[1];
  call.attrs.integer("ignore_index");
  require_type(is_float(logits.dtype()), "logits need a float dtype, but got ", logits.dtype());
  require_type(is_integer(labels.dtype()), "labels need an integer dtype, but got ",
               labels.dtype());
  require(logits.rank() == 2 && labels.shape() == Dims{logits.shape()[0]}, "logits of shape ",
          logits.shape(), " need one label per row, but the labels have the shape ",
          labels.shape());
  return {{is_half(logits.dtype()) ? DType::kFloat32 : logits.dtype(), labels.shape()}};
}

Tensor as_column(const Tensor& x) { return reshape(x, {x.size(), 1}); }

Tensors decompose_cross_entropy(const Call& call) {
  const Tensor& logits = call.inputs[0];
  const Tensor labels = as_column(call.inputs[1]);
  const Tensor ignored = equal(labels, call.attrs.integer("ignore_index"));
  const Tensor picked = widen(gather(logits, where(ignored, 0, labels), 1, false));
  const Tensor x = widen(logits);
  const Tensor peak = x.size() == 0 ? picked : reduce_max(x, {1});
  const Tensor loss = log(reduce_sum(exp(x - peak), {1})) - (picked - peak);
  return {reshape(where(ignored, 0, loss), call.inputs[1].shape())};
}

// The tanh form of GELU is x * sigmoid(x * (kLinearTerm + kCubicTerm * x^2)).
constexpr double kLinearTerm = 2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
constexpr double kCubicTerm = 0.044715 * kLinearTerm;

Tensor normal_cdf(const Tensor& x) { return erf(x * (1 / std::numbers::sqrt2)) * 0.5 + 0.5; }

Tensor gelu_slope(const Tensor& x, bool approximate) {
  const Tensor square = x * x;
  if (!approximate) return normal_cdf(x) + x * exp(square * -0.5) * (kLinearTerm / 4);
  const Tensor gate = sigmoid(x * (square * kCubicTerm + kLinearTerm));
  // Multiplying from the left keeps a saturated gate's zero from meeting an overflowed cube.
  return gate + gate * (1 - gate) * x * (square * (3 * kCubicTerm) + kLinearTerm);
}

TensorTypes infer_gelu(Call& call) {
  call.attrs.flag("approximate");
  return infer_alike(call);
}

// From the cotangent and GELU's input.
const Op kGeluGrad{
    .name = "gelu_grad",
    .min_inputs = 2,
    .attr_names = {"approximate"},
    .infer = infer_gelu,
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor slope = gelu_slope(widen(call.inputs[1]), call.attrs.flag("approximate"));
      return {cast(widen(call.inputs[0]) * slope, call.inputs[0].dtype())};
    },
};

const Op kGelu{
    .name = "gelu",
    .attr_names = {"approximate"},
    .infer = infer_gelu,
    .vjp =
        [](const Backward& b) {
          return apply(kGeluGrad, {b.cotangent(), b.inputs[0]}, b.attrs);
        },
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor x = widen(call.inputs[0]);
      const Tensor gate = call.attrs.flag("approximate")
                              ? sigmoid(x * (x * x * kCubicTerm + kLinearTerm))
                              : normal_cdf(x);
      return {cast(x * gate, call.inputs[0].dtype())};
    },
};

TensorTypes infer_relu6(Call& call) {
  require_type(call.inputs[0].dtype() != DType::kBool, "is not defined for Bool");
  cast_inputs(call, common_dtype(call.inputs));
  return {call.inputs[0].type()};
}

// From the cotangent and ReLU6's input.
const Op kRelu6Grad{
    .name = "relu6_grad",
    .min_inputs = 2,
    .infer = infer_alike,
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor& x = call.inputs[1];
      return {where(bitwise_and(greater(x, 0), less_equal(x, 6)), call.inputs[0], 0)};
    },
};

const Op kRelu6{
    .name = "relu6",
    .infer = infer_relu6,
    .vjp =
        [](const Backward& b) {
          return apply(kRelu6Grad, {b.cotangent(), b.inputs[0]});
        },
    .batch = batch_along_axes,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor positive = relu(call.inputs[0]);
      return {where(greater(positive, 6), 6, positive)};
    },
};

}  // namespace

// From the logits, the labels and the cotangent.
const Op kCrossEntropyGrad{
    .name = "cross_entropy_grad",
    .min_inputs = 3,
    .attr_names = {"ignore_index"},
    .infer = [](Call& call) -> TensorTypes {
      const TensorType loss = infer_cross_entropy(call)[0];
      require(call.inputs[2].type() == loss, "the cotangent must be ", loss, ", but is ",
              call.inputs[2].type());
      return {call.inputs[0].type()};
    },
    .batch = batch_as_rows,
    .decompose = [](const Call& call) -> Tensors {
      const Tensor& logits = call.inputs[0];
      const Tensor labels = cast(as_column(call.inputs[1]), DType::kInt64);
      const Tensor chances = wide_softmax(logits, 1);
      const Tensor error = where(equal(labels, positions(logits.shape(), 1)), chances - 1, chances);
      const Tensor ignored = equal(labels, call.attrs.integer("ignore_index"));
      return {cast(where(ignored, 0, error * as_column(call.inputs[2])), logits.dtype())};
    },
};

const Op kCrossEntropy{
    .name = "cross_entropy",
    .min_inputs = 2,
    .attr_names = {"ignore_index"},
    .infer = infer_cross_entropy,
    .vjp =
        [](const Backward& b) {
          return apply(kCrossEntropyGrad, {b.inputs[0], b.inputs[1], b.cotangent()}, b.attrs);
        },
    .batch = batch_as_rows,
    .decompose = decompose_cross_entropy,
    .checks_data = true,
};

Tensor softmax(const Tensor& x, int64_t axis) { return apply_one(kSoftmax, {x}, {{"axis", axis}}); }

Tensor softmax_grad(const Tensor& cotangent, const Tensor& y, int64_t axis) {
  return apply_one(kSoftmaxGrad, {cotangent, y}, {{"axis", axis}});
}

OpList activation_ops() {
  return {&kSoftmax, &kSoftmaxGrad, &kLogSoftmax, &kCrossEntropy, &kCrossEntropyGrad,
          &kGelu,    &kGeluGrad,    &kRelu6,      &kRelu6Grad};
}

}  // namespace mindcore::ops
