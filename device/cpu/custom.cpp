// Calls a user's function, with MindSpore's convention for "aot" operators.
#include "device/common/custom.h"

#include <array>

namespace mindcore::plugin {
namespace {

constexpr std::array kDTypeNames = {"bool",     "int8",    "int16",  "int32",  "int64",
                                    "uint8",    "uint16",  "uint32", "uint64", "float16",
                                    "bfloat16", "float32", "float64"};

// The function may write to its arrays, so each call has its own.
int call(const McCustomKernel& kernel, std::vector<Operand> operands, void* const* addresses) {
  std::vector<void*> data(addresses, addresses + operands.size());
  std::vector<int> ranks;
  std::vector<int64_t*> shapes;
  std::vector<const char*> dtypes;
  for (Operand& operand : operands) {
    ranks.push_back(static_cast<int>(operand.rank()));
    shapes.push_back(operand.shape.data());
    dtypes.push_back(kDTypeNames.at(operand.dtype));
  }
  try {
    return kernel.function(static_cast<int>(data.size()), data.data(), ranks.data(), shapes.data(),
                           dtypes.data(), nullptr, kernel.extra);
  } catch (const std::exception& error) {
    fail(MC_RUNTIME_ERROR, kernel.name, " threw an exception: ", error.what());
  } catch (...) {
    fail(MC_RUNTIME_ERROR, kernel.name, " threw an exception");
  }
}

}  // namespace

Kernel make_custom(const Node& node) {
  const McCustomKernel& kernel = custom_kernel_of(node);
  if (kernel.function == nullptr) {
    fail(MC_UNSUPPORTED, kernel.name,
         " is a kernel for a GPU, but its inputs are on the CPU, which needs C++ or a library");
  }
  return make_dense_custom(node, [&kernel](const Node& dense) -> Kernel {
    return {[&kernel, operands = dense.operands()](void* const* addresses, std::byte*) {
      if (const int result = call(kernel, operands, addresses); result != 0)
        fail(MC_RUNTIME_ERROR, kernel.name, " failed, and returned ", result);
    }};
  });
}

}  // namespace mindcore::plugin
