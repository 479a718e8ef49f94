#include "mindcore/kernel.h"

#include <algorithm>
#include <cstdint>
#include <sstream>

#include "mindcore/abi_node.h"
#include "mindcore/error.h"
#include "mindcore/substitutes.h"

namespace mindcore {
namespace {

McKernelInfo prepare_usual(const KernelRequest& request) {
  const Device& device = request.device;
  if (!request.is_supported()) substitutes::raise_lack_of_kernel(request);
  McKernelInfo info{.struct_size = sizeof(McKernelInfo)};
  device.check(with_abi_node(request, [&](const McNode& node) {
    return device.api().prepare(device.index(), &node, &info);
  }));
  return info;
}

std::optional<McKernelInfo> prepare_candidate(const KernelRequest& request,
                                              const std::string& name) {
  const Device& device = request.device;
  McKernelInfo info{.struct_size = sizeof(McKernelInfo)};
  const McStatus status = with_abi_node(request, [&](const McNode& node) {
    return device.api().tuning->prepare_candidate(device.index(), &node, name.c_str(), &info);
  });
  if (status == MC_UNSUPPORTED) return std::nullopt;
  device.check(status);
  return info;
}

McKernelInfo prepare_within_limit(const KernelRequest& request) {
  const size_t limit = request.workspace_limit();
  size_t least = SIZE_MAX;
  const auto fits = [&](const McKernelInfo& info) {
    least = std::min(least, info.workspace_bytes);
    if (least > limit) request.device.api().release(info.kernel);
    return least <= limit;
  };
  if (const McKernelInfo usual = prepare_usual(request); fits(usual)) return usual;
  for (const std::string& name : request.candidate_names()) {
    if (const auto info = prepare_candidate(request, name); info && fits(*info)) return *info;
  }
  fail(MC_VALUE_ERROR, "the workspace limit is ", limit, " bytes, but ", request.device.name(),
       " needs at least ", least);
}

}  // namespace

bool KernelRequest::is_supported() const {
  if (substitutes::has_added_kernel(*this)) return true;
  return with_abi_node(
      *this, [&](const McNode& node) { return device.api().supports(device.index(), &node) != 0; });
}

std::vector<int64_t> KernelRequest::wanted_layouts() const {
  if (device.api().choose_layouts == nullptr) return {};
  KernelRequest strided = *this;
  for (auto* operands : {&strided.inputs, &strided.outputs}) {
    for (Operand& operand : *operands) operand.channel_block = 1;
  }
  if (substitutes::serve(strided)) return {};
  std::vector<int64_t> blocks;
  for (const Operand& operand : inputs) blocks.push_back(operand.channel_block);
  for (const Operand& operand : outputs) blocks.push_back(operand.channel_block);
  const bool has_wishes = with_abi_node(*this, [&](const McNode& node) {
    return device.api().choose_layouts(device.index(), &node, blocks.data()) != 0;
  });
  if (!has_wishes) blocks.clear();
  return blocks;
}

size_t KernelRequest::workspace_limit() const {
  for (const Attr& attr : attrs) {
    if (std::string_view(attr.name) == "workspace_limit" && attrs.integer(attr.name) >= 0)
      return attrs.integer(attr.name);
  }
  return SIZE_MAX;
}

std::optional<std::string> KernelRequest::settings() const {
  const McTuningApi* tuning = device.api().tuning;
  if (tuning == nullptr || region != nullptr || substitutes::serve(*this)) return std::nullopt;
  const char* text = with_abi_node(
      *this, [&](const McNode& node) { return tuning->settings(device.index(), &node); });
  return text == nullptr ? std::nullopt : std::optional<std::string>(text);
}

std::vector<std::string> KernelRequest::candidate_names() const {
  if (!settings()) return {};
  const char* text = nullptr;
  device.check(with_abi_node(*this, [&](const McNode& node) {
    return device.api().tuning->list_candidates(device.index(), &node, &text);
  }));
  std::istringstream lines(text);
  std::vector<std::string> names;
  for (std::string name; std::getline(lines, name);) names.push_back(name);
  return names;
}

std::vector<Candidate> KernelRequest::candidates() const {
  std::vector<Candidate> found;
  for (const std::string& name : candidate_names()) {
    if (const auto info = prepare_candidate(*this, name)) {
      device.api().release(info->kernel);
      found.push_back({name, info->workspace_bytes});
    }
  }
  return found;
}

Kernel::Kernel(const KernelRequest& request)
    : device_(substitutes::serve(request) ? substitutes::launcher() : request.device),
      info_(&device_ == &request.device ? prepare_within_limit(request)
                                        : substitutes::prepare(request)) {}

std::shared_ptr<const Kernel> Kernel::of_candidate(const KernelRequest& request,
                                                   const std::string& name) {
  const auto info = prepare_candidate(request, name);
  if (!info) return nullptr;
  const std::shared_ptr<const Kernel> kernel(new Kernel(request.device, *info));
  return info->workspace_bytes <= request.workspace_limit() ? kernel : nullptr;
}

Kernel::~Kernel() { device_.api().release(info_.kernel); }

}  // namespace mindcore
