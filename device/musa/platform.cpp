// Fills the runtime's table from MUSA's driver, whose functions have the shapes of CUDA's. The
// names and numbers are those of Moore Threads' dynlink_musa.h for MUSA 5.3.
#include "device/musa/platform.h"

#include "device/musa/blas.h"
#include "device/musa/compiler.h"
#include "device/musa/float64.h"

namespace mindcore::musa {
namespace {

constexpr int kAttributeManagedMemory = 83;

template <typename Function>
void bind(Function*& entry, const char* symbol) {
  entry = Library::driver().find<Function>(symbol);
}

// Graphs are left out, because parts of them are known to fail in SDK 3.1.
Driver load_driver() {
  Driver driver{};
  bind(driver.describe_error, "muGetErrorString");
  bind(driver.count_devices, "muDeviceGetCount");
  bind(driver.get_device, "muDeviceGet");
  bind(driver.get_device_name, "muDeviceGetName");
  bind(driver.get_attribute, "muDeviceGetAttribute");
  bind(driver.retain_primary_context, "muDevicePrimaryCtxRetain");
  bind(driver.push_context, "muCtxPushCurrent_v2");
  bind(driver.pop_context, "muCtxPopCurrent_v2");
  bind(driver.synchronize_context, "muCtxSynchronize");
  bind(driver.get_memory_sizes, "muMemGetInfo_v2");
  bind(driver.allocate, "muMemAlloc_v2");
  driver.allocate_managed =
      Library::driver().find_or_null<int(Address*, size_t, unsigned)>("muMemAllocManaged");
  bind(driver.deallocate, "muMemFree_v2");
  bind(driver.allocate_pinned, "muMemHostAlloc");
  bind(driver.map_pinned, "muMemHostGetDevicePointer_v2");
  bind(driver.copy_from_host, "muMemcpyHtoDAsync_v2");
  bind(driver.copy_to_host, "muMemcpyDtoHAsync_v2");
  bind(driver.copy_on_device, "muMemcpyDtoDAsync_v2");
  bind(driver.set_bytes, "muMemsetD8Async");
  bind(driver.create_stream, "muStreamCreate");
  bind(driver.destroy_stream, "muStreamDestroy_v2");
  bind(driver.synchronize_stream, "muStreamSynchronize");
  bind(driver.query_stream, "muStreamQuery");
  bind(driver.wait_for_event, "muStreamWaitEvent");
  bind(driver.create_event, "muEventCreate");
  bind(driver.destroy_event, "muEventDestroy_v2");
  bind(driver.record_event, "muEventRecord");
  bind(driver.synchronize_event, "muEventSynchronize");
  bind(driver.query_event, "muEventQuery");
  bind(driver.elapsed_milliseconds, "muEventElapsedTime");
  bind(driver.load_module, "muModuleLoadData");
  bind(driver.get_function, "muModuleGetFunction");
  bind(driver.launch, "muLaunchKernel");
  return driver;
}

KernelMaker find_library_kernel(const Node& node) {
  if (node.inputs.size() != 2 || !is_float(node.outputs[0].dtype)) return {};
  if (node.op == "matmul") return make_matmul;
  const bool is_convolution =
      node.op == "conv" || node.op == "conv_grad_input" || node.op == "conv_grad_weight";
  return is_convolution ? make_convolution : KernelMaker();
}

Candidates find_library_candidates(const Node& node) {
  const KernelMaker make = find_library_kernel(node);
  return make ? Candidates{{"mublas", make}} : Candidates();
}

Platform load_platform() {
  if (SdkSurvey survey; !survey.missing.empty()) {
    survey.missing.pop_back();
    fail(MC_RUNTIME_ERROR, "MUSA cannot be used: ", survey.missing);
  }
  const Driver driver = load_driver();
  if (const int result = Library::driver().find<int(unsigned)>("muInit")(0); result != 0) {
    const char* cause = nullptr;
    driver.describe_error(result, &cause);
    fail(MC_RUNTIME_ERROR, "MUSA's driver ", Library::driver().path(),
         " cannot start: ", cause == nullptr ? "unknown error" : cause, " (error ", result, ')');
  }
  return {
      .driver = driver,
      .constants = {.error_out_of_memory = 2,
                    .error_not_ready = 600,
                    .attribute_major = 75,
                    .attribute_minor = 76,
                    .attribute_processors = 16,
                    .attribute_warp_size = 10,
                    .stream_non_blocking = 1,
                    .event_untimed = 2,
                    .pinned_mapped = 2,
                    .managed_global = 1,
                    .shuffle_width = 32},
      .compiler_identity = compiler_identity,
      .compile = compile,
      .find_library_kernel = find_library_kernel,
      .choose_library_layouts = [](const Node&, int64_t*) { return false; },
      .find_library_candidates = find_library_candidates,
      .library_versions =
          [] {
            return text("MUSA ", driver_version(), ", ", fingerprint(Library::mublas().path()));
          },
      .find_substitute = find_float64_substitute,
  };
}

}  // namespace

SdkSurvey::SdkSurvey() {
  const auto look_for = [&](const auto& path) {
    if (guarded([&] { found += text("found ", path(), '\n'); }) != MC_OK)
      missing += text(last_error(), '\n');
  };
  look_for([] { return Library::driver().path(); });
  look_for([] { return Library::mublas().path(); });
  look_for(compiler_path);
}

void require_unified_memory() {
  if (driver().allocate_managed == nullptr)
    fail(MC_UNSUPPORTED, Library::driver().path(), " has no unified memory (muMemAllocManaged)");
  for (int32_t index = 0; index < Gpu::count(); ++index) {
    int device = 0;
    int has_it = 0;
    check(driver().get_device(&device, index), "find the GPU");
    check(driver().get_attribute(&has_it, kAttributeManagedMemory, device),
          "read the GPU's properties");
    if (has_it == 0) fail(MC_UNSUPPORTED, Properties::of(index).name, " has no unified memory");
  }
}

}  // namespace mindcore::musa

const mindcore::simt::Platform& mindcore::simt::platform() {
  static const Platform kPlatform = musa::load_platform();
  return kPlatform;
}
