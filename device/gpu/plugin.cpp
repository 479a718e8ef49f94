// The entry point of the back end for NVIDIA GPUs.
#include "device/gpu/cutensor.h"
#include "device/gpu/library.h"
#include "device/simt/entries.h"
#include "device/simt/nccl.h"

namespace mindcore::gpu {
namespace {

constexpr int32_t kDlpackCuda = 2;

const char* report() {
  thread_local std::string lines;
  guarded([] {
    const LibrarySurvey survey;
    lines = survey.found + survey.missing + survey_cutensor() + survey_nccl();
  });
  return lines.c_str();
}

}  // namespace
}  // namespace mindcore::gpu

const mindcore::simt::NcclLibrary mindcore::simt::kNcclLibrary = {
    .name = "NCCL",
    .way_round = "communication.init(\"mccl\") sends tensors through the host instead",
    .path = []() -> const std::string& { return gpu::Library::nccl().path(); },
    .find = [](const char* symbol) { return gpu::Library::nccl().find<void>(symbol); }};

const McDeviceApi* mindcore_device_api() {
  static const McDeviceApi kApi = [] {
    McDeviceApi api = mindcore::simt::common_entries();
    api.name = "GPU";
    api.report = mindcore::gpu::report;
    api.dlpack_device_type = mindcore::gpu::kDlpackCuda;
    api.load_collectives = mindcore::simt::load_nccl;
    return api;
  }();
  return &kApi;
}
