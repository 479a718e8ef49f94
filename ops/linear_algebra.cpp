// Factorisations and triangular systems. Matrices lie along the last two axes.
#include "ops/batching.h"
#include "ops/matrices.h"
#include "ops/registry.h"

namespace mindcore::ops {
namespace {

extern const Op kTriangularSolve;

Tensor transposed(const Tensor& x) { return swap_last_axes(x); }

Tensor solve(const Tensor& a, const Tensor& b, bool lower) {
  return apply_one(kTriangularSolve, {a, b}, {{"lower", lower}, {"checked", false}});
}

// x times the inverse of the transpose of an upper triangle.
Tensor over_transposed(const Tensor& x, const Tensor& upper) {
  return transposed(solve(upper, transposed(x), false));
}

Tensor as_row(const Tensor& vectors) {
  return reshape(vectors, vectors.shape().with(-1, 1).followed_by({vectors.shape()[-1]}));
}

Tensor cotangent_or_zeros(const Backward& b, size_t output) {
  return b.cotangents[output] ? b.cotangents[output] : zeros(b.outputs[output].type());
}

Tensor lower_with_half_diagonal(const Tensor& x) {
  return where(on_diagonal(x), x * 0.5, lower_part(x, false));
}

// The gradient by a lower triangle that stands for a symmetric matrix.
Tensor folded(const Tensor& gradient) {
  return lower_with_half_diagonal(gradient + transposed(gradient));
}

// x[i, j] / (values[j] - values[i]), and 0 on the diagonal.
Tensor over_gaps(const Tensor& x, const Tensor& values) {
  const Tensor diagonal = on_diagonal(x);
  return where(diagonal, 0, x / where(diagonal, 1, values - transposed(values)));
}

TensorType infer_matrices(Call& call, bool square) {
  const DType dtype = promote_floats(call);
  require_type(!is_half(dtype), "needs Float32 or Float64, but got ", dtype);
  const Dims& shape = call.inputs[0].shape();
  require(shape.size() >= 2 && (!square || shape[-2] == shape[-1]), "needs ",
          square ? "square " : "", "matrices, but got the shape ", shape);
  return call.inputs[0].type();
}

// Solves a x = b, and reads only the "lower" or the upper triangle of a. With "checked", a kernel
// refuses a zero on the diagonal.
const Op kTriangularSolve{
    .name = "triangular_solve",
    .min_inputs = 2,
    .attr_names = {"lower", "checked"},
    .infer = [](Call& call) -> TensorTypes {
      const Dims a = infer_matrices(call, true).shape;
      const Dims& b = call.inputs[1].shape();
      call.attrs.flag("lower");
      call.attrs.flag("checked");
      require(b.size() == a.size() && b.with(-1, a[-1]) == a, "a right side of shape ", b,
              " does not fit matrices of shape ", a);
      return {call.inputs[1].type()};
    },
    .vjp = [](const Backward& b) -> Tensors {
      const bool lower = b.attrs.flag("lower");
      const Tensor by_b = solve(transposed(b.inputs[0]), b.cotangent(), !lower);
      if (!b.wanted[0]) return {{}, by_b};
      const Tensor by_a = -matmul(by_b, transposed(b.output()));
      return {lower ? lower_part(by_a, true) : upper_part(by_a, true), by_b};
    },
    .saves = Saves::kBoth,
    .batch = batch_along_axes,
    .decompose = substitute_by_columns,
    .checks_data = true,
};

// The last pivot never divides, so the determinant of most singular matrices has its gradient.
Tensors lu_vjp(const Backward& b) {
  if (!b.cotangent()) return {Tensor()};
  const Tensor& packed = b.output();
  const Tensor l_transposed = transposed(where(on_diagonal(packed), 1, lower_part(packed, false)));
  const Tensor u = upper_part(packed, true);
  const Tensor by_u = upper_part(b.cotangent(), true);
  const Tensor below = lower_part(
      matmul(l_transposed, lower_part(b.cotangent(), false)) - matmul(by_u, transposed(u)), false);
  const Tensor divisor = where(equal(rows_of(u), u.shape()[-1] - 1), 1, u);
  const Tensor by_rows = solve(l_transposed, by_u + over_transposed(below, divisor), false);
  return {matmul(cast(equal(rows_of(u), as_row(b.outputs[2])), u.dtype()), by_rows)};
}

// a[order] = l u, with partial pivoting. Gives l and u in one matrix, the row that was swapped with
// each row in turn, and the order.
const Op kLu{
    .name = "lu",
    .infer = [](Call& call) -> TensorTypes {
      const TensorType a = infer_matrices(call, true);
      const TensorType rows{DType::kInt64, vectors_shape(a.shape, a.shape[-1])};
      return {a, rows, rows};
    },
    .vjp = lu_vjp,
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
    .decompose = lu_by_columns,
};

// a = l l^T, from the lower triangle. A kernel refuses an a that is not positive definite, and the
// decomposition gives NaN.
const Op kCholesky{
    .name = "cholesky",
    .infer = [](Call& call) -> TensorTypes { return {infer_matrices(call, true)}; },
    .vjp = [](const Backward& b) -> Tensors {
      const Tensor upper = transposed(b.output());
      const Tensor inner = lower_with_half_diagonal(matmul(upper, b.cotangent()));
      return {folded(over_transposed(solve(upper, inner, false), upper))};
    },
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
    .decompose = cholesky_by_columns,
    .checks_data = true,
};

Tensors qr_vjp(const Backward& b) {
  const Tensor& q = b.outputs[0];
  const int64_t rank = q.shape()[-1];
  const int64_t rest = b.outputs[1].shape()[-1] - rank;
  require(rest >= 0, "qr: the complete factors of a tall matrix have no derivative");
  // The columns of a wide matrix past the square ones are q times the same columns of r.
  const auto left = [&](const Tensor& x) { return narrow(x, q.rank() - 1, 0, rank); };
  const auto right = [&](const Tensor& x) { return narrow(x, q.rank() - 1, rank, rest); };
  const Tensor by_r = cotangent_or_zeros(b, 1);
  Tensor by_q = cotangent_or_zeros(b, 0);
  if (rest > 0) by_q = by_q + matmul(matmul(q, right(b.outputs[1])), transposed(right(by_r)));
  const Tensor r = left(b.outputs[1]);
  const Tensor m = matmul(r, transposed(left(by_r))) - matmul(transposed(by_q), q);
  const Tensor mirrored = lower_part(m, true) + transposed(lower_part(m, false));
  const Tensor by_left = over_transposed(by_q + matmul(q, mirrored), r);
  if (rest == 0) return {by_left};
  return {
      update_slice(matmul(q, by_r), by_left, Dims::filled(q.rank(), 0), Dims::filled(q.rank(), 1))};
}

// a = q r. With "complete", q is square.
const Op kQr{
    .name = "qr",
    .attr_names = {"complete"},
    .infer = [](Call& call) -> TensorTypes {
      const auto [dtype, shape] = infer_matrices(call, false);
      const int64_t rank = call.attrs.flag("complete") ? shape[-2] : std::min(shape[-2], shape[-1]);
      return {{dtype, shape.with(-1, rank)}, {dtype, shape.with(-2, rank)}};
    },
    .vjp = qr_vjp,
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
    .decompose = qr_by_columns,
};

// Ascending eigenvalues and their vectors, as columns, from the lower triangle.
const Op kEigh{
    .name = "eigh",
    .infer = [](Call& call) -> TensorTypes {
      const TensorType a = infer_matrices(call, true);
      return {{a.dtype, vectors_shape(a.shape, a.shape[-1])}, a};
    },
    .vjp = [](const Backward& b) -> Tensors {
      const Tensor& v = b.outputs[1];
      Tensor left = v * as_row(cotangent_or_zeros(b, 0));
      if (const Tensor& by_v = b.cotangents[1])
        left = left + matmul(v, over_gaps(matmul(transposed(v), by_v), as_row(b.output())));
      return {folded(matmul(left, transposed(v)))};
    },
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
};

// What the cotangent of u adds to the gradient, before that is multiplied by v^T; and vice versa.
Tensor through_singular_vectors(const Tensor& u, const Tensor& by_u, const Tensor& values) {
  require(u.shape()[-1] == values.shape()[-1],
          "svd: the full factors of a matrix that is not square have no derivative");
  const Tensor inner = matmul(transposed(u), by_u);
  const Tensor within = matmul(u, over_gaps(inner - transposed(inner), values * values) * values);
  return u.shape()[-2] == u.shape()[-1] ? within : within + (by_u - matmul(u, inner)) / values;
}

Tensors svd_vjp(const Backward& b) {
  const Tensor values = as_row(b.output());
  const auto thin = [&](const Tensor& x) { return narrow(x, x.rank() - 1, 0, values.shape()[-1]); };
  const Tensor& u = b.outputs[1];
  const Tensor& v = b.outputs[2];
  Tensor left = thin(u) * as_row(cotangent_or_zeros(b, 0));
  if (b.cotangents[1]) left = left + through_singular_vectors(u, b.cotangents[1], values);
  const Tensor by_a = matmul(left, transposed(thin(v)));
  if (!b.cotangents[2]) return {by_a};
  return {by_a + matmul(thin(u), transposed(through_singular_vectors(v, b.cotangents[2], values)))};
}

// Descending s, and u and v, of a = u diag(s) v^T. With "complete", u and v are square.
const Op kSvd{
    .name = "svd",
    .attr_names = {"complete"},
    .infer = [](Call& call) -> TensorTypes {
      const auto [dtype, shape] = infer_matrices(call, false);
      const int64_t rank = std::min(shape[-2], shape[-1]);
      const bool complete = call.attrs.flag("complete");
      return {{dtype, vectors_shape(shape, rank)},
              {dtype, shape.with(-1, complete ? shape[-2] : rank)},
              {dtype, shape.with(-2, shape[-1]).with(-1, complete ? shape[-1] : rank)}};
    },
    .vjp = svd_vjp,
    .saves = Saves::kOutputs,
    .batch = batch_along_axes,
};

}  // namespace

OpList linear_algebra_ops() { return {&kTriangularSolve, &kLu, &kCholesky, &kQr, &kEigh, &kSvd}; }

}  // namespace mindcore::ops
