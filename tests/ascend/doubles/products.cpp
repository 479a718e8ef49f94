// Matrix products, convolution and pooling.
#include <algorithm>
#include <array>

#include "arguments.h"

namespace doubles::cann {
namespace {

using Reals = std::vector<double>;

void check_cube(int dtype, int8_t math) {
  require(math >= 0 && math <= 3, "cubeMathType is unknown");
  require(math != 3 || (dtype == kF32 && chip() != Chip::k910), "HF32 is not supported here");
  require(math != 2 || dtype != kBf16, "bfloat16 cannot become float16");
  require(math != 0 || dtype != kF32 || chip() != Chip::k910, "this Cube unit has no float32");
}

// As the Cube unit takes it. HF32 has float32's range and about float16's precision.
Reals cube_operand(const Tensor& x, const Sizes& shape, int8_t math) {
  Reals operand;
  for (const Number value : x.read(shape)) {
    if (x.dtype != kF32 || math == 0) {
      operand.push_back(value);
    } else if (math == 2 || chip() == Chip::k910) {
      operand.push_back(rounded_to(kF16, value));
    } else {
      int exponent = 0;
      const Number fraction = std::frexp(value, &exponent);
      operand.push_back(std::ldexp(rounded_to(kF16, fraction), exponent));
    }
  }
  return operand;
}

Work matmul(Handle self, Handle other, Handle out, int8_t math) {
  const Tensor a = tensor(self, kCubeFloats);
  const Tensor b = tensor(other, 1U << a.dtype);
  check_cube(a.dtype, math);
  require(std::max(a.rank(), b.rank()) <= 6, "it takes at most 6 axes");
  require(std::min(a.rank(), b.rank()) >= 2, "the double takes no vectors");
  const int64_t rows = a.shape[a.rank() - 2];
  const int64_t depth = a.shape.back();
  const int64_t columns = b.shape.back();
  require(b.shape[b.rank() - 2] == depth, "the inner sizes differ");
  const Sizes batch =
      broadcast({a.shape.begin(), a.shape.end() - 2}, {b.shape.begin(), b.shape.end() - 2});
  const auto batch_of = [batch](int64_t height, int64_t width) {
    Sizes shape = batch;
    shape.insert(shape.end(), {height, width});
    return shape;
  };
  const Tensor y = tensor_like(out, a.dtype, batch_of(rows, columns));
  return [=] {
    const Reals left = cube_operand(a, batch_of(rows, depth), math);
    const Reals right = cube_operand(b, batch_of(depth, columns), math);
    Reals sums(y.size());
    for (int64_t row = 0; row < product(batch) * rows; ++row) {
      for (int64_t k = 0; k < depth; ++k) {
        const double* line = &right[(row / rows * depth + k) * columns];
        for (int64_t j = 0; j < columns; ++j)
          sums[row * columns + j] += left[row * depth + k] * line[j];
      }
    }
    y.write({sums.begin(), sums.end()});
  };
}

// Where a window's taps fall in the planes of an image.
struct Slide {
  struct Tap {
    int64_t input, weight, output;
  };

  Slide(const Tensor& x, const Sizes& window, const Sizes& stride, const Sizes& padding,
        const Sizes& dilation)
      : plane(product(x.shape, 2)), shape(x.shape) {
    for (const Sizes& given : {window, stride, padding, dilation})
      require(std::ssize(given) == x.rank() - 2, "a list does not have one number for each axis");
    for (size_t i = 0; i < window.size(); ++i) {
      require(window[i] > 0 && stride[i] > 0 && dilation[i] > 0 && padding[i] >= 0, "bad geometry");
      const int64_t size = x.shape[2 + i];
      const int64_t slack = size + 2 * padding[i] - (window[i] - 1) * dilation[i] - 1;
      require(slack >= 0, "the window exceeds the image");
      const int64_t count = shape[2 + i] = slack / stride[i] + 1;
      std::vector<Tap> longer;
      for (const Tap& tap : taps) {
        for (int64_t j = 0; j < count * window[i]; ++j) {
          const int64_t at = j / window[i] * stride[i] + j % window[i] * dilation[i] - padding[i];
          if (at < 0 || at >= size) continue;
          longer.push_back({tap.input * size + at, tap.weight * window[i] + j % window[i],
                            tap.output * count + j / window[i]});
        }
      }
      taps = longer;
    }
    output_plane = product(shape, 2);
  }

