// The patches of a padded image are a matrix X, with a row for each output pixel, which is never
// unfolded. The three convolution ops are then Y = X W, dW = Xᵀ dY, and dX += dY Wᵀ.
#include <algorithm>
#include <array>
#include <cstring>

#include "device/cpu/blocked_product.h"
#include "device/cpu/images.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

using Unknown = Convolution::Unknown;

// With the padding that some window reaches.
Sizes padded_shape(const Node& node, const Convolution& conv) {
  Sizes shape = conv.operands[conv.x].shape;
  for (size_t axis = 2; axis < shape.size(); ++axis) {
    const int64_t reach =
        (conv.operands[conv.y].shape[axis] - 1) * node.integers("stride")[axis - 2] +
        (conv.operands[conv.weight].shape[axis] - 1) * node.integers("dilation")[axis - 2] + 1;
    shape[axis] = std::max(shape[axis] + node.integers("pad_before")[axis - 2], reach);
  }
  return shape;
}

bool has_taps(const Convolution& conv) { return plane_size(conv.operands[conv.weight].shape) > 1; }

// Whether each image's result is a product of the weight and that image as they lie, with vectors
// along the plane. It spares eager mode, whose tensors are plain, two transpositions.
bool goes_along_planes(const Node& node, const Convolution& conv) {
  constexpr int64_t kSmallestPlane = 24;
  const Operand& x = conv.operands[conv.x];
  const Operand& y = conv.operands[conv.y];
  return conv.unknown != Unknown::kWeight && !has_taps(conv) && !conv.has_bias() &&
         x.dtype == MC_FLOAT32 && x.is_dense() && y.is_dense() &&
         plane_size(y.shape) >= kSmallestPlane && padded_shape(node, conv) == x.shape &&
         plane_size(x.shape) == plane_size(y.shape);
}

// The image as the product sees it: x itself, or a copy.
Operand padded_image(const Node& node, const Convolution& conv) {
  const Operand& x = conv.operands[conv.x];
  const Sizes shape = padded_shape(node, conv);
  // Pixels that lie a power of two apart would crowd the taps of a tile into few cache sets.
  const bool collides = shape[1] % 64 == 0 && has_taps(conv);
  const bool may_be_plain = conv.unknown != Unknown::kInput && (is_thin(x) || !has_taps(conv));
  const bool is_channels_last = x.expanded(x.rank()) == channels_last(x.shape).expanded(x.rank());
  if (shape == x.shape && !collides && (is_channels_last || may_be_plain)) return x;
  if (may_be_plain && !is_channels_last) return Operand::dense(MC_FLOAT32, shape);
  return channels_last(shape, collides ? uncolliding_pitch(shape[1]) : shape[1]);
}

bool weight_gradient_is_plain(const Convolution& conv) {
  return !has_taps(conv) && !is_thin(conv.operands[conv.x]);
}

// The walks of which the three products are made. Channels are those of one group.
class Patches {
 public:
  Patches(const Node& node, const Convolution& conv, const Operand& image)
      : conv_(conv),
        image_(image),
        y_(conv.operands[conv.y]),
        weight_(conv.operands[conv.weight]),
        corners_{MC_FLOAT32, y_.shape, image.strides},
        taps_{MC_FLOAT32, weight_.shape, image.strides},
        rank_(image.rank()),
        in_(weight_.shape[1]),
        out_(weight_.shape[0] / conv.groups),
        image_groups_{{conv.groups, in_ * image.strides[1]}},
        y_groups_{{conv.groups, out_ * y_.strides[1]}},
        y_channels_{{out_, y_.strides[1]}},
        weight_groups_{{conv.groups, out_ * weight_.strides[0]}},
        outputs_{{out_, weight_.strides[0]}} {
    for (int64_t axis = 2; axis < rank_; ++axis) {
      corners_.strides[axis] *= node.integers("stride")[axis - 2];
      taps_.strides[axis] *= node.integers("dilation")[axis - 2];
    }
  }

  ProductShape forward() const {
    return {{image_groups_, pixels(corners_), Walk(taps_, 1, rank_)},
            {weight_groups_, Walk(weight_, 1, rank_), outputs_},
            {y_groups_, pixels(y_), y_channels_}};
  }

