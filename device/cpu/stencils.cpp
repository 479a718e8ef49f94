// Depthwise convolution and max pooling on channels-last images, with vectors across the channels.
#include "device/cpu/simd/stencils.h"

#include <algorithm>
#include <array>
#include <memory>

#include "device/cpu/images.h"
#include "device/cpu/simd/tiles.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

// An output position reads an input position through a tap. All are counted in pixels.
struct Link {
  int64_t input = 0;
  int64_t output = 0;
  int64_t tap = 0;
};
using LinkPart = int64_t Link::*;

// Terms, sorted into one list for each result.
class TermLists {
 public:
  template <typename MakeTerm>
  TermLists(const std::vector<Link>& links, int64_t count, LinkPart result, const MakeTerm& term)
      : terms_(links.size()), lists_(count) {
    Sizes ends(count + 1);
    for (const Link& link : links) ++ends[link.*result + 1];
    for (int64_t i = 0; i < count; ++i) {
      ends[i + 1] += ends[i];
      lists_[i] = {terms_.data() + ends[i], terms_.data() + ends[i + 1]};
    }
    for (const Link& link : links) terms_[ends[link.*result]++] = term(link);
  }
  TermLists(const TermLists&) = delete;
  TermLists& operator=(const TermLists&) = delete;

  int64_t size() const { return std::ssize(lists_); }
  const Terms* lists() const { return lists_.data(); }

 private:
  std::vector<Term> terms_;
  std::vector<Terms> lists_;
};

// The links along the last axis, and those between whole rows. A window's are all their pairs.
struct Links {
  Links(const Node& node, const Sizes& input, const Sizes& output, const Sizes& kernel) {
    const auto along = [&](size_t axis, const std::vector<Link>& outer) {
      const int64_t taps = kernel[kernel.size() - (input.size() - axis)];
      const int64_t dilation = node.integers("dilation")[axis - 2];
      std::vector<Link> links;
      for (const Link& link : outer) {
        for (int64_t out = 0; out < output[axis]; ++out) {
          const int64_t start =
              out * node.integers("stride")[axis - 2] - node.integers("pad_before")[axis - 2];
          for (int64_t tap = ceil_div(std::max<int64_t>(-start, 0), dilation);
               tap < taps && start + tap * dilation < input[axis]; ++tap) {
            links.push_back({link.input * input[axis] + start + tap * dilation,
                             link.output * output[axis] + out, link.tap * taps + tap});
          }
        }
      }
      return links;
    };
    for (size_t axis = 2; axis + 1 < input.size(); ++axis) rows = along(axis, rows);
    columns = along(input.size() - 1, columns);
  }

  std::vector<Link> rows = {{}};
  std::vector<Link> columns = {{}};
};

// The lists of a very long signal under a wide window would dwarf the signal.
bool has_few_links(const Sizes& output, const Sizes& kernel) {
  constexpr double kMostLinks = 1 << 20;
  const auto links = [&](size_t back) {
    return static_cast<double>(output[output.size() - back]) *
           static_cast<double>(kernel[kernel.size() - back]);
  };
  double between_rows = 1;
  for (size_t back = 2; back + 2 <= output.size(); ++back) between_rows *= links(back);
  return std::max(links(1), between_rows) <= kMostLinks;
}

// One of the three tensors of a depthwise convolution.
struct Plane {
  Plane(const Sizes& shape, LinkPart part)
      : part(part), width(shape.back()), rows(plane_size(shape) / width) {}

  LinkPart part;
  int64_t width;
  int64_t rows;
};

// The op's two inputs are `a` and `b`. The weight is stored channels-last too.
class Depthwise {
 public:
  Depthwise(const Node& node, const Convolution& conv, const Links& links)
      : conv_(conv),
        channels_(conv.groups),
        images_(conv.operands[conv.x].shape[0]),
        a_(plane_of(0)),
        b_(plane_of(1)),
        result_(plane_of(conv.operands.size() - 1)),
        row_links_(links.rows),
        rows_(links.rows, result_.rows, result_.part, term_maker(a_.width, b_.width)),
        columns_(links.columns, result_.width, result_.part, term_maker(1, 1)),
        work_(images_ * std::ssize(links.rows) * std::ssize(links.columns) * channels_),
        threads_(node.op == "conv_grad_weight" && work_ >= kParallelWork ? thread_count() : 1) {}

  int64_t workspace_bytes() const {
    return (threads_ - 1) * floats(result_) * mc_item_size(MC_FLOAT32);
  }

  void write_images(void* const* operands) const {
    const auto* bias =
        static_cast<float*>(conv_.has_bias() ? operands[Convolution::kBias] : nullptr);
    auto* out = static_cast<float*>(operands[conv_.operands.size() - 1]);
    const int64_t rows = images_ * result_.rows;
    parallel_for(rows, work_ / rows, [&](int64_t row, int) {
      stencil_kernels().sum_products(
          stencil(rows_.lists()[row % result_.rows]), out + row * result_.width * channels_,
          static_cast<float*>(operands[0]) + row / result_.rows * floats(a_),
          static_cast<float*>(operands[1]), bias, 0);
    });
  }

