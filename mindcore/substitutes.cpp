#include "mindcore/substitutes.h"

#include <algorithm>
#include <deque>
#include <mutex>
#include <set>

#include "mindcore/abi_node.h"
#include "mindcore/error.h"
#include "mindcore/tuning.h"

namespace mindcore::substitutes {
namespace {

using Run = std::function<void(void* const* operands, void* workspace)>;

struct State {
  std::mutex mutex;
  std::multimap<const Plugin*, const Plugin*> adders;  // by owner
  std::map<std::string, int64_t> fallback_counts;
  std::set<McKernel> kernels;
};

// Never destroyed, since kernels are released at exit.
State& state() {
  static auto& state = *new State;
  return state;
}

std::atomic<const Device*> fallback_host = nullptr;
std::atomic<bool> has_kernels = false;  // spares most processes the lock at each launch

bool supports(const Plugin& plugin, const KernelRequest& request) {
  return with_abi_node(request, [&](const McNode& node) {
    return plugin.api().supports(request.device.index(), &node) != 0;
  });
}

bool is_strided(const KernelRequest& request) {
  const auto is_plain = [](const Operand& operand) { return operand.channel_block == 1; };
  return std::ranges::all_of(request.inputs, is_plain) &&
         std::ranges::all_of(request.outputs, is_plain);
}

const Plugin* adder_for(const KernelRequest& request) {
  std::vector<const Plugin*> adders;
  {
    const std::lock_guard lock(state().mutex);
    const auto [first, end] = state().adders.equal_range(&request.device.plugin());
    for (auto entry = first; entry != end; ++entry) adders.push_back(entry->second);
  }
  for (const Plugin* adder : adders) {
    if (request.region != nullptr && (adder->api().capabilities & MC_FUSION) == 0) continue;
    if (is_strided(request) && supports(*adder, request)) return adder;
  }
  return nullptr;
}

KernelRequest moved_to(const Device& host, const KernelRequest& request) {
  return {host, request.op, request.attrs, request.inputs, request.outputs, request.region};
}

// A plugin may also decline as late as in `prepare`, where it can say why.
bool is_declined(const KernelRequest& request) {
  const Device& device = request.device;
  if (!supports(device.plugin(), request)) return true;
  McKernelInfo info{.struct_size = sizeof(McKernelInfo)};
  const McStatus status = with_abi_node(request, [&](const McNode& node) {
    return device.api().prepare(device.index(), &node, &info);
  });
  if (status == MC_OK) device.api().release(info.kernel);
  return status == MC_UNSUPPORTED;
}

const Device* host_for(const KernelRequest& request) {
  const Device* host = fallback_host;
  const bool steps_in = host != nullptr && host != &request.device && is_strided(request) &&
                        moved_to(*host, request).is_supported() && is_declined(request);
  return steps_in ? host : nullptr;
}

McKernelInfo hand_over(Run run, size_t workspace_bytes) {
  auto* const kernel = reinterpret_cast<McKernel>(new Run(std::move(run)));
  const std::lock_guard lock(state().mutex);
  state().kernels.insert(kernel);
  has_kernels = true;
  return {sizeof(McKernelInfo), kernel, workspace_bytes};
}

void release(McKernel kernel) {
  const std::unique_ptr<Run> run(reinterpret_cast<Run*>(kernel));
  const std::lock_guard lock(state().mutex);
  state().kernels.erase(kernel);
  has_kernels = !state().kernels.empty();
}

// Only the device's own plugin knows what lies behind an McStream.
McStream vendor_stream_of(const Device& device) {
  if (!device.is_asynchronous()) return nullptr;
  intptr_t handle = 0;
  device.check(device.api().streams->vendor_stream(device.index(), device.stream(), &handle));
  return reinterpret_cast<McStream>(handle);  // NOLINT(performance-no-int-to-ptr)
}

McKernelInfo prepare_added(const Plugin& adder, const KernelRequest& request) {
  const Device& device = request.device;
  McKernelInfo info{.struct_size = sizeof(McKernelInfo)};
  adder.check(with_abi_node(request, [&](const McNode& node) {
    return adder.api().prepare(device.index(), &node, &info);
  }));
  const std::shared_ptr<McKernelObject> kernel(info.kernel, adder.api().release);
  require(info.workspace_bytes <= request.workspace_limit(), "the workspace limit is ",
          request.workspace_limit(), " bytes, but the kernel that was added to ", device.name(),
          " needs ", info.workspace_bytes);
  return hand_over(
      [&adder, &device, kernel](void* const* operands, void* workspace) {
        McStream stream = vendor_stream_of(device);
        adder.check(adder.api().launch(kernel.get(), stream, operands, workspace));
      },
      info.workspace_bytes);
}

// The memory from an operand's lowest element to its highest.
struct Span {
  explicit Span(const Operand& operand) {
    const int64_t item = item_size(operand.type.dtype);
    int64_t own_bytes = item;
    bytes = item;
    for (int64_t axis = 0; axis < std::ssize(operand.strides); ++axis) {
      const int64_t reach = (operand.type.shape[axis] - 1) * operand.strides[axis] * item;
      before_first -= std::min<int64_t>(reach, 0);
      bytes += std::abs(reach);
      if (reach != 0) own_bytes *= operand.type.shape[axis];
    }
    if (operand.type.bytes() == 0) before_first = bytes = 0;
    has_gaps = own_bytes < bytes;
  }

