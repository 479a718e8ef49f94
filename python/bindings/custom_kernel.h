// Users' kernels; see mindcore/ops/custom.
#pragma once

#include "python/bindings/bindings.h"

namespace mindcore::python {

void bind_custom_kernel(py::module_& module);

}  // namespace mindcore::python
