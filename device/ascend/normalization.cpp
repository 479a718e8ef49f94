// `normalize` as CANN's layer norm or batch norm. Other forms are left to its decomposition.
#include <algorithm>

#include "device/ascend/kernels.h"

namespace mindcore::ascend {
namespace {

constexpr OutputMask kAllThree = {true, true, true};

// The shapes in which CANN gets the tensors.
struct Form {
  bool is_batch_norm;
  Sizes x;
  Sizes gamma;
  Sizes statistics;
};

Form form_of(const Work& work, const Sizes& kept) {
  const Array& x = work.in[0];
  const Sizes gamma = work.in[1].expanded(x.rank()).shape;
  const int64_t groups = product(kept);
  if (x.size() > groups && x.dtype != MC_FLOAT64) {
    // The axes that are not reduced must be neighbours.
    const auto varies = [](int64_t size) { return size != 1; };
    const int64_t end = kept.rend() - std::find_if(kept.rbegin(), kept.rend(), varies);
    const int64_t begin = std::min(std::ranges::find_if(kept, varies) - kept.begin(), end);
    const int64_t outer = product(std::span(x.shape).first(begin));
    const int64_t inner = product(std::span(x.shape).subspan(end));
    if (outer * groups * inner == x.size()) {
      if (gamma == kept) return {true, {outer, groups, inner, 1}, {groups}, {groups}};
      if (outer == 1 && product(gamma) == inner && product(std::span(gamma).first(end)) == 1)
        return {false, {groups, inner}, {inner}, {groups, 1}};
    }
  }
  fail(MC_UNSUPPORTED, "it is neither a layer norm nor a batch norm");
}

}  // namespace

// CANN's statistics have the dtype of x, so half types go through float32.
void run_normalize(const Work& work) {
  const Form form = form_of(work, work.out[1].shape);
  const double epsilon = work.node.real("epsilon");
  const Array wide = widened(work.in[0]);
  const Array x = reshaped(wide, form.x);
  const Array gamma = reshaped(work.in[1], form.gamma);
  const Array beta = reshaped(work.in[2], form.gamma);
  const Array output = reshaped(work.out[0], form.x);
  const Array y = result_in(&output, x.dtype, form.x);
  const Array mean = reshaped(work.out[1], form.statistics);
  const Array spread = Array::temporary(x.dtype, form.statistics);
  if (form.is_batch_norm) {
    aclnn::kBatchNorm(x, gamma, beta, {}, {}, true, 0.0, epsilon, y, mean, spread);
  } else {
    aclnn::kLayerNorm(x, form.gamma, gamma, beta, epsilon, y, mean, spread);
  }
  // The spread is mostly 1 / sqrt(variance + epsilon), which has lost a small variance.
  const Array deviation = wide - work.out[1];
  const Array squares = reduce(MC_REDUCE_SUM, deviation * deviation, work.node.integers("axes"));
  const int64_t count = x.size() / mean.size();
  apply(aclnn::kDiv, squares, constant(squares, count), &work.out[2]);
  store(output, y);
}

void run_normalize_grad(const Work& work) {
  const Form form = form_of(work, work.in[2].shape);
  const double epsilon = work.node.real("epsilon");
  const Array x = reshaped(widened(work.in[0]), form.x);
  const Array gamma = reshaped(work.in[1], form.gamma);
  const Array mean = reshaped(work.in[2], form.statistics);
  const Array dy = reshaped(widened(work.in[4]), form.x);
  // Before the 950, batch norm's "saveInvstd" holds the variance.
  Array spread = reshaped(work.in[3], form.statistics);
  if (!form.is_batch_norm || generation() == Generation::k950)
    spread = apply(aclnn::kRsqrt, spread + constant(spread, epsilon));

  const Array output = reshaped(work.out[0], form.x);
  const Array dx = result_in(&output, x.dtype, form.x);
  const Array dgamma = reshaped(work.out[1], form.gamma);
  const Array dbeta = reshaped(work.out[2], form.gamma);
  if (form.is_batch_norm) {
    aclnn::kBatchNormBackward(dy, x, gamma, {}, {}, mean, spread, true, epsilon, kAllThree, dx,
                              dgamma, dbeta);
  } else {  // Only beta's shape matters.
    aclnn::kLayerNormBackward(dy, x, form.gamma, mean, spread, gamma, gamma, kAllThree, dx, dgamma,
                              dbeta);
  }
  store(output, dx);
}

}  // namespace mindcore::ascend
