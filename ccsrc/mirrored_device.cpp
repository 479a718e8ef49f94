#include "ccsrc/mirrored_device.h"

#include <array>
#include <map>
#include <mutex>
#include <utility>

#include "mindcore/error.h"

namespace mindcore::mirrored {
namespace {

constexpr size_t kMostBackEnds = 8;

struct Buffer {
  size_t bytes = 0;
  std::shared_ptr<const Twin> twin = {};
  TensorType twin_type = {};
  bool is_only_in_twin = false;
  bool was_sighted = false;
};

// No twin is used or destroyed under the lock, since that may wait for a lock of its owner's.
struct State {
  std::mutex mutex;
  std::map<const std::byte*, Buffer> buffers;
  McDeviceApi host{};
  size_t back_end_count = 0;
  std::array<Identity, kMostBackEnds> identities;
  std::array<McDeviceApi, kMostBackEnds> tables{};
};

State& state() {
  static auto* const only = new State;  // It outlives static tensors.
  return *only;
}

// The lock must be held.
std::pair<const std::byte*, Buffer*> buffer_around(const void* address) {
  const auto* place = static_cast<const std::byte*>(address);
  auto found = state().buffers.upper_bound(place);
  if (found == state().buffers.begin()) return {};
  auto& [start, buffer] = *--found;
  if (place >= start + buffer.bytes) return {};
  return {start, &buffer};
}

void before_reading(const void* address) {
  std::shared_ptr<const Twin> twin;
  std::unique_lock lock(state().mutex);
  const auto [start, buffer] = buffer_around(address);
  if (buffer == nullptr || !buffer->is_only_in_twin) return;
  twin = buffer->twin;
  lock.unlock();
  twin->copy_to_host(const_cast<std::byte*>(start), buffer->bytes);
  lock.lock();
  buffer->is_only_in_twin = false;
}

void before_writing(const void* address) {
  before_reading(address);  // The write may cover only a part.
  Buffer dropped;
  const std::lock_guard lock(state().mutex);
  if (Buffer* buffer = buffer_around(address).second)
    dropped = std::exchange(*buffer, {buffer->bytes});
}

McStatus allocate(int32_t /*device*/, McStream stream, size_t bytes, void** buffer) {
  const McStatus status = state().host.allocate(0, stream, bytes, buffer);
  const std::lock_guard lock(state().mutex);
  if (status == MC_OK) state().buffers[static_cast<std::byte*>(*buffer)] = {bytes};
  return status;
}

void deallocate(int32_t /*device*/, void* buffer, size_t bytes) {
  std::unique_lock lock(state().mutex);
  const auto dropped = state().buffers.extract(static_cast<std::byte*>(buffer));
  lock.unlock();
  state().host.deallocate(0, buffer, bytes);
}

McStatus copy_from_host(int32_t /*device*/, McStream stream, void* to, const void* from,
                        size_t bytes) {
  before_writing(to);
  return state().host.copy_from_host(0, stream, to, from, bytes);
}

McStatus copy_to_host(int32_t /*device*/, McStream stream, void* to, const void* from,
                      size_t bytes) {
  before_reading(from);
  return state().host.copy_to_host(0, stream, to, from, bytes);
}

struct HostKernel {
  McKernel kernel;
  int32_t input_count;
  int32_t output_count;
};

McStatus prepare(int32_t /*device*/, const McNode* node, McKernelInfo* info) {
  const McStatus status = state().host.prepare(0, node, info);
  if (status == MC_OK) {
    info->kernel = reinterpret_cast<McKernel>(
        new HostKernel{info->kernel, node->input_count, node->output_count});
  }
  return status;
}

McStatus launch(McKernel kernel, McStream stream, void* const* operands, void* workspace) {
  auto [inner, input_count, output_count] = *reinterpret_cast<HostKernel*>(kernel);
  // A twin's code may run ops, which reuse the caller's list.
  const std::vector<void*> addresses(operands, operands + input_count + output_count);
  for (int32_t i = 0; i < std::ssize(addresses); ++i)
    i < input_count ? before_reading(addresses[i]) : before_writing(addresses[i]);
  return state().host.launch(inner, stream, addresses.data(), workspace);
}

void release(McKernel kernel) {
  const std::unique_ptr<HostKernel> owned(reinterpret_cast<HostKernel*>(kernel));
  state().host.release(owned->kernel);
}

// The entry `report` gets no argument that tells back ends apart, so each has a copy of its own.
template <size_t slot>
void add_identity(McDeviceApi& table, size_t wanted) {
  if constexpr (slot + 1 < kMostBackEnds) {
    if (slot != wanted) return add_identity<slot + 1>(table, wanted);
  }
  table.name = state().identities[slot].name.c_str();
  table.report = [] {
    thread_local std::string text;
    text = state().identities[slot].report();
    return text.c_str();
  };
}

// The lock must be held.
Buffer* whole_buffer_of(const Tensor& tensor) {
  const auto found = state().buffers.find(tensor.data());
  const bool is_whole = found != state().buffers.end() && tensor.is_dense() &&
                        std::cmp_equal(found->second.bytes, tensor.type().bytes());
  return is_whole ? &found->second : nullptr;
}

}  // namespace

const Plugin& make_plugin(const Plugin& host, Identity identity) {
  const std::lock_guard lock(state().mutex);
  require(state().back_end_count < kMostBackEnds, "a process can have ", kMostBackEnds,
          " whole-graph back ends");
  const size_t slot = state().back_end_count++;
  if (slot == 0) state().host = host.api();
  state().identities[slot] = std::move(identity);
  McDeviceApi& table = state().tables[slot];
  table = {.struct_size = sizeof(table),
           .abi_version = MC_ABI_VERSION,
           .capabilities = host.api().capabilities & MC_FUSION,
           .last_error = host.api().last_error,
           .device_count = host.api().device_count,
           .allocate = allocate,
           .deallocate = deallocate,
           .copy_from_host = copy_from_host,
           .copy_to_host = copy_to_host,
           .supports = host.api().supports,
           .choose_layouts = host.api().choose_layouts,
           .prepare = prepare,
           .launch = launch,
           .release = release};
  add_identity<0>(table, slot);
  return Plugin::open(table);
}

Sighting look_up(const Tensor& tensor) {
  const std::lock_guard lock(state().mutex);
  Buffer* buffer = whole_buffer_of(tensor);
  if (buffer == nullptr) return {};
  if (!buffer->twin) return {nullptr, std::exchange(buffer->was_sighted, true)};
  return {buffer->twin_type == tensor.type() ? buffer->twin : nullptr};
}

void attach(const Tensor& tensor, std::shared_ptr<const Twin> twin) {
  const std::lock_guard lock(state().mutex);
  if (Buffer* buffer = whole_buffer_of(tensor); buffer != nullptr && !buffer->twin)
    *buffer = {buffer->bytes, std::move(twin), tensor.type()};
}

Tensor adopt(const Device& device, const TensorType& type, std::shared_ptr<const Twin> twin) {
  Tensor tensor = Tensor::allocate(device, type);
  const std::lock_guard lock(state().mutex);
  if (Buffer* buffer = whole_buffer_of(tensor))
    *buffer = {buffer->bytes, std::move(twin), type, true};
  return tensor;
}

}  // namespace mindcore::mirrored
