// Softmax, GELU and the norms.
#include <algorithm>
#include <numbers>

#include "arguments.h"

namespace doubles::cann {
namespace {

Work softmax(Handle self, int64_t axis, Handle out, bool gives_logarithm) {
  const Tensor x = tensor(self, kFloats);
  return [=, axis = x.axis(axis), y = tensor_like(out, x.dtype, x.shape)] {
    Numbers values = x.read();
    for (const Sizes& line : lines_along(x.shape, axis)) {
      Number peak = -INFINITY;
      Number total = 0;
      for (const int64_t at : line) peak = std::max(peak, values[at]);
      for (const int64_t at : line) total += std::exp(values[at] -= peak);
      for (const int64_t at : line)
        values[at] = gives_logarithm ? values[at] - std::log(total) : std::exp(values[at]) / total;
    }
    y.write(values);
  };
}

Work softmax_backward(Handle cotangent, Handle output, int64_t axis, Handle out) {
  const Tensor dy = tensor(cotangent, kCubeFloats);
  const Tensor y = tensor_like(output, dy.dtype, dy.shape);
  return [=, axis = y.axis(axis), dx = tensor_like(out, y.dtype, y.shape)] {
    Numbers values = dy.read();
    const Numbers weights = y.read();
    for (const Sizes& line : lines_along(y.shape, axis)) {
      Number total = 0;
      for (const int64_t at : line) total += values[at] * weights[at];
      for (const int64_t at : line) values[at] = (values[at] - total) * weights[at];
    }
    dx.write(values);
  };
}

// GELU is x times a gate. Gives the gate and its derivative.
std::pair<double, double> gate_of(double x, bool uses_tanh) {
  const double scale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  if (!uses_tanh)
    return {std::erfc(-x / std::numbers::sqrt2) / 2, scale / 2 * std::exp(-x * x / 2)};
  const double t = std::tanh(scale * (x + 0.044715 * x * x * x));
  return {(1 + t) / 2, (1 - t * t) / 2 * scale * (1 + 3 * 0.044715 * x * x)};
}

Work gelu(Handle self, int64_t form, Handle out) {
  const Tensor x = tensor(self, kCubeFloats);
  require(form == 0 || form == 1, "approximate is 0 or 1");
  return [=, y = tensor_like(out, x.dtype, x.shape)] {
    Numbers values = x.read();
    for (Number& value : values) value *= gate_of(value, form == 1).first;
    y.write(values);
  };
}

Work gelu_backward(Handle cotangent, Handle self, const std::string& form, Handle out) {
  const Tensor x = tensor(self, kCubeFloats);
  const Tensor dy = tensor_like(cotangent, x.dtype, x.shape);
  require(form == "none" || form == "tanh", "approximate is none or tanh");
  return [=, dx = tensor_like(out, x.dtype, x.shape)] {
    Numbers values = dy.read();
    const Numbers inputs = x.read();
    for (size_t i = 0; i < values.size(); ++i) {
      const auto [gate, slope] = gate_of(inputs[i], form == "tanh");
      values[i] *= gate + inputs[i] * slope;
    }
    dx.write(values);
  };
}

// Says, for each element of x, which statistic and which element of gamma are its own.
struct Norm {
  Tensor x;
  Sizes statistics_shape, statistics_strides;
  Sizes gamma_shape, gamma_strides;
  bool spread_is_variance;  // or else 1 / sqrt(variance + epsilon)
  double epsilon;

