// Connects a whole-graph back end that is written in Python. mindcore/graph_back_ends.py has the
// interface that it implements.
#pragma once

#include "python/bindings/bindings.h"

namespace mindcore::python {

void bind_graph_back_ends(py::module_& module);

}  // namespace mindcore::python
