#include "mindcore/device.h"

#include <dlfcn.h>

#include <atomic>
#include <deque>
#include <mutex>

#include "mindcore/error.h"

namespace mindcore {
namespace {

std::atomic<const Device*> current_device = nullptr;

// The table as the first version of the ABI defined it. Later entries are optional.
constexpr size_t kSmallestTable = offsetof(McDeviceApi, release) + sizeof(McDeviceApi::release);

}  // namespace

const Device& Device::open(const std::string& plugin_path, int32_t index) {
  // Never closed: kernels and buffers may outlive any owner that we could give the library.
  void* library = dlopen(plugin_path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(MC_RUNTIME_ERROR, "cannot load a device plugin: ", dlerror());
  auto* entry =
      reinterpret_cast<decltype(&mindcore_device_api)>(dlsym(library, "mindcore_device_api"));
  const McDeviceApi* api = entry == nullptr ? nullptr : entry();
  if (api == nullptr) fail(MC_RUNTIME_ERROR, plugin_path, " is not a mindcore device plugin");
  try {
    return open(*api, index);
  } catch (Error& error) {
    error.blame(plugin_path);
    throw;
  }
}

const Device& Device::open(const McDeviceApi& api, int32_t index) {
  if (api.abi_version != MC_ABI_VERSION || api.struct_size < kSmallestTable) {
    fail(MC_RUNTIME_ERROR, "the plugin has device ABI ", api.abi_version, " with a table of ",
         api.struct_size, " bytes, but this build needs ABI ", MC_ABI_VERSION, " with at least ",
         kSmallestTable);
  }
  const Device wanted(api, index);
  int32_t count = 0;
  wanted.check(api.device_count(&count));
  if (index < 0 || index >= count) {
    fail(MC_RUNTIME_ERROR, "there is no device ", wanted.name(), "; the plugin found ", count);
  }

  static std::mutex mutex;
  static auto* const devices = new std::deque<Device>;  // outlives static tensors
  const std::lock_guard lock(mutex);
  for (const Device& device : *devices) {
    if (device.api_ == &api && device.index_ == index) return device;
  }
  return devices->emplace_back(wanted);
}

const Device& Device::current() {
  const Device* device = current_device.load(std::memory_order_acquire);
  if (device == nullptr) fail(MC_RUNTIME_ERROR, "no device has been selected");
  return *device;
}

void Device::make_current() const { current_device.store(this, std::memory_order_release); }

std::string Device::name() const { return str(api_->name, ':', index_); }

void Device::raise(McStatus status) const { throw Error(status, api_->last_error()); }

Storage::Storage(const Device& device, size_t bytes) : device_(device), bytes_(bytes) {
  if (bytes > 0) device.check(device.api().allocate(device.index(), bytes, &data_));
}

Storage::Storage(const Device& device, void* data, std::function<void()> release)
    : device_(device), data_(data), release_(std::move(release)) {}

Storage::~Storage() {
  if (release_) {
    release_();
  } else if (data_ != nullptr) {
    device_.api().deallocate(device_.index(), data_, bytes_);
  }
}

}  // namespace mindcore
