// A kernel request in the form that crosses the device boundary.
#pragma once

#include "mindcore/kernel.h"

namespace mindcore {

// Calls `use` with the request as C structs, which point into the request.
template <typename Use>
auto with_abi_node(const KernelRequest& request, const Use& use) {
  std::vector<McTensor> tensors;
  for (const auto* operands : {&request.inputs, &request.outputs}) {
    for (const Operand& operand : *operands) {
      const Dims& shape = operand.type.shape;
      tensors.push_back({to_abi(operand.type.dtype), static_cast<int32_t>(shape.size()),
                         shape.begin(), operand.strides.begin(), operand.channel_block});
    }
  }
  std::vector<McAttr> attrs;
  for (const Attr& attr : request.attrs) {
    attrs.push_back(
        {attr.name, attr.integers.begin(), static_cast<int32_t>(attr.integers.size()), attr.real});
  }
  McRegion region{};
  if (const Region* source = request.region) {
    region = {.struct_size = sizeof(McRegion),
              .rank = static_cast<int32_t>(source->extents.size()),
              .extents = source->extents.begin(),
              .reduced_axes = source->reduced_axes,
              .instruction_count = static_cast<int32_t>(source->instructions.size()),
              .instructions = source->instructions.data(),
              .results = source->results.data()};
  }
  return use(McNode{.struct_size = sizeof(McNode),
                    .op = request.op.name,
                    .input_count = static_cast<int32_t>(request.inputs.size()),
                    .output_count = static_cast<int32_t>(request.outputs.size()),
                    .attr_count = static_cast<int32_t>(attrs.size()),
                    .inputs = tensors.data(),
                    .outputs = tensors.data() + request.inputs.size(),
                    .attrs = attrs.data(),
                    .region = request.region == nullptr ? nullptr : &region});
}

}  // namespace mindcore
