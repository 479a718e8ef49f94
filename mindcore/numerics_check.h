// A debugging switch that stops at the first op to make a NaN or an infinity.
#pragma once

#include <atomic>

#include "mindcore/op.h"

namespace mindcore::numerics_check {

// While it is set, graphs run op by op.
inline std::atomic<bool> is_on = false;

// As run_eagerly. Raises if the first output has a NaN and no input has one, or an infinity and
// every input is finite. So a mask of -inf passes.
Tensors run(const Device& device, const Op& op, const Call& call, const TensorTypes& types);

}  // namespace mindcore::numerics_check
