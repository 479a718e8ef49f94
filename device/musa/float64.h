// float64 on cards that lack it. It is stored, moved and converted to other floats exactly, and
// computed in float32 or not at all.
#pragma once

#include "device/musa/sdk.h"

namespace mindcore::musa {

// As Platform::find_substitute.
KernelMaker find_float64_substitute(const Node& node);
// The option "float64_as_float32".
void allow_float64_as_float32(bool is_allowed);

}  // namespace mindcore::musa
