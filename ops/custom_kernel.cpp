#include "ops/custom_kernel.h"

#include <array>

#include "ops/batching.h"
#include "ops/ops.h"

namespace mindcore::ops {
namespace {

constexpr std::array<const char*, MC_MAX_RANK> kShapeNames = {
    "shape0", "shape1", "shape2", "shape3", "shape4",  "shape5",
    "shape6", "shape7", "shape8", "shape9", "shape10", "shape11"};

TensorTypes infer_custom(Call& call) {
  TensorTypes types;
  for (const int64_t code : call.attrs.integers("dtypes")) {
    types.push_back({dtype_from_code(code), call.attrs.integers(kShapeNames.at(types.size()))});
    element_count(types.back().shape);  // Refuses shapes that are negative or too large.
  }
  return types;
}

Tensors refuse_derivative(const Backward& backward) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const auto* kernel = reinterpret_cast<const McCustomKernel*>(backward.attrs.integer("kernel"));
  fail(MC_UNSUPPORTED, "Custom(", kernel->name, ") has no derivative; give it a bprop");
}

// The kernel knows one example, so it runs once for each.
Tensors batch_one_by_one(const Batched& b) {
  std::vector<Tensors> parts(b.types.size());
  for (int64_t example = 0; example < b.size; ++example) {
    Tensors inputs = b.inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!b.mapped[i]) continue;
      const Dims shape = inputs[i].shape().slice(1, inputs[i].rank());
      inputs[i] = reshape(narrow(inputs[i], 0, example, 1), shape);
    }
    const Tensors outputs = apply(b.op, inputs, b.attrs);
    for (size_t i = 0; i < outputs.size(); ++i)
      parts[i].push_back(reshape(outputs[i], prefixed(1, outputs[i].shape())));
  }
  Tensors stacks;
  for (size_t i = 0; i < parts.size(); ++i) {
    stacks.push_back(b.size == 0 ? zeros({b.types[i].dtype, prefixed(0, b.types[i].shape)})
                                 : apply_one(kConcat, parts[i], {{"axis", 0}}));
  }
  return stacks;
}

const Op kCustom{
    .name = "custom",
    .min_inputs = 0,
    .max_inputs = Op::kAnyNumber,
    .infer = infer_custom,
    .vjp = refuse_derivative,
    .saves = Saves::kNothing,
    .batch = batch_one_by_one,
    .checks_data = true,
};

}  // namespace

Tensors run_custom_kernel(const McCustomKernel& kernel, Tensors inputs, const TensorTypes& outputs,
                          Attrs launch) {
  require(!outputs.empty() && outputs.size() <= kShapeNames.size(), "Custom(", kernel.name,
          ") must have 1 to ", kShapeNames.size(), " outputs, but has ", outputs.size());
  Attrs attrs = std::move(launch);
  Dims dtypes;
  for (const TensorType& type : outputs) {
    attrs.set({kShapeNames.at(dtypes.size()), type.shape});
    dtypes.push_back(to_abi(type.dtype));
  }
  attrs.set({"dtypes", dtypes});
  attrs.set({"kernel", reinterpret_cast<intptr_t>(&kernel)});
  return apply(kCustom, std::move(inputs), std::move(attrs));
}

}  // namespace mindcore::ops
