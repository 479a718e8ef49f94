// The one door that every op passes through.
#pragma once

#include "mindcore/op.h"

namespace mindcore {

// Infers the outputs, runs the op or appends it to the current trace, and tells the open tapes.
Tensors apply(const Op& op, Tensors inputs, Attrs attrs = {});

// The same, for an op with one output.
inline Tensor apply_one(const Op& op, Tensors inputs, Attrs attrs = {}) {
  return std::move(apply(op, std::move(inputs), std::move(attrs))[0]);
}

// The same, where the caller gives up the op's overwritable input, and has checked that it
// may_be_overwritten().
Tensor apply_overwriting(const Op& op, Tensors inputs, Attrs attrs);

// A concrete tensor as an operand: itself, or a constant of the current trace.
Tensor constant(const Tensor& value);

// The tensor itself if it is dense, else a copy.
Tensor make_dense(const Tensor& tensor);

}  // namespace mindcore
