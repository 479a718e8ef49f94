#include "device/ascend/npu.h"

namespace mindcore::ascend {
namespace {

constexpr uint32_t kMostNpus = 256;

Options the_options;

Handle open_context(int32_t index) {
  check(acl().set_device(index), text("open NPU ", index));
  Handle context = nullptr;
  check(acl().get_context(&context), "find the NPU's context");
  return context;
}

std::string current_chip() {
  const char* name = acl().chip_name();
  return name == nullptr ? "" : name;
}

// "Ascend910B" is of the first generation, and "Ascend910B3" is not.
Generation generation_of(const std::string& chip) {
  constexpr std::string_view kSecond = "Ascend910B";
  if (chip.starts_with("Ascend950")) return Generation::k950;
  if (chip.starts_with("Ascend910_93")) return Generation::kA2;
  if (chip.starts_with(kSecond) && chip.size() > kSecond.size()) return Generation::kA2;
  if (chip.starts_with("Ascend910") && chip.find('_') == std::string::npos)
    return Generation::kFirst;
  // The same operator means different things on different chips, so there is no safe guess.
  fail(MC_RUNTIME_ERROR, "the chip '", chip,
       "' is not supported; mindcore knows the Ascend 910, 910B, 910_93 and 950");
}

}  // namespace

const Options& options() { return the_options; }

void set_option(const std::string& name, const std::string& value) {
  std::atomic<bool>* option = nullptr;
  if (name == "matmul_allow_hf32") option = &the_options.matmul_allow_hf32;
  if (name == "conv_allow_hf32") option = &the_options.conv_allow_hf32;
  if (name == "allow_fp32_to_fp16") option = &the_options.allow_fp32_to_fp16;
  if (name == "deterministic") option = &the_options.deterministic;
  if (option == nullptr) fail(MC_UNSUPPORTED, "Ascend has no option '", name, "'");
  if (value != "0" && value != "1") fail(MC_VALUE_ERROR, name, " is 0 or 1, not '", value, "'");
  *option = value == "1";
}

int32_t Npu::count() {
  uint32_t count = 0;
  check(acl().count_devices(&count), "count the NPUs");
  return static_cast<int32_t>(std::min(count, kMostNpus));
}

Npu& Npu::select(int32_t index) {
  static std::array<std::atomic<Npu*>, kMostNpus> npus{};
  static std::mutex opening;
  const Runtime& runtime = acl();
  std::atomic<Npu*>& slot = npus.at(index);
  if (slot == nullptr) {
    const std::lock_guard lock(opening);
    if (slot == nullptr) slot = new Npu(index);
  }
  Npu& npu = *slot;
  check(runtime.set_context(npu.context_), "select the NPU");
  if (const bool wanted = options().deterministic; wanted != npu.is_deterministic_) {
    check(runtime.set_parameter(kDeterministicParameter, wanted ? 1 : 0), "change determinism");
    npu.is_deterministic_ = wanted;
  }
  return npu;
}

Npu::Npu(int32_t index)
    : context_(open_context(index)), chip_(current_chip()), generation_(generation_of(chip_)) {}

}  // namespace mindcore::ascend
