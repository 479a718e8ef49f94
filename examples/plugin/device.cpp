// The device "Example". It has memory and three float32 ops; the rest needs the CPU fallback.
#include <cstring>
#include <string_view>

#include "map_kernel.h"

namespace example {
namespace {

constexpr std::align_val_t kAlignment{MC_ALIGNMENT};

Formula formula_of(const McNode& node) {
  const std::string_view op = node.op;
  if (!is_all_float32(node)) return nullptr;
  if (op == "copy") return [](float a, float) { return a; };
  if (op == "add") return [](float a, float b) { return a + b; };
  if (op == "mul") return [](float a, float b) { return a * b; };
  return nullptr;
}

McStatus copy(int32_t /*device*/, McStream, void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return MC_OK;
}

constexpr McDeviceApi kApi = {
    .struct_size = sizeof(McDeviceApi),
    .abi_version = MC_ABI_VERSION,
    .name = "Example",
    .last_error = last_error,
    .device_count =
        [](int32_t* count) {
          *count = 1;
          return MC_OK;
        },
    .allocate =
        [](int32_t, McStream, size_t bytes, void** buffer) {
          *buffer = operator new(bytes, kAlignment, std::nothrow);
          return *buffer == nullptr ? MC_OUT_OF_MEMORY : MC_OK;
        },
    .deallocate = [](int32_t, void* buffer, size_t) { operator delete(buffer, kAlignment); },
    .copy_from_host = copy,
    .copy_to_host = copy,
    .supports = [](int32_t, const McNode* node) -> int32_t { return formula_of(*node) != nullptr; },
    .prepare = [](int32_t, const McNode* node,
                  McKernelInfo* info) { return prepare(*node, formula_of(*node), *info); },
    .launch = launch,
    .release = release,
};

}  // namespace
}  // namespace example

const McDeviceApi* mindcore_device_api() { return &example::kApi; }