  Tensor statistic(Handle handle) const { return tensor_like(handle, x.dtype, statistics_shape); }
  Tensor parameter(Handle handle) const { return tensor_like(handle, x.dtype, gamma_shape); }
};

Norm layer_norm(Handle input, Handle normalized_shape, double epsilon) {
  const Tensor x = tensor(input, kCubeFloats);
  const Sizes trailing = integers(normalized_shape);
  require(x.rank() == 2 && trailing == Sizes{x.shape[1]}, "the double normalises rows");
  return {x, {x.shape[0], 1}, {1, 0}, trailing, {0, 1}, false, epsilon};
}

Norm batch_norm(Handle input, Handle running_mean, Handle running_variance, bool trains,
                double epsilon) {
  const Tensor x = image(input, kCubeFloats);
  require(trains && running_mean == nullptr && running_variance == nullptr,
          "the double keeps no running statistics");
  Sizes strides(x.rank(), 0);
  strides[1] = 1;
  return {x, {x.shape[1]}, strides, {x.shape[1]}, strides, chip() != Chip::k950, epsilon};
}

Work normalize(const Norm& norm, Handle weight, Handle bias, Handle out, Handle mean_out,
               Handle spread_out) {
  const Tensor gamma = norm.parameter(weight);
  const Tensor beta = norm.parameter(bias);
  const Tensor y = tensor_like(out, norm.x.dtype, norm.x.shape);
  const Tensor mean = norm.statistic(mean_out);
  const Tensor spread = norm.statistic(spread_out);
  return [=] {
    Numbers x = norm.x.read();
    const Sizes group = offsets(y.shape, norm.statistics_strides);
    const Sizes own = offsets(y.shape, norm.gamma_strides);
    const Number count = static_cast<Number>(y.size()) / mean.size();
    Numbers means(mean.size());
    Numbers variances(mean.size());
    for (size_t i = 0; i < x.size(); ++i) means[group[i]] += x[i] / count;
    for (size_t i = 0; i < x.size(); ++i) {
      x[i] -= means[group[i]];
      variances[group[i]] += x[i] * x[i] / count;
    }
    Numbers inverses;
    for (const Number variance : variances)
      inverses.push_back(1 / std::sqrt(variance + norm.epsilon));
    const Numbers scales = gamma.read();
    const Numbers shifts = beta.read();
    for (size_t i = 0; i < x.size(); ++i)
      x[i] = x[i] * inverses[group[i]] * scales[own[i]] + shifts[own[i]];
    y.write(x);
    mean.write(means);
    spread.write(norm.spread_is_variance ? variances : inverses);
  };
}

struct Gradients {
  Handle mask, x, gamma, beta;
};

Work normalize_backward(const Norm& norm, Handle cotangent, Handle weight, Handle saved_mean,
                        Handle saved_spread, const Gradients& out) {
  require(three_flags(out.mask) == Sizes{1, 1, 1}, "the double gives all three gradients");
  const Tensor dy = tensor_like(cotangent, norm.x.dtype, norm.x.shape);
  const Tensor dx = tensor_like(out.x, dy.dtype, dy.shape);
  const Tensor gamma = norm.parameter(weight);
  const Tensor dgamma = norm.parameter(out.gamma);
  const Tensor dbeta = norm.parameter(out.beta);
  const Tensor mean = norm.statistic(saved_mean);
  const Tensor spread = norm.statistic(saved_spread);
  return [=] {
    const Sizes group = offsets(dy.shape, norm.statistics_strides);
    const Sizes own = offsets(dy.shape, norm.gamma_strides);
    const Number count = static_cast<Number>(dy.size()) / mean.size();
    const Numbers means = mean.read();
    const Numbers scales = gamma.read();
    Numbers inverses = spread.read();
    for (Number& value : inverses)
      value = norm.spread_is_variance ? 1 / std::sqrt(value + norm.epsilon) : value;
    Numbers z = norm.x.read();
    Numbers g = dy.read();
    Numbers for_gamma(scales.size());
    Numbers for_beta(scales.size());
    Numbers averages(means.size());
    Numbers moments(means.size());
    for (size_t i = 0; i < g.size(); ++i) {
      z[i] = (z[i] - means[group[i]]) * inverses[group[i]];
      for_gamma[own[i]] += g[i] * z[i];
      for_beta[own[i]] += g[i];
      g[i] *= scales[own[i]];
      averages[group[i]] += g[i] / count;
      moments[group[i]] += g[i] * z[i] / count;
    }
    for (size_t i = 0; i < g.size(); ++i)
      g[i] = (g[i] - averages[group[i]] - z[i] * moments[group[i]]) * inverses[group[i]];
    dx.write(g);
    dgamma.write(for_gamma);
    dbeta.write(for_beta);
  };
}

}  // namespace

OPERATOR(Softmax, (Handle self, int64_t dim, Handle out), softmax(self, dim, out, false))
OPERATOR(LogSoftmax, (Handle self, int64_t dim, Handle out), softmax(self, dim, out, true))
OPERATOR(SoftmaxBackward, (Handle dy, Handle y, int64_t dim, Handle dx),
         softmax_backward(dy, y, dim, dx))
OPERATOR(GeluV2, (Handle x, int64_t form, Handle y), gelu(x, form, y))
OPERATOR(GeluBackwardV2, (Handle dy, Handle x, const char* form, Handle dx),
         gelu_backward(dy, x, form, dx))
OPERATOR(LayerNorm,
         (Handle x, Handle shape, Handle gamma, Handle beta, double epsilon, Handle y, Handle mean,
          Handle spread),
         normalize(layer_norm(x, shape, epsilon), gamma, beta, y, mean, spread))
OPERATOR(LayerNormBackward,
         (Handle dy, Handle x, Handle shape, Handle mean, Handle spread, Handle gamma,
          Handle /*beta*/, Handle mask, Handle dx, Handle dgamma, Handle dbeta),
         normalize_backward(layer_norm(x, shape, 0), dy, gamma, mean, spread,
                            {mask, dx, dgamma, dbeta}))
OPERATOR(BatchNorm,
         (Handle x, Handle gamma, Handle beta, Handle running_mean, Handle running_variance,
          bool trains, double /*momentum*/, double epsilon, Handle y, Handle mean, Handle spread),
         normalize(batch_norm(x, running_mean, running_variance, trains, epsilon), gamma, beta, y,
                   mean, spread))
OPERATOR(BatchNormBackward,
         (Handle dy, Handle x, Handle gamma, Handle running_mean, Handle running_variance,
          Handle mean, Handle spread, bool trains, double epsilon, Handle mask, Handle dx,
          Handle dgamma, Handle dbeta),
         normalize_backward(batch_norm(x, running_mean, running_variance, trains, epsilon), dy,
                            gamma, mean, spread, {mask, dx, dgamma, dbeta}))

}  // namespace doubles::cann
