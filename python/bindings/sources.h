// Finds the Cell and the user's line that an op comes from, in the Python stack.
#pragma once

#include <optional>

#include "mindcore/source.h"

namespace mindcore::python {

// Ops come from the Python caller while it lives. Nothing unless a trace or a profile is open.
std::optional<SourceScope> scope_of_caller();

}  // namespace mindcore::python