  ProductShape weight_gradient() const {
    if (weight_gradient_is_plain(conv_)) {
      return {{y_groups_, y_channels_, pixels(y_)},
              {image_groups_, pixels(corners_), Walk(taps_, 1, 2)},
              {weight_groups_, outputs_, {{in_, 1}}}};
    }
    // A tile's rows are neighbours in the image.
    const auto patch = [&](const Operand& operand) {
      return image_.strides[1] == 1 ? Walk(operand, 2, rank_).then(Walk(operand, 1, 2))
                                    : Walk(operand, 1, rank_);
    };
    return {{image_groups_, patch(taps_), pixels(corners_)},
            {y_groups_, pixels(y_), y_channels_},
            {weight_groups_, patch(weight_), {{out_, 1}}}};
  }

  // Each tap is a pass that adds to the image. Where channels do not fill the vectors, a row of
  // taps is one pass.
  ProductShape input_gradient() const {
    constexpr int64_t kPixelsThatRepayPacking = 1024;
    const int64_t plane = plane_size(y_.shape);
    const bool has_few_images = y_.shape[0] < thread_count();
    const bool joins_taps = conv_.groups == 1 && taps_.shape.back() > 1 && in_ % 16 != 0 &&
                            taps_.strides.back() == in_ && !has_few_images;
    const int64_t pass_axes = joins_taps ? rank_ - 1 : rank_;
    // An image then stays in the cache for all passes.
    const bool goes_by_image =
        has_taps(conv_) && plane >= kPixelsThatRepayPacking && !has_few_images;
    const auto matrices = [&](const Operand& operand, const Walk& groups) -> WalkedMatrices {
      // Joined taps overlap along a row of the image, which would stall a tile's additions.
      const Walk in_plane = joins_taps
                                ? Walk(operand, rank_ - 1, rank_).then(Walk(operand, 2, rank_ - 1))
                                : Walk(operand, 2, rank_);
      const Walk images(operand, 0, 1);
      if (goes_by_image) return {images.then(groups), in_plane};
      return {groups, images.then(in_plane)};
    };
    ProductShape shape{matrices(y_, y_groups_), {}, matrices(corners_, image_groups_)};
    shape.a.columns = y_channels_;
    shape.b = {Walk{{goes_by_image ? y_.shape[0] : 1, 0}}.then(weight_groups_), outputs_,
               Walk(weight_, pass_axes, rank_).then(Walk(weight_, 1, 2)),
               Walk(weight_, 2, pass_axes)};
    shape.c.passes = Walk(taps_, 2, pass_axes);
    if (has_taps(conv_)) shape.overlapping_rows = has_few_images ? 1 : plane;
    shape.columns_overlap = joins_taps;
    return shape;
  }

 private:
  Walk pixels(const Operand& operand) const {
    return Walk(operand, 0, 1).then(Walk(operand, 2, rank_));
  }

  const Convolution& conv_;
  const Operand& image_;
  const Operand& y_;
  const Operand& weight_;
  Operand corners_;  // where in the image each output's patch starts
  Operand taps_;     // and where each weight's input lies from there
  int64_t rank_;
  int64_t in_;
  int64_t out_;
  Walk image_groups_;
  Walk y_groups_;
  Walk y_channels_;
  Walk weight_groups_;
  Walk outputs_;  // in the weight
};

void fill_with_zeros(float* data, int64_t count) {
  run_on_pool(count >= kParallelWork, [=](Share share) {
    std::fill(data + share.first(count), data + share.last(count), 0);
  });
}

