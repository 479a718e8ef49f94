// Compiles and launches a user's kernel.
#include "device/common/custom.h"

#include <algorithm>
#include <bit>

#include "device/simt/function.h"
#include "device/simt/modules.h"

namespace mindcore::simt {
namespace {

// The driver would take any bytes for the user's parameters. Through an entry of ours, the compiler
// checks them, and deduces a template's arguments.
std::string with_entry(const McCustomKernel& kernel, const Node& node) {
  std::vector<std::string> types;
  for (const Operand& operand : node.operands())
    types.push_back(text(type_name(operand.dtype), '*'));
  for (const int64_t dtype : node.integers("argument_dtypes"))
    types.emplace_back(type_name(static_cast<McDType>(dtype)));
  std::string fields;
  std::string arguments;
  for (size_t i = 0; i < types.size(); ++i) {
    fields += text("  alignas(8) ", types[i], " at", i, ";\n");
    arguments += text(i == 0 ? "" : ", ", "mc_given.at", i);
  }
  return text(kernel.source, "\n#line 1 \"the call of ", kernel.name, "\"\n",
              "struct McCustomParameters {\n", fields, "};\n",
              "extern \"C\" __global__ void __launch_bounds__(", product(node.integers("block")),
              ") mc_custom(const McCustomParameters mc_given) {\n  ", kernel.name, '(', arguments,
              ");\n}\n");
}

// Some GPUs have no float64, so an argument has it only where a tensor does.
Node with_narrow_arguments(Node node) {
  if (std::ranges::count(node.operands(), MC_FLOAT64, &Operand::dtype) > 0) return node;
  Sizes& dtypes = node.attrs.at("argument_dtypes");
  for (size_t i = 0; i < dtypes.size(); ++i) {
    if (dtypes[i] != MC_FLOAT64) continue;
    dtypes[i] = MC_FLOAT32;
    int64_t& bits = node.attrs.at("arguments").at(i);
    bits = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(bits)));
  }
  return node;
}

Kernel make_launcher(const Node& node) {
  const std::string source = with_entry(custom_kernel_of(node), node);
  return {[function = Gpu::current().modules().find_function(source, "mc_custom"),
           count = node.inputs.size() + node.outputs.size(), grid = node.integers("grid"),
           block = node.integers("block"),
           arguments = node.integers("arguments")](void* const* operands, std::byte*) {
    if (product(grid) == 0) return;
    std::vector<uint64_t> words;
    for (size_t i = 0; i < count; ++i) words.push_back(address_of(operands[i]));
    words.insert(words.end(), arguments.begin(), arguments.end());
    void* only_parameter = words.data();
    check(driver().launch(function, grid.at(0), grid.at(1), grid.at(2), block.at(0), block.at(1),
                          block.at(2), 0, current_stream(), &only_parameter, nullptr),
          "launch a custom kernel");
  }};
}

}  // namespace
}  // namespace mindcore::simt

namespace mindcore::plugin {

Kernel make_custom(const Node& node) {
  const McCustomKernel& kernel = custom_kernel_of(node);
  if (kernel.source == nullptr) {
    fail(MC_UNSUPPORTED, kernel.name, " is a function for the CPU, but its inputs are on a GPU, ",
         "which needs a __global__ kernel in a .cu or .mu file");
  }
  return make_dense_custom(simt::with_narrow_arguments(node), simt::make_launcher);
}

}  // namespace mindcore::plugin
