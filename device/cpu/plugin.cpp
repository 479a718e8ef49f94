// The CPU's entry point: which kernel serves which op.
#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <filesystem>

#include "device/common/custom.h"
#include "device/cpu/allocator.h"
#include "device/cpu/attention.h"
#include "device/cpu/kernel.h"
#include "device/cpu/linear_algebra.h"
#include "device/cpu/loops.h"
#include "device/cpu/native/native_code.h"
#include "device/cpu/products.h"
#include "device/cpu/properties.h"
#include "device/cpu/threads.h"

struct McKernelObject : mindcore::cpu::Kernel {};

namespace mindcore::cpu {
namespace {

using Maker = Kernel (*)(const Node& node);

Maker find_maker(const Node& node) {
  static const std::map<std::string, Maker> kMakers = {
      {"fused", make_region},
      {"update_slice", make_update_slice},
      {"concat", make_concat},
      {"gather", make_gather},
      {"scatter", make_scatter},
      {"cumsum", make_cumsum},
      {"argsort", make_argsort},
      {"iota", make_iota},
      {"random_bits", make_random_bits},
      {"custom", make_custom},
      {"matmul", make_product},
      {"contract", make_product},
      {"conv", make_product},
      {"conv_grad_input", make_product},
      {"conv_grad_weight", make_product},
      {"max_pool", make_pool},
      {"max_pool_grad", make_pool},
      {"sum_pool", make_pool},
      {"sum_pool_grad", make_pool},
  };
  if (opcode_of(node.op)) return [](const Node& single) { return make_region(as_region(single)); };
  if (is_linear_algebra(node)) return make_linear_algebra;
  if (suits_attention(node)) return make_attention;
  const auto found = kMakers.find(node.op);
  if (found == kMakers.end()) return nullptr;
  if (found->second == make_product && node.inputs.size() == 3 && !takes_bias(node)) return nullptr;
  return found->second;
}

Candidates find_candidates(const Node& node) {
  if (find_maker(node) == make_product) return product_candidates(node);
  return {};
}

int32_t supports(int32_t /*device*/, const McNode* node) {
  bool supported = false;
  guarded([&] { supported = find_maker(Node(*node)) != nullptr; });
  return supported ? 1 : 0;
}

int32_t choose_layouts(int32_t /*device*/, const McNode* description, int64_t* blocks) {
  bool has_wishes = false;
  guarded([&] {
    const Node node(*description);
    if (node.outputs[0].dtype != MC_FLOAT32) return;
    if (find_maker(node) == make_pool) {
      const size_t count = node.inputs.size() + node.outputs.size();
      std::fill_n(blocks, count, *std::max_element(blocks, blocks + node.inputs.size()));
      has_wishes = true;
    } else if (node.op.starts_with("conv")) {
      has_wishes = choose_conv_layouts(node, blocks);
    }
  });
  return has_wishes ? 1 : 0;
}

void hand_over(Kernel kernel, McKernelInfo& info) {
  info.workspace_bytes = kernel.workspace_bytes;
  info.kernel = new McKernelObject{std::move(kernel)};
}

McStatus prepare(int32_t /*device*/, const McNode* description, McKernelInfo* info) {
  return guarded([&] {
    size_pool_for_this_thread();
    const Node node(*description);
    const Maker make = find_maker(node);
    if (make == nullptr) fail(MC_UNSUPPORTED, "the CPU has no kernel for ", node.op);
    hand_over(make(node), *info);
  });
}

McStatus launch(McKernel kernel, McStream /*stream*/, void* const* operands, void* workspace) {
  return guarded([&] {
    size_pool_for_this_thread();
    kernel->run(operands, static_cast<std::byte*>(workspace));
  });
}

McStatus copy(int32_t /*device*/, McStream /*stream*/, void* to, const void* from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return MC_OK;
}

const char* report() {
  thread_local std::string text;
  const McStatus status = guarded([] {
    text = std::string("instruction set: ") + loops().instruction_set +
           "\nfused kernels: " + (has_native_code() ? "native code" : "interpreted") +
           "\nthreads: " + std::to_string(thread_count()) +
           "\nlibraries for autotuning: " + (kWithOneDnn ? "oneDNN, Eigen" : "Eigen");
  });
  return status == MC_OK ? text.c_str() : last_error();
}

McStatus identify(int32_t /*device*/, const char** identity) {
  return guarded([&] {
    McDeviceProperties properties{};
    get_properties(properties);
    thread_local std::string line;
    line = text(properties.name, ", ", loops().instruction_set, ", ", thread_count(), " threads, ",
                eigen_version());
    if constexpr (kWithOneDnn) line += ", " + onednn_version();
    *identity = line.c_str();
  });
}

void set_option(const std::string& name, const char* value) {
  if (name == "conv_avoid_winograd") return allow_winograd(std::string_view(value) == "0");
  if (name != "most_threads") fail(MC_UNSUPPORTED, "the CPU has no option '", name, "'");
  const int most = std::atoi(value);
  if (most < 1) fail(MC_VALUE_ERROR, name, " must be at least 1, but is '", value, "'");
  limit_threads(most);
}

// The layer is a library of its own beside this one, so that only its users need MPI.
const McCollectiveApi* load_collectives() {
  Dl_info own{};
  dladdr(reinterpret_cast<void*>(&load_collectives), &own);
  const auto path = std::filesystem::path(own.dli_fname).replace_filename("mindcore_mpi.so");
  if (!std::filesystem::exists(path)) fail(MC_RUNTIME_ERROR, "this mindcore was built without MPI");
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_GLOBAL);  // for MPI's own plugins
  void* entry = library == nullptr ? nullptr : dlsym(library, "mindcore_mpi_layer");
  if (entry == nullptr) fail(MC_RUNTIME_ERROR, "cannot load MPI: ", dlerror());
  return reinterpret_cast<const McCollectiveApi* (*)()>(entry)();
}

constexpr McTuningApi kTuningApi = {
    .struct_size = sizeof(McTuningApi),
    .identify = identify,
    .settings = [](int32_t, const McNode* node) -> const char* {
      const char* settings = nullptr;
      guarded([&] {
        if (const Node copy(*node); is_tunable(copy)) settings = product_settings(copy);
      });
      return settings;
    },
    .list_candidates =
        [](int32_t, const McNode* node, const char** names) {
          return guarded([&] { *names = list_names(find_candidates(Node(*node))); });
        },
    .prepare_candidate =
        [](int32_t, const McNode* description, const char* name, McKernelInfo* info) {
          return guarded([&] {
            size_pool_for_this_thread();
            // What starts on first use would count against the candidate that is timed first.
            run_on_pool(true, [](Share) {});
            if constexpr (kWithOneDnn) warm_up_onednn();
            const Node node(*description);
            hand_over(make_candidate(find_candidates(node), name, node), *info);
          });
        },
};

constexpr McDeviceApi kApi = {
    .struct_size = sizeof(McDeviceApi),
    .abi_version = MC_ABI_VERSION,
    .capabilities = MC_HOST_MEMORY | MC_FUSION,
    .name = "CPU",
    .last_error = last_error,
    .device_count =
        [](int32_t* count) {
          *count = 1;
          // A bad MINDCORE_CPU_ISA or MINDCORE_CPU_NATIVE shows here, when the device is opened.
          return guarded([] {
            loops();
            has_native_code();
          });
        },
    .allocate = [](int32_t, McStream, size_t bytes,
                   void** buffer) { return guarded([&] { *buffer = allocate(bytes); }); },
    .deallocate = [](int32_t, void* buffer, size_t bytes) { deallocate(buffer, bytes); },
    .copy_from_host = copy,
    .copy_to_host = copy,
    .supports = supports,
    .choose_layouts = choose_layouts,
    .prepare = prepare,
    .launch = launch,
    .release = [](McKernel kernel) { delete kernel; },
    .report = report,
    .set_option = [](const char* name,
                     const char* value) { return guarded([&] { set_option(name, value); }); },
    .get_properties =
        [](int32_t, McDeviceProperties* properties) {
          return guarded([&] { get_properties(*properties); });
        },
    .get_memory_statistics =
        [](int32_t, McMemoryStatistics* statistics) {
          return guarded([&] { get_memory_statistics(*statistics); });
        },
    .reset_peaks = [](int32_t, uint32_t peaks) { return guarded([&] { reset_peaks(peaks); }); },
    .empty_cache = [](int32_t) { return guarded(empty_cache); },
    .dlpack_device_type = 1,
    .tuning = &kTuningApi,
    .load_collectives =
        [](const McCollectiveApi** layer) { return guarded([&] { *layer = load_collectives(); }); },
};

}  // namespace
}  // namespace mindcore::cpu

const McDeviceApi* mindcore_device_api() { return &mindcore::cpu::kApi; }