Kernel direct_kernel(const Node& node) {
  const Convolution conv(node);
  const Operand& x = conv.operands[conv.x];
  const Operand image = padded_image(node, conv);
  const Patches patches(node, conv, image);
  const bool writes_image = conv.unknown == Unknown::kInput;
  const BlockedProduct product(writes_image                       ? patches.input_gradient()
                               : conv.unknown == Unknown::kOutput ? patches.forward()
                                                                  : patches.weight_gradient());
  const bool is_copied = image != x;
  const bool is_pointwise =
      !has_taps(conv) && plane_size(conv.operands[conv.y].shape) == plane_size(image.shape);
  const bool needs_zeros = image.shape != x.shape || (writes_image && !is_pointwise);
  const int64_t image_floats = image.shape[0] * image.strides[0];
  int64_t margin = 0;
  for (int64_t axis = 2; axis < x.rank(); ++axis)
    margin += node.integers("pad_before")[axis - 2] * image.strides[axis];
  const Operand inside{MC_FLOAT32, x.shape, image.strides};
  const Kernel copy =
      is_copied ? make_region(writes_image ? copy_region(inside, x) : copy_region(x, inside))
                : Kernel{};

  WorkspaceLayout layout;
  layout.reserve(is_copied ? image_floats * mc_item_size(MC_FLOAT32) : 0);
  const int64_t scratch = layout.reserve(std::max(copy.workspace_bytes, product.workspace_bytes()));
  return {[=](void* const* operands, std::byte* workspace) {
            const auto data = [&](size_t i) { return static_cast<float*>(operands[i]); };
            float* padded = is_copied ? reinterpret_cast<float*>(workspace) : data(conv.x);
            const auto run_copy = [&](void* from, void* to) {
              if (is_copied) copy.run(std::array{from, to}.data(), workspace + scratch);
            };
            if (needs_zeros) fill_with_zeros(padded, image_floats);
            if (writes_image) {
              product(data(conv.y), data(conv.weight), padded, workspace + scratch);
              return run_copy(padded + margin, data(conv.x));
            }
            run_copy(data(conv.x), padded + margin);
            if (conv.unknown == Unknown::kOutput) {
              product(padded, data(conv.weight), data(conv.y), workspace + scratch,
                      conv.has_bias() ? data(Convolution::kBias) : nullptr,
                      conv.operands[conv.y].shape[1] / conv.groups);
            } else if (weight_gradient_is_plain(conv)) {
              product(data(conv.y), padded, data(conv.weight), workspace + scratch);
            } else {
              product(padded, data(conv.y), data(conv.weight), workspace + scratch);
            }
          },
          layout.size()};
}

Kernel planes_kernel(const Node& node) {
  const Convolution conv(node);
  const Sizes& weight = conv.operands[conv.weight].shape;
  const int64_t images = node.outputs[0].shape[0];
  const int64_t out = weight[0] / conv.groups;
  const auto planes = [&](const Operand& image) -> WalkedMatrices {
    const int64_t plane = plane_size(image.shape);
    const int64_t channels = image.shape[1] / conv.groups;
    return {{{images * conv.groups, channels * plane}}, {{channels, plane}}, {{plane, 1}}};
  };
  WalkedMatrices filters{
      {{images, 0}, {conv.groups, out * weight[1]}}, {{out, weight[1]}}, {{weight[1], 1}}};
  if (conv.unknown == Unknown::kInput) std::swap(filters.rows, filters.columns);
  const BlockedProduct product({filters, planes(node.inputs[0]), planes(node.outputs[0])});
  return {[product](void* const* operands, std::byte* workspace) {
            product(static_cast<float*>(operands[1]), static_cast<float*>(operands[0]),
                    static_cast<float*>(operands[2]), workspace);
          },
          product.workspace_bytes()};
}

}  // namespace

bool is_thin(const Operand& image) { return image.shape[1] < 8; }

bool suits_direct_conv(const Node& node) {
  constexpr double kMostGrowth = 16;
  constexpr double kHarmlessSize = 1 << 16;
  const Convolution conv(node);
  double padded = 1;
  for (const int64_t size : padded_shape(node, conv)) padded *= static_cast<double>(size);
  return padded <= kMostGrowth * static_cast<double>(conv.operands[conv.x].size()) + kHarmlessSize;
}

Kernel make_direct_conv(const Node& node) {
  const Node given = without_blocks(node);
  const Convolution conv(given);
  if (conv.unknown == Unknown::kInput && is_better_flipped(given)) return make_flipped_conv(given);
  if (goes_along_planes(given, conv))
    return make_staged(given, densified(given, MC_FLOAT32, MC_FLOAT32), planes_kernel);
  Node wanted = with_channels_last(node);
  if (node.outputs[0].dtype == MC_FLOAT32) {  // What is read only once is read where it lies.
    operand_of(wanted, conv.x) = conv.operands[conv.x];
    if (conv.unknown == Unknown::kWeight || (conv.unknown == Unknown::kInput && !has_taps(conv)))
      operand_of(wanted, conv.y) = conv.operands[conv.y];
  }
  if (conv.unknown == Unknown::kWeight && !weight_gradient_is_plain(conv)) {
    Operand& weight = wanted.outputs[0];  // Output channels come last.
    for (int64_t& stride : weight.strides) stride *= weight.shape[0];
    weight.strides[0] = 1;
  }
  return make_staged(given, wanted, direct_kernel);
}

}  // namespace mindcore::cpu
