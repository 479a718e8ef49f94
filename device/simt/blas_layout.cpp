#include "device/simt/blas_layout.h"

#include <algorithm>

#include "device/common/axes.h"

namespace mindcore::simt {
namespace {

// Each call costs a launch. Past this many, the operands are copied so that one call does.
constexpr int64_t kMostCalls = 16;

// Positions in Axis::strides.
constexpr size_t kA = 0;
constexpr size_t kB = 1;
constexpr size_t kOut = 2;

std::optional<BlasMatrix> matrix_of(int64_t rows, int64_t row_stride, int64_t columns,
                                    int64_t column_stride, int64_t batch_stride) {
  if ((columns == 1 || column_stride == 1) && (rows == 1 || row_stride >= columns))
    return BlasMatrix{rows, columns, false, rows == 1 ? columns : row_stride, batch_stride};
  if ((rows == 1 || row_stride == 1) && (columns == 1 || column_stride >= rows))
    return BlasMatrix{rows, columns, true, columns == 1 ? rows : column_stride, batch_stride};
  return std::nullopt;
}

// NVIDIA's release notes list two faults that no status reports. Before CUDA 13.2, a pitch of 2 GiB
// gives wrong results. On compute capability 12, batches that share memory are read out of bounds.
// No other vendor has an architecture of that number.
bool is_safe(const BlasMatrix& matrix, int64_t batch_size, int64_t item_size) {
  const int64_t span = (matrix.lines() - 1) * matrix.pitch + matrix.line_length();
  const bool may_share = batch_size == 1 || Gpu::current().properties().architecture.major != 12;
  return matrix.lines() <= INT32_MAX && matrix.pitch <= INT32_MAX / item_size &&
         matrix.batch_stride >= (may_share ? 0 : span);
}

// The batch axes from the outermost, merged where all three operands allow it.
std::vector<Axis> batch_axes(const Operand& a, const Operand& b, const Operand& out) {
  Region batch;
  batch.extents.assign(out.shape.begin(), out.shape.end() - 2);
  return canonical_axes(batch, {a, b, out});
}

// Matrices that share b, and whose rows follow on each other, are one taller matrix.
Axis take_rows(std::vector<Axis>& batch, const Operand& a, const Operand& out) {
  const int64_t axis = out.rank() - 2;
  Axis rows{out.shape[axis], false, {a.strides[axis], 0, out.shape.back()}};
  if (batch.empty() || batch.back().strides[kB] != 0) return rows;
  const Axis& inner = batch.back();
  const int64_t stride = rows.extent == 1 ? inner.strides[kA] : rows.strides[kA];
  if (inner.strides[kA] == rows.extent * stride &&
      matrix_of(rows.extent * inner.extent, stride, a.shape.back(), a.strides.back(), 0)) {
    rows.extent *= inner.extent;
    rows.strides[kA] = stride;
    batch.pop_back();
  }
  return rows;
}

Axis take_longest(std::vector<Axis>& axes) {
  if (axes.empty()) return {1, false, {0, 0, 0}};
  const auto found = std::ranges::max_element(axes, {}, &Axis::extent);
  Axis longest = *found;
  axes.erase(found);
  return longest;
}

}  // namespace

std::optional<BlasLayout> BlasLayout::of(const Node& node) {
  const Operand& out = node.outputs[0];
  const Operand a = node.inputs[0].expanded(out.rank());
  const Operand b = node.inputs[1].expanded(out.rank());
  std::vector<Axis> axes = batch_axes(a, b, out);
  const Axis rows = take_rows(axes, a, out);
  const Axis batch = take_longest(axes);
  const int64_t depth = a.shape.back();
  const int64_t columns = out.shape.back();
  const auto left =
      matrix_of(rows.extent, rows.strides[kA], depth, a.strides.back(), batch.strides[kA]);
  const auto right =
      matrix_of(depth, b.strides[out.rank() - 2], columns, b.strides.back(), batch.strides[kB]);
  if (!left || !right || batch.extent > INT32_MAX) return std::nullopt;

  BlasLayout layout{*left,
                    *right,
                    {rows.extent, columns, false, columns, batch.strides[kOut]},
                    batch.extent,
                    {{0, 0, 0}}};
  for (const BlasMatrix& matrix : {layout.a, layout.b, layout.out}) {
    if (!is_safe(matrix, batch.extent, mc_item_size(out.dtype))) return std::nullopt;
  }
  for (const Axis& axis : axes) {
    const int64_t so_far = std::ssize(layout.calls);
    if (so_far * axis.extent > kMostCalls) return std::nullopt;
    for (int64_t i = so_far; i < so_far * axis.extent; ++i) {
      const Call before = layout.calls[i - so_far];
      layout.calls.push_back({before.a + axis.strides[kA], before.b + axis.strides[kB],
                              before.out + axis.strides[kOut]});
    }
  }
  return layout;
}

std::optional<Node> readable_by_blas(const Node& node) {
  const Operand& out = node.outputs[0];
  // As it is, dense, or dense and repeated along the axes that broadcast.
  const auto forms_of = [&](const Operand& input) {
    Sizes repeated(out.shape.begin(), out.shape.end() - 2);
    repeated.insert(repeated.end(), input.shape.end() - 2, input.shape.end());
    return std::vector{input, Operand::dense(out.dtype, input.shape),
                       Operand::dense(out.dtype, repeated)};
  };
  Node candidate = node;
  if (node.inputs.size() == 3)
    candidate.inputs[2] = Operand::dense(out.dtype, node.inputs[2].shape);
  std::optional<Node> best;
  int64_t fewest_copied = INT64_MAX;
  for (const Operand& a : forms_of(node.inputs[0])) {
    for (const Operand& b : forms_of(node.inputs[1])) {
      const int64_t copied =
          (a == node.inputs[0] ? 0 : a.size()) + (b == node.inputs[1] ? 0 : b.size());
      candidate.inputs[0] = a;
      candidate.inputs[1] = b;
      if (copied >= fewest_copied || !BlasLayout::of(candidate)) continue;
      fewest_copied = copied;
      best = candidate;
    }
  }
  return best;
}

}  // namespace mindcore::simt