  // Goes through the images once. Each thread adds to a weight of its own.
  void write_weight(void* const* operands, float* partials) const {
    auto* out = static_cast<float*>(operands[2]);
    const int64_t size = floats(result_);
    const int64_t count = images_ * std::ssize(row_links_);
    parallel_for(threads_, kParallelWork, [&](int64_t part, int) {
      float* sums = part == 0 ? out : partials + (part - 1) * size;
      std::fill_n(sums, size, 0);
      for (int64_t i = count * part / threads_; i < count * (part + 1) / threads_; ++i) {
        const int64_t image = i / std::ssize(row_links_);
        const Link& link = row_links_[i % std::ssize(row_links_)];
        const Term term = term_maker(a_.width, b_.width)(link);
        float* row = sums + link.tap * result_.width * channels_;
        stencil_kernels().sum_products(
            stencil({&term, &term + 1}), row, static_cast<float*>(operands[0]) + image * floats(a_),
            static_cast<float*>(operands[1]) + image * floats(b_), row, channels_);
      }
    });
    for (int64_t part = 1; part < threads_; ++part, partials += size) {
#pragma omp simd
      for (int64_t i = 0; i < size; ++i) out[i] += partials[i];
    }
  }

 private:
  struct TermMaker {
    LinkPart a;
    LinkPart b;
    Term pitches;
    Term operator()(const Link& link) const { return {link.*a * pitches.a, link.*b * pitches.b}; }
  };

  Plane plane_of(size_t operand) const {
    const LinkPart image_part = operand == conv_.x ? &Link::input : &Link::output;
    return {conv_.operands[operand].shape, operand == conv_.weight ? &Link::tap : image_part};
  }
  TermMaker term_maker(int64_t a_pixels, int64_t b_pixels) const {
    return {a_.part, b_.part, {a_pixels * channels_, b_pixels * channels_}};
  }
  int64_t floats(const Plane& plane) const { return plane.rows * plane.width * channels_; }
  Stencil stencil(Terms rows) const { return {rows, columns_.lists(), result_.width, channels_}; }

  Convolution conv_;
  int64_t channels_;
  int64_t images_;
  Plane a_;
  Plane b_;
  Plane result_;
  std::vector<Link> row_links_;
  TermLists rows_;
  TermLists columns_;
  int64_t work_;
  int64_t threads_;
};

Kernel depthwise_kernel(const Node& node) {
  const Convolution conv(node);
  const auto depthwise = std::make_shared<const Depthwise>(
      node, conv,
      Links(node, conv.operands[conv.x].shape, conv.operands[conv.y].shape,
            conv.operands[conv.weight].shape));
  if (conv.unknown != Convolution::Unknown::kWeight)
    return {[depthwise](void* const* operands, std::byte*) { depthwise->write_images(operands); }};
  return {[depthwise](void* const* operands, std::byte* workspace) {
            depthwise->write_weight(operands, reinterpret_cast<float*>(workspace));
          },
          depthwise->workspace_bytes()};
}

}  // namespace

bool suits_depthwise_conv(const Node& node) {
  const Convolution conv(node);
  const Sizes& weight = conv.operands[conv.weight].shape;
  constexpr int64_t kLongestRunningSum = 4096;  // A row of the weight's gradient is one.
  if (conv.unknown == Convolution::Unknown::kWeight &&
      conv.operands[conv.y].shape.back() > kLongestRunningSum) {
    return false;
  }
  return conv.groups > 1 && weight[0] == conv.groups && weight[1] == 1 &&
         has_few_links(conv.operands[conv.y].shape, weight);
}

Kernel make_depthwise_conv(const Node& node) {
  Node wanted = with_channels_last(node);
  Operand& weight = operand_of(wanted, Convolution(node).weight);
  for (int64_t& stride : weight.strides) stride *= weight.shape[0];
  weight.strides[0] = 1;
  return make_staged(without_blocks(node), wanted, depthwise_kernel);
}

bool suits_channels_last_max_pool(const Node& node) {
  return node.op == "max_pool" && node.inputs[0].channel_block > 1 &&
         has_few_links(node.outputs[0].shape, node.integers("window"));
}

Kernel make_channels_last_max_pool(const Node& node) {
  const Sizes& shape = node.inputs[0].shape;
  const int64_t channels = shape[1];
  const Plane x(shape, &Link::input);
  const Plane y(node.outputs[0].shape, &Link::output);
  const Links links(node, shape, node.outputs[0].shape, node.integers("window"));
  const auto lists = [&](const std::vector<Link>& some, int64_t count, int64_t pixels) {
    return std::make_shared<const TermLists>(some, count, y.part, [&](const Link& link) {
      return Term{link.input * pixels * channels, link.input * pixels};
    });
  };
  const auto rows = lists(links.rows, y.rows, x.width);
  const auto columns = lists(links.columns, y.width, 1);
  const int64_t work_per_row =
      (std::ssize(links.rows) / y.rows + 1) * std::ssize(links.columns) * channels;
  return {[=](void* const* operands, std::byte*) {
    parallel_for(shape[0] * y.rows, work_per_row, [&](int64_t row, int) {
      const int64_t at = row * y.width * channels;
      stencil_kernels().find_maxima(
          {rows->lists()[row % y.rows], columns->lists(), y.width, channels},
          static_cast<float*>(operands[1]) + at, static_cast<int32_t*>(operands[2]) + at,
          static_cast<float*>(operands[0]) + row / y.rows * x.rows * x.width * channels);
    });
  }};
}

}  // namespace mindcore::cpu
