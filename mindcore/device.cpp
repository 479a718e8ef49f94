#include "mindcore/device.h"

#include <dlfcn.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <memory>
#include <mutex>

#include "mindcore/error.h"

namespace mindcore {
namespace {

std::atomic<const Device*> process_device = nullptr;
thread_local const Device* scoped_device = nullptr;

// Later entries are optional.
constexpr size_t kSmallestTable = offsetof(McDeviceApi, report);

// One object for each key, which outlives static tensors.
template <typename Object, typename Key, typename Make>
const Object& interned(const Key& key, const Make& make) {
  static std::mutex mutex;
  static auto* const objects = new std::map<Key, const Object*>;
  const std::lock_guard lock(mutex);
  const Object*& object = (*objects)[key];
  if (object == nullptr) object = make();
  return *object;
}

void require_entries(std::initializer_list<std::pair<const char*, bool>> entries) {
  for (const auto& [name, is_set] : entries) {
    if (!is_set) fail(MC_RUNTIME_ERROR, "the plugin's table lacks '", name, "'");
  }
}

// A plugin that only adds kernels needs no runtime, and shows that by having no `device_count`.
void check_entries(const McDeviceApi& api) {
  require_entries({{"name", api.name != nullptr},
                   {"last_error", api.last_error != nullptr},
                   {"supports", api.supports != nullptr},
                   {"prepare", api.prepare != nullptr},
                   {"launch", api.launch != nullptr},
                   {"release", api.release != nullptr}});
  if (api.device_count == nullptr) return;
  require_entries({{"allocate", api.allocate != nullptr},
                   {"deallocate", api.deallocate != nullptr},
                   {"copy_from_host", api.copy_from_host != nullptr},
                   {"copy_to_host", api.copy_to_host != nullptr}});
}

}  // namespace

const Plugin& Plugin::open(const std::string& path) {
  // Never closed: kernels and buffers may outlive any owner that we could give the library.
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) fail(MC_RUNTIME_ERROR, "cannot load a device plugin: ", dlerror());
  auto* entry =
      reinterpret_cast<decltype(&mindcore_device_api)>(dlsym(library, "mindcore_device_api"));
  const McDeviceApi* table = entry == nullptr ? nullptr : entry();
  if (table == nullptr) fail(MC_RUNTIME_ERROR, path, " is not a mindcore device plugin");
  try {
    const Plugin& plugin = open(*table);
    check_entries(plugin.api());
    return plugin;
  } catch (Error& error) {
    error.blame(path);
    throw;
  }
}

const Plugin& Plugin::open(const McDeviceApi& table) {
  if (table.abi_version != MC_ABI_VERSION || table.struct_size < kSmallestTable) {
    fail(MC_RUNTIME_ERROR, "the plugin has device ABI ", table.abi_version, " with a table of ",
         table.struct_size, " bytes, but this build needs ABI ", MC_ABI_VERSION, " with at least ",
         kSmallestTable);
  }
  return interned<Plugin>(&table, [&] { return new Plugin(table); });
}

Plugin::Plugin(const McDeviceApi& table) {
  std::memcpy(&api_, &table, std::min(table.struct_size, sizeof(api_)));
}

int32_t Plugin::device_count() const {
  require_entries({{"device_count", api_.device_count != nullptr}});
  int32_t count = 0;
  check(api_.device_count(&count));
  return count;
}

void Plugin::set_option(const std::string& name, const std::string& value) const {
  if (api_.set_option == nullptr)
    fail(MC_UNSUPPORTED, "the device ", api_.name, " has no option '", name, "'");
  check(api_.set_option(name.c_str(), value.c_str()));
  ++options_version_;
}

void Plugin::raise(McStatus status) const { throw Error(status, api_.last_error()); }

const Device& Device::open(const Plugin& plugin, int32_t index) {
  if (const int32_t count = plugin.device_count(); index < 0 || index >= count) {
    fail(MC_RUNTIME_ERROR, "there is no device ", plugin.api().name, ':', index,
         "; the plugin found ", count);
  }
  return interned<Device>(std::pair(&plugin, index), [&] { return new Device(plugin, index); });
}

const Device& Device::current() {
  if (scoped_device != nullptr) return *scoped_device;
  const Device* device = process_device.load(std::memory_order_acquire);
  if (device == nullptr) fail(MC_RUNTIME_ERROR, "no device has been selected");
  return *device;
}

void Device::make_current() const { process_device.store(this, std::memory_order_release); }

std::string Device::name() const { return str(api().name, ':', index_); }

McStream& Device::chosen_stream() const {
  thread_local std::map<const Device*, McStream> streams;
  return streams[this];
}

void Device::confirm_checks() const {
  if (has_unconfirmed_checks_ && has_unconfirmed_checks_.exchange(false))
    check(api().streams->synchronize_device(index_));
}

DeviceScope::DeviceScope(const Device& device) : outer_(std::exchange(scoped_device, &device)) {}

DeviceScope::~DeviceScope() { scoped_device = outer_; }

void Storage::allocate() {
  device_.check(device_.api().allocate(device_.index(), device_.stream(), bytes_, &data_));
}

Storage::Storage(const Device& device, void* data, std::function<void()> release)
    : device_(device), data_(data), release_(std::move(release)) {}

void Storage::give_back() {
  if (release_) {
    release_();
  } else {
    device_.api().deallocate(device_.index(), data_, bytes_);
  }
}

}  // namespace mindcore