  int64_t plane;
  int64_t output_plane;
  Sizes shape;                          // of the result
  std::vector<Tap> taps = {{0, 0, 0}};  // For each output, they are in row-major order.
};

struct Convolution {
  Handle x, weight, y, stride, padding, dilation;
  bool is_transposed;
  Handle output_padding;
  int64_t groups;
  int8_t math;
};

// Computes one of x, the weight and y, by its position in that order, from the other two.
Work convolve(const Convolution& given, size_t unknown, Handle out) {
  const Tensor x = image(given.x, kCubeFloats);
  const std::array known = {x, image(given.weight, 1U << x.dtype), image(given.y, 1U << x.dtype)};
  const Sizes& weight = known[1].shape;
  const Sizes window(weight.begin() + 2, weight.end());
  check_cube(x.dtype, given.math);
  require(!given.is_transposed, "the double has no transposed convolution");
  require(integers(given.output_padding) == Sizes(window.size(), 0), "outputPadding is not zeros");
  require(given.groups >= 1 && given.groups <= 65535 && weight[0] % given.groups == 0 &&
              weight[1] * given.groups == x.shape[1],
          "the groups do not fit");
  for (const Sizes& list : {window, integers(given.padding), integers(given.dilation)})
    require(std::ranges::max(list) <= 255, "the kernel, padding or dilation exceeds 255");
  require(x.rank() < 5 || (chip() != Chip::k910 && std::ranges::max(integers(given.stride)) <= 63),
          "this three-dimensional convolution is not supported");
  Slide slide(x, window, integers(given.stride), integers(given.padding), integers(given.dilation));
  slide.shape[1] = weight[0];
  require(known[2].shape == slide.shape, "the output has the wrong shape");
  const Tensor result = image(out, 1U << x.dtype);
  require(result.shape == known.at(unknown).shape, "a gradient has the wrong shape");
  require(unknown == 2 || result.is_dense(), "a gradient is dense");
  return [=] {
    std::array<Reals, 3> data;
    for (size_t i = 0; i < 3; ++i)
      data[i] =
          i == unknown ? Reals(result.size()) : cube_operand(known[i], known[i].shape, given.math);
    const int64_t kernel = product(window);
    for (int64_t plane = 0; plane < x.shape[0] * weight[0]; ++plane) {
      const int64_t filter = plane % weight[0];
      const int64_t first =
          plane / weight[0] * x.shape[1] + filter / (weight[0] / given.groups) * weight[1];
      for (int64_t channel = 0; channel < weight[1]; ++channel) {
        double* in = &data[0][(first + channel) * slide.plane];
        double* w = &data[1][(filter * weight[1] + channel) * kernel];
        double* y = &data[2][plane * slide.output_plane];
        for (const Slide::Tap& tap : slide.taps) {
          if (unknown == 0) in[tap.input] += w[tap.weight] * y[tap.output];
          if (unknown == 1) w[tap.weight] += in[tap.input] * y[tap.output];
          if (unknown == 2) y[tap.output] += in[tap.input] * w[tap.weight];
        }
      }
    }
    result.write({data[unknown].begin(), data[unknown].end()});
  };
}

Work convolution(const Convolution& given, Handle bias) {
  require(bias == nullptr, "the double adds no bias");
  return convolve(given, 2, given.y);
}

Work convolution_backward(const Convolution& given, Handle bias_sizes, Handle mask, Handle dx,
                          Handle dweight, Handle dbias) {
  const Sizes wanted = three_flags(mask);
  require(wanted[0] != wanted[1] && wanted[2] == 0, "the double gives one gradient at a time");
  const Tensor weight = tensor(given.weight, kCubeFloats);
  require(integers(bias_sizes) == Sizes{weight.shape[0]}, "biasSizes is wrong");
  tensor_like(dbias, weight.dtype, {weight.shape[0]});
  const std::array works = {convolve(given, 0, dx), convolve(given, 1, dweight)};
  return works.at(wanted[1]);
}

Slide pool_slide(const Tensor& x, Handle window, Handle stride, Handle padding, bool ceils) {
  require(x.rank() == 4 && !ceils, "the double takes NCHW, without ceilMode");
  Slide slide(x, integers(window), integers(stride), integers(padding), {1, 1});
  for (const size_t i : {0, 1})
    require(integers(padding)[i] <= integers(window)[i] / 2, "the padding exceeds half the window");
  return slide;
}

Work max_pool(const Tensor& x, const Slide& slide, Handle dilation, Handle out, Handle indices) {
  require(chip() != Chip::k910, "this chip lacks the operator");
  require(integers(dilation) == Sizes{1, 1}, "the dilation is 1");
  const Tensor y = tensor_like(out, x.dtype, slide.shape);
  const Tensor positions = tensor_like(indices, kI32, slide.shape);
  return [=] {
    const Numbers values = x.read();
    for (const Number value : values) require(value > -INFINITY, "it takes no NaN and no -inf");
    Numbers maxima(y.size(), -INFINITY);
    Numbers places(y.size());
    for (int64_t plane = 0; plane < product(x.shape, 0, 2); ++plane) {
      for (const Slide::Tap& tap : slide.taps) {
        const int64_t at = plane * slide.output_plane + tap.output;
        if (values[plane * slide.plane + tap.input] <= maxima[at]) continue;
        maxima[at] = values[plane * slide.plane + tap.input];
        places[at] = tap.input;
      }
    }
    y.write(maxima);
    positions.write(places);
  };
}

// Backward if there is a dx.
Work average_pool(const Tensor& x, const Slide& slide, int64_t divisor, int8_t math, Handle pooled,
                  Handle dx) {
  check_cube(x.dtype, math);
  require(math == 0 && divisor > 0, "the double keeps the dtype, and needs divisorOverride");
  const Tensor y = tensor_like(pooled, x.dtype, slide.shape);
  const bool is_backward = dx != nullptr;
  const Tensor result = is_backward ? tensor_like(dx, x.dtype, x.shape) : y;
  return [=] {
    const Numbers values = (is_backward ? y : x).read();
    Numbers sums(result.size());
    for (int64_t plane = 0; plane < product(x.shape, 0, 2); ++plane) {
      for (const Slide::Tap& tap : slide.taps) {
        const int64_t in = plane * slide.plane + tap.input;
        const int64_t out = plane * slide.output_plane + tap.output;
        sums[is_backward ? in : out] += values[is_backward ? out : in] / divisor;
      }
    }
    result.write(sums);
  };
}

}  // namespace

#define IMAGE_AND_SLIDE \
  image(self, kCubeFloats), pool_slide(image(self, kCubeFloats), window, stride, padding, ceils)

OPERATOR(Matmul, (Handle self, Handle other, Handle out, int8_t math),
         matmul(self, other, out, math))
OPERATOR(Convolution,
         (Handle x, Handle weight, Handle bias, Handle stride, Handle padding, Handle dilation,
          bool transposed, Handle output_padding, int64_t groups, Handle y, int8_t math),
         convolution({x, weight, y, stride, padding, dilation, transposed, output_padding, groups,
                      math},
                     bias))
OPERATOR(ConvolutionBackward,
         (Handle dy, Handle x, Handle weight, Handle bias_sizes, Handle stride, Handle padding,
          Handle dilation, bool transposed, Handle output_padding, int groups, Handle mask,
          int8_t math, Handle dx, Handle dweight, Handle dbias),
         convolution_backward({x, weight, dy, stride, padding, dilation, transposed, output_padding,
                               groups, math},
                              bias_sizes, mask, dx, dweight, dbias))
OPERATOR(MaxPool2dWithIndices,
         (Handle self, Handle window, Handle stride, Handle padding, Handle dilation, bool ceils,
          Handle out, Handle indices),
         max_pool(IMAGE_AND_SLIDE, dilation, out, indices))
OPERATOR(AvgPool2d,
         (Handle self, Handle window, Handle stride, Handle padding, bool ceils,
          bool /*counts_padding*/, int64_t divisor, int8_t math, Handle out),
         average_pool(IMAGE_AND_SLIDE, divisor, math, out, nullptr))
OPERATOR(AvgPool2dBackward,
         (Handle dy, Handle self, Handle window, Handle stride, Handle padding, bool ceils,
          bool /*counts_padding*/, int64_t divisor, int8_t math, Handle dx),
         average_pool(IMAGE_AND_SLIDE, divisor, math, dy, dx))

}  // namespace doubles::cann
