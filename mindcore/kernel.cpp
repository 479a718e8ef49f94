#include "mindcore/kernel.h"

#include "mindcore/error.h"

namespace mindcore {
namespace {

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

}  // namespace

bool KernelRequest::is_supported() const {
  return with_abi_node(
      *this, [&](const McNode& node) { return device.api().supports(device.index(), &node) != 0; });
}

std::vector<int64_t> KernelRequest::wanted_layouts() const {
  if (device.api().choose_layouts == nullptr) return {};
  std::vector<int64_t> blocks;
  for (const Operand& operand : inputs) blocks.push_back(operand.channel_block);
  for (const Operand& operand : outputs) blocks.push_back(operand.channel_block);
  const bool has_wishes = with_abi_node(*this, [&](const McNode& node) {
    return device.api().choose_layouts(device.index(), &node, blocks.data()) != 0;
  });
  if (!has_wishes) blocks.clear();
  return blocks;
}

Kernel::Kernel(const KernelRequest& request) : device_(request.device) {
  if (!request.is_supported()) {
    std::string types;
    for (const Operand& input : request.inputs) types += str(types.empty() ? "" : ", ", input.type);
    fail(MC_UNSUPPORTED, "the device ", device_.name(), " has no kernel for the inputs [", types,
         "]");
  }
  device_.check(with_abi_node(request, [&](const McNode& node) {
    return device_.api().prepare(device_.index(), &node, &info_);
  }));
}

Kernel::~Kernel() { device_.api().release(info_.kernel); }

}  // namespace mindcore
