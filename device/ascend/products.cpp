// Matrix products and convolutions, which run on the Cube unit.
#include <algorithm>

#include "device/ascend/kernels.h"
#include "device/common/convolution.h"

namespace mindcore::ascend {
namespace {

constexpr int64_t kMostMatmulAxes = 6;
constexpr int64_t kTermsAtOnce = int64_t{1} << 24;
constexpr int64_t kLargestSetting = 255;  // of a convolution's kernel, padding and dilation
constexpr int64_t kLargest3dStride = 63;
constexpr int64_t kMostGroups = 65535;

aclnn::CubeMath cube_math(McDType dtype, bool allows_hf32) {
  if (dtype != MC_FLOAT32) return aclnn::kKeepDtype;
  if (generation() != Generation::kFirst) return allows_hf32 ? aclnn::kUseHf32 : aclnn::kKeepDtype;
  if (options().allow_fp32_to_fp16) return aclnn::kUseFloat16;
  fail(MC_RUNTIME_ERROR, "the ", Queue::current().npu.chip(),
       " multiplies float32 only by rounding it to float16; allow that with "
       "set_context(ascend_config={\"precision_mode\": \"allow_fp32_to_fp16\"}), or use float16");
}

void decline_bias(const Work& work) {
  if (work.in.size() > 2) fail(MC_UNSUPPORTED, "Ascend adds a bias separately");
}

Array with_axis_at(Array x, int64_t from_end) {
  x.shape.insert(x.shape.end() - from_end, 1);
  x.strides.insert(x.strides.end() - from_end, 0);
  return x;
}

// For integers and float64, which the Cube unit lacks: elementwise products, and their sums.
void multiply_by_terms(const Array& given_a, const Array& given_b, const Array& y) {
  const Array a = with_axis_at(widened(as_signed(given_a)), 0);
  const Array b = with_axis_at(widened(as_signed(given_b)), 2);
  const int64_t depth = given_a.shape.back();
  const int64_t step = std::max<int64_t>(kTermsAtOnce / y.size(), 1);
  const Array total = filled(a.dtype, y.shape, 0);
  for (int64_t start = 0; start < depth; start += step) {
    const int64_t count = std::min(step, depth - start);
    const Array terms = a.slice(a.rank() - 2, start, count) * b.slice(b.rank() - 2, start, count);
    const Array sums = reduce(MC_REDUCE_SUM, terms, {terms.rank() - 2});
    apply(aclnn::kAdd, total, reshaped(sums, y.shape), &total);
  }
  store(as_signed(y), total);
}

// With the batch axes of `y`, as one.
Array as_one_batch(const Array& x, const Array& y) {
  Sizes shape = y.shape;
  std::copy(x.shape.end() - 2, x.shape.end(), shape.end() - 2);
  const int64_t batch = product(std::span(shape).first(shape.size() - 2));
  return reshaped(x.broadcast_to(shape), {batch, *(shape.end() - 2), shape.back()});
}

// CANN pads both ends of an axis alike. For any other padding, the image is copied into a frame.
struct Padding {
  Padding(const Node& node, Sizes image)
      : before(node.integers("pad_before")), native(before), framed_shape(std::move(image)) {
    const Sizes& after = node.integers("pad_after");
    has_frame = before != after || std::ranges::max(before) > kLargestSetting;
    for (size_t i = 0; has_frame && i < before.size(); ++i) {
      framed_shape[2 + i] += before[i] + after[i];
      native[i] = 0;
    }
  }

  Array inside(Array frame, const Sizes& image) const {
    for (int64_t axis = 2; has_frame && axis < frame.rank(); ++axis)
      frame = frame.slice(axis, before[axis - 2], image[axis]);
    return frame;
  }

  Array framed(const Array& image) const {
    if (!has_frame) return image;
    Array frame = filled(image.dtype, framed_shape, 0);
    assign(inside(frame, image.shape), image);
    return frame;
  }

  Sizes before;
  Sizes native;
  Sizes framed_shape;
  bool has_frame;
};

void check_limits(const Node& node, const Convolution& conv) {
  const Sizes& weight = conv.operands[conv.weight].shape;
  const bool is_3d = weight.size() == 5;
  if (*std::max_element(weight.begin() + 2, weight.end()) > kLargestSetting ||
      std::ranges::max(node.integers("dilation")) > kLargestSetting || conv.groups > kMostGroups ||
      (is_3d && std::ranges::max(node.integers("stride")) > kLargest3dStride) ||
      (is_3d && generation() == Generation::kFirst))
    fail(MC_UNSUPPORTED, "the convolution is beyond CANN's limits");
}

}  // namespace

void run_matmul(const Work& work) {
  decline_bias(work);
  const Array& a = work.in[0];
  const Array& b = work.in[1];
  const Array& y = work.out[0];
  if (work.node.has_empty_input()) return fill(y, 0);
  if (!contains(aclnn::kMatmul.dtypes, y.dtype)) return multiply_by_terms(a, b, y);
  const aclnn::CubeMath math = cube_math(y.dtype, options().matmul_allow_hf32);
  if (y.rank() <= kMostMatmulAxes) return aclnn::kMatmul(a, b, y, math);
  aclnn::kMatmul(as_one_batch(a, y), as_one_batch(b, y), as_one_batch(y, y), math);
}

void run_convolution(const Work& work) {
  decline_bias(work);
  const Array& result = work.out[0];
  if (work.node.has_empty_input()) return fill(result, 0);
  const Convolution conv(work.node);
  check_limits(work.node, conv);
  const std::array operands = {work.in[0], work.in[1], result};
  const Array& x = operands.at(conv.x);
  const Array& weight = operands.at(conv.weight);
  const Array& y = operands.at(conv.y);
  const Padding padding(work.node, x.shape);
  const Sizes& stride = work.node.integers("stride");
  const Sizes& dilation = work.node.integers("dilation");
  const Sizes no_output_padding(stride.size(), 0);
  const aclnn::CubeMath math = cube_math(y.dtype, options().conv_allow_hf32);
  if (conv.unknown == Convolution::Unknown::kOutput) {
    return aclnn::kConvolution(padding.framed(x), weight, {}, stride, padding.native, dilation,
                               false, no_output_padding, conv.groups, y, math);
  }

  // The operator takes every tensor, though the mask leaves some of them unread or unwritten.
  const bool wants_x = conv.unknown == Convolution::Unknown::kInput;
  const auto stand_in = [&](const Sizes& shape) { return Array::temporary(y.dtype, shape); };
  const Array dx = result_in(wants_x ? &result : nullptr, y.dtype, padding.framed_shape);
  const Sizes bias_shape = {weight.shape[0]};
  aclnn::kConvolutionBackward(y, wants_x ? stand_in(padding.framed_shape) : padding.framed(x),
                              wants_x ? weight : stand_in(weight.shape), bias_shape, stride,
                              padding.native, dilation, false, no_output_padding,
                              static_cast<int>(conv.groups), {wants_x, !wants_x, false}, math, dx,
                              wants_x ? stand_in(weight.shape) : result, stand_in(bias_shape));
  if (wants_x) store(result, padding.inside(dx, x.shape));
}

}  // namespace mindcore::ascend