  int64_t before_first = 0;
  int64_t bytes = 0;
  bool has_gaps = false;
};

// Copies the inputs to the host, runs its kernel, and copies the outputs back.
class Fallback {
 public:
  Fallback(const Device& host, const KernelRequest& request)
      : device_(request.device),
        host_(host),
        op_(request.op.name),
        kernel_(std::make_shared<Kernel>(moved_to(host, request))),
        first_output_(request.inputs.size()) {
    for (const Operand& input : request.inputs) spans_.emplace_back(input);
    for (const Operand& output : request.outputs) spans_.emplace_back(output);
  }

  void operator()(void* const* operands, void* /*workspace*/) const {
    const auto start_of = [&](size_t i) {
      return static_cast<std::byte*>(operands[i]) - spans_[i].before_first;
    };
    const auto copy = [&](auto entry, void* to, const void* from, size_t bytes) {
      if (bytes > 0) device_.check(entry(device_.index(), device_.stream(), to, from, bytes));
    };
    std::deque<Storage> copies;
    std::vector<void*> host_operands;
    for (size_t i = 0; i < spans_.size(); ++i) {
      std::byte* const start = copies.emplace_back(host_, spans_[i].bytes).data();
      host_operands.push_back(start + spans_[i].before_first);
      if (i < first_output_ || spans_[i].has_gaps)
        copy(device_.api().copy_to_host, start, start_of(i), spans_[i].bytes);
    }
    const Storage workspace(host_, kernel_->workspace_bytes());
    kernel_->launch(host_operands.data(), workspace.data());
    for (size_t i = first_output_; i < spans_.size(); ++i)
      copy(device_.api().copy_from_host, start_of(i), copies[i].data(), spans_[i].bytes);
    count_fallback(op_);
  }

 private:
  const Device& device_;
  const Device& host_;
  std::string op_;
  std::shared_ptr<const Kernel> kernel_;
  size_t first_output_;
  std::vector<Span> spans_;
};

}  // namespace

void add_kernels(const Plugin& owner, const Plugin& adder) {
  {
    const std::lock_guard lock(state().mutex);
    state().adders.emplace(&owner, &adder);
  }
  tuning::choose_again();
}

void set_fallback(const Device* host) {
  if (fallback_host.exchange(host) != host) tuning::choose_again();
}

bool has_fallback() { return fallback_host != nullptr; }

void count_fallback(const std::string& op) {
  const std::lock_guard lock(state().mutex);
  ++state().fallback_counts[op];
}

std::map<std::string, int64_t> fallback_counts() {
  const std::lock_guard lock(state().mutex);
  return state().fallback_counts;
}

void reset_fallback_counts() {
  const std::lock_guard lock(state().mutex);
  state().fallback_counts.clear();
}

bool has_added_kernel(const KernelRequest& request) { return adder_for(request) != nullptr; }

bool serve(const KernelRequest& request) {
  return has_added_kernel(request) || host_for(request) != nullptr;
}

McKernelInfo prepare(const KernelRequest& request) {
  if (const Plugin* adder = adder_for(request)) return prepare_added(*adder, request);
  if (const Device* host = host_for(request)) return hand_over(Fallback(*host, request), 0);
  raise_lack_of_kernel(request);  // Another thread has just turned the fallback off.
}

const Device& launcher() {
  // It is no boundary, so errors pass through it as exceptions.
  static constexpr McDeviceApi kApi = {
      .struct_size = sizeof(McDeviceApi),
      .abi_version = MC_ABI_VERSION,
      .name = "substitutes",
      .device_count =
          [](int32_t* count) {
            *count = 1;
            return MC_OK;
          },
      .launch =
          [](McKernel kernel, McStream, void* const* operands, void* workspace) {
            (*reinterpret_cast<Run*>(kernel))(operands, workspace);
            return MC_OK;
          },
      .release = release,
  };
  static const Device& device = Device::open(Plugin::open(kApi), 0);
  return device;
}

bool contain(McKernel kernel) {
  if (!has_kernels) return false;
  const std::lock_guard lock(state().mutex);
  return state().kernels.contains(kernel);
}

void raise_lack_of_kernel(const KernelRequest& request) {
  std::string types;
  for (const Operand& input : request.inputs) types += str(types.empty() ? "" : ", ", input.type);
  fail(MC_UNSUPPORTED, "the device ", request.device.name(), " has no kernel for the inputs [",
       types, "]",
       fallback_host == nullptr ? "; call .cpu() on them, or set_context(cpu_fallback=True)" : "");
}

}  // namespace mindcore::substitutes
