// From a Python sequence of ints to Dims.
#pragma once

#include "mindcore/dims.h"
#include "python/bindings/bindings.h"

namespace mindcore::python {

inline Dims to_dims(py::handle values) {
  Dims dims;
  for (const py::handle value : values) dims.push_back(value.cast<int64_t>());
  return dims;
}

}  // namespace mindcore::python
