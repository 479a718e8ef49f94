// From Python arguments to apply(). This is eager mode's hot path, so it bypasses pybind11.
#pragma once

#include "python/bindings/handle.h"

namespace mindcore::python {

// A Tensor, a number, or array-like data as an operand. Absent for anything else.
Tensor to_operand(py::handle object);

// apply(), without the GIL if the op is large.
Tensors run_op(const Op& op, Tensors inputs, Attrs attrs = {});

py::tuple to_tuple(const Dims& dims);

}  // namespace mindcore::python
