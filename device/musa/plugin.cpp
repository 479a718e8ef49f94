// The entry point of the back end for Moore Threads' GPUs.
#include "device/musa/float64.h"
#include "device/musa/platform.h"
#include "device/simt/entries.h"
#include "device/simt/nccl.h"
#include "device/simt/options.h"

namespace mindcore::musa {
namespace {

const char* report() {
  thread_local std::string lines;
  guarded([] {
    const SdkSurvey survey;
    lines = survey.found + survey.missing + survey_nccl();
  });
  return lines.c_str();
}

void set_musa_option(const std::string& name, const std::string& value) {
  if (name == "float64_as_float32") return allow_float64_as_float32(is_on(name, value));
  if (name == "unified_memory" && is_on(name, value)) require_unified_memory();
  set_option(name, value);
}

bool uses_mccl() {
  if (is_switched_off("USE_MCCL")) return false;
  for (int32_t index = 0; index < Gpu::count(); ++index) {
    if (is_before_s4000(Properties::of(index).architecture)) return false;
  }
  return true;
}

McStatus load_collectives(const McCollectiveApi** layer) {
  bool has_layer = false;
  const McStatus status = guarded([&] {
    static const bool kUsesMccl = uses_mccl();
    has_layer = kUsesMccl;
  });
  *layer = nullptr;
  return has_layer ? load_nccl(layer) : status;
}

// MCCL's functions are NCCL's with another first letter. Not every release keeps a last warning.
void* find_in_mccl(const char* symbol) {
  if (symbol == std::string_view("ncclGetLastError")) return nullptr;
  return Library::mccl().find<void>(text('m', symbol + 1).c_str());
}

}  // namespace
}  // namespace mindcore::musa

const mindcore::simt::NcclLibrary mindcore::simt::kNcclLibrary = {
    .name = "MCCL",
    .way_round = "USE_MCCL=0 sends tensors through the host instead",
    .path = []() -> const std::string& { return musa::Library::mccl().path(); },
    .find = musa::find_in_mccl};

const McDeviceApi* mindcore_device_api() {
  static const McDeviceApi kApi = [] {
    McDeviceApi api = mindcore::simt::common_entries();
    api.name = "MUSA";
    api.report = mindcore::musa::report;
    api.set_option = [](const char* name, const char* value) {
      return mindcore::plugin::guarded([&] { mindcore::musa::set_musa_option(name, value); });
    };
    api.replay = nullptr;
    api.load_collectives = mindcore::musa::load_collectives;
    return api;
  }();
  return &kApi;
}
