#include "mindcore/apply.h"

#include "mindcore/batch.h"
#include "mindcore/eager.h"
#include "mindcore/error.h"
#include "mindcore/numerics_check.h"
#include "mindcore/recorders.h"
#include "mindcore/routine.h"
#include "mindcore/tape.h"
#include "mindcore/trace.h"

namespace mindcore {
namespace {

void check_input_count(const Op& op, const Tensors& inputs) {
  const auto count = static_cast<int64_t>(inputs.size());
  require_type(count >= op.min_inputs, "needs ", op.min_inputs, " tensors, but got ", count);
  require_type(count <= op.max_inputs, "takes ", op.max_inputs, " tensors, but got ", count);
}

const Device& common_device(const Tensors& inputs) {
  if (inputs.empty()) return Device::current();
  for (const Tensor& input : inputs) {
    require_type(!input.scalar(), "needs a Tensor, but got a number");
    if (&input.device() != &inputs[0].device()) {
      fail(MC_VALUE_ERROR, "the inputs are on different devices, ", inputs[0].device().name(),
           " and ", input.device().name());
    }
  }
  return inputs[0].device();
}

Tensors dispatch(const Op& op, Call&& call, bool overwrite) {
  try {
    check_input_count(op, call.inputs);
    const TensorTypes types = op.infer(call);
    const Device& device = common_device(call.inputs);
    const Recorders& recorders = Recorders::current();
    if (call.attrs.routine() && recorders.trace == nullptr)
      return call.attrs.routine()->run(call.inputs);
    for (Tape* tape : recorders.tapes) {
      if (tape->knows_zero(op, call, types)) return tape->record_zeros(op, call, types);
    }
    if (std::ranges::any_of(call.inputs, &Tensor::batch)) {
      BatchedResult result = run_batched(op, call, types);
      for (Tape* tape : result.inner_tapes) tape->record(op, call, result.outputs);
      return std::move(result.outputs);
    }
    Tensors outputs = recorders.trace != nullptr ? recorders.trace->append(op, call, types)
                      : numerics_check::is_on    ? numerics_check::run(device, op, call, types)
                                                 : run_eagerly(device, op, call, types,
                                                               overwrite && recorders.tapes.empty());
    for (Tape* tape : recorders.tapes) tape->record(op, call, outputs);
    return outputs;
  } catch (Error& error) {
    error.blame(op.name);
    throw;
  }
}

}  // namespace

// Inlined, it would look the thread up again for each use.
[[gnu::noinline]] Recorders& Recorders::current() {
  thread_local Recorders recorders;
  return recorders;
}

Tensors apply(const Op& op, Tensors inputs, Attrs attrs) {
  return dispatch(op, {std::move(inputs), std::move(attrs)}, false);
}

Tensor apply_overwriting(const Op& op, Tensors inputs, Attrs attrs) {
  return dispatch(op, {std::move(inputs), std::move(attrs)}, op.overwritable_input.has_value())[0];
}

Tensor constant(const Tensor& value) {
  Trace* trace = Recorders::current().trace;
  return trace == nullptr ? value : trace->add_constant(value);
}

Tensor make_dense(const Tensor& tensor) {
  return tensor.is_dense() ? tensor : apply_one(kCopy, {tensor});
}

}  // namespace mindcore
