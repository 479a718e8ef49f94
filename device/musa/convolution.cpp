// For each group, y = w u, where u is x unfolded and y has a row for each channel. The gradients
// are the two other products of these three matrices.
#include "device/common/convolution.h"

#include <algorithm>

#include "device/musa/blas.h"
#include "device/simt/kernels.h"
#include "device/simt/kernels/unfold.cuh"
#include "device/simt/options.h"
#include "device/simt/walk.h"

namespace mindcore::musa {
namespace {

// A pass unfolds as many images as fit the first size. One image may take up to the second.
constexpr int64_t kUsualUnfoldedBytes = int64_t{32} << 20;
constexpr int64_t kMostUnfoldedBytes = int64_t{1} << 30;

BlasMatrix transposed(const BlasMatrix& matrix) {
  return {matrix.columns, matrix.rows, !matrix.transposed, matrix.pitch, matrix.batch_stride};
}

struct Geometry {
  explicit Geometry(const Node& node) : conv(node), dtype(wide_dtype(node.outputs[0].dtype)) {
    const Sizes& x = conv.operands[conv.x].shape;
    const Sizes& y = conv.operands[conv.y].shape;
    const Sizes& w = conv.operands[conv.weight].shape;
    images = x[0];
    image_size = product(std::span(x).subspan(1));
    plane = product(std::span(y).subspan(2));
    outs = w[0] / conv.groups;
    depth = product(std::span(w).subspan(1));
    unfolding.window_size = depth / w[1];
    unfolding.channels = make_divisor(x[1]);
    const Divisor one = make_divisor(1);
    std::ranges::fill(unfolding.axes, UnfoldAxis{one, one, one, one, 1, 0});
    for (size_t i = 2; i < x.size(); ++i) {
      unfolding.axes[x.size() - 1 - i] = {make_divisor(x[i]),
                                          make_divisor(y[i]),
                                          make_divisor(w[i]),
                                          make_divisor(node.integers("stride")[i - 2]),
                                          node.integers("dilation")[i - 2],
                                          node.integers("pad_before")[i - 2]};
    }
  }

  bool suits_blas() const {
    return images * plane <= INT32_MAX && outs <= INT32_MAX &&
           plane <= kMostUnfoldedBytes / mc_item_size(dtype) / (conv.groups * depth);
  }
  int64_t unfolded_size() const { return conv.groups * depth * plane; }  // of one image

  Convolution conv;
  McDType dtype;
  int64_t images;
  int64_t image_size;
  int64_t plane;  // of y
  int64_t outs;   // the rows of a group's w
  int64_t depth;  // and its columns
  UnfoldParameters unfolding{};
};

// It is a Kernel's `run`.
class UnfoldedProduct {
 public:
  UnfoldedProduct(const Geometry& geometry, int64_t images_in_pass)
      : geometry_(geometry),
        images_in_pass_(images_in_pass),
        uses_tf32_(options().conv_allow_tf32 && has_tf32(geometry.dtype)),
        reshape_({"walk", "unfold"}, finds(Convolution::Unknown::kInput) ? "fold" : "unfold",
                 {{"ELEMENT", type_name(geometry.dtype)}}) {}

  void operator()(void* const* operands, std::byte* workspace) const {
    for (int64_t first = 0; first < geometry_.images; first += images_in_pass_)
      run_pass(operands, workspace, first, std::min(images_in_pass_, geometry_.images - first));
  }

 private:
  bool finds(Convolution::Unknown unknown) const { return geometry_.conv.unknown == unknown; }

  void run_pass(void* const* operands, void* u_data, int64_t first, int64_t count) const {
    const Geometry& g = geometry_;
    const auto at = [&](size_t operand, int64_t offset) {
      return static_cast<std::byte*>(operands[operand]) + offset * mc_item_size(g.dtype);
    };
    const int64_t columns = count * g.plane;
    const BlasMatrix w{g.outs, g.depth, false, g.depth, g.outs * g.depth};
    const BlasMatrix u{g.depth, columns, false, columns, g.depth * columns};
    const BlasMatrix y{g.outs, columns, false, g.images * g.plane, g.outs * g.images * g.plane};
    void* w_data = operands[g.conv.weight];
    void* y_data = at(g.conv.y, first * g.plane);
    const auto gemm = [&](const BlasMatrix& a, const BlasMatrix& b, const BlasMatrix& out) {
      return Gemm{g.dtype, uses_tf32_, a, b, out, g.conv.groups};
    };
    const auto reshape = [&](int64_t items) {
      UnfoldParameters p = g.unfolding;
      p.images = at(g.conv.x, first * g.image_size);
      p.matrix = u_data;
      p.items = items;
      p.image_count = make_divisor(count);
      reshape_.launch(Grid::striding(items), p);
    };
    if (finds(Convolution::Unknown::kInput)) {
      gemm(transposed(w), y, u).run(w_data, y_data, u_data, false);
      return reshape(count * g.image_size);
    }
    reshape(count * g.unfolded_size());
    if (finds(Convolution::Unknown::kOutput))
      return gemm(w, u, y).run(w_data, u_data, y_data, false);
    gemm(y, transposed(u), w).run(y_data, u_data, w_data, first > 0);
  }

  Geometry geometry_;
  int64_t images_in_pass_;
  bool uses_tf32_;
  Function reshape_;
};

}  // namespace

Kernel make_convolution(const Node& node) {
  const Geometry geometry(node);
  if (!geometry.suits_blas()) return make_portable_conv(node);
  Node wanted = densified(node, node.outputs[0].dtype, geometry.dtype);
  Operand& y = node.op == "conv" ? wanted.outputs[0] : wanted.inputs[geometry.conv.y];
  y.strides[0] = geometry.plane;
  y.strides[1] = geometry.images * geometry.plane;
  const int64_t image_bytes = geometry.unfolded_size() * mc_item_size(geometry.dtype);
  const int64_t count = std::clamp<int64_t>(kUsualUnfoldedBytes / image_bytes, 1, geometry.images);
  return make_staged(node, wanted, [&](const Node&) {
    return Kernel{UnfoldedProduct(geometry, count), count * image_bytes};
  });
}

}  // namespace mindcore::musa
