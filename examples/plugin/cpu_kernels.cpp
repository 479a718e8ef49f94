// Adds a float32 kernel for the composite relu6 to the CPU. The table needs no runtime entries.
#include <atomic>
#include <cstdio>
#include <string_view>

#include "map_kernel.h"

namespace example {
namespace {

std::atomic<size_t> launches = 0;

float relu6(float a, float /*unused*/) { return std::clamp(a, 0.0F, 6.0F); }

const char* report() {
  thread_local std::array<char, 64> text;
  std::snprintf(text.data(), text.size(), "launches of relu6: %zu", launches.load());
  return text.data();
}

constexpr McDeviceApi kApi = {
    .struct_size = sizeof(McDeviceApi),
    .abi_version = MC_ABI_VERSION,
    .name = "CPU",
    .last_error = last_error,
    .supports = [](int32_t, const McNode* node) -> int32_t {
      return std::string_view(node->op) == "relu6" && is_all_float32(*node);
    },
    .prepare = [](int32_t, const McNode* node,
                  McKernelInfo* info) { return prepare(*node, relu6, *info); },
    .launch =
        [](McKernel kernel, McStream stream, void* const* operands, void* workspace) {
          ++launches;
          return launch(kernel, stream, operands, workspace);
        },
    .release = release,
    .report = report,
};

}  // namespace
}  // namespace example

const McDeviceApi* mindcore_device_api() { return &example::kApi; }
