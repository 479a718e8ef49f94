// Loads device plugins and owns their memory.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <string>

#include "device/api/mindcore_device.h"

namespace mindcore {

// A loaded back end, which may have no device. Plugins live until the process ends.
class Plugin {
 public:
  // Raises RuntimeError for a library that is not a plugin of our ABI.
  static const Plugin& open(const std::string& path);
  static const Plugin& open(const McDeviceApi& table);

  // Entries that the plugin's own table is too old to have are null.
  const McDeviceApi& api() const { return api_; }
  // Raises RuntimeError if the plugin lacks a driver or a library.
  int32_t device_count() const;

  // Raises NotImplementedError for an option that the plugin lacks.
  void set_option(const std::string& name, const std::string& value) const;
  // Changes with each option that is set, so that kernels prepared before are not reused.
  int64_t options_version() const { return options_version_.load(std::memory_order_relaxed); }

  // Turns a status of this plugin into an Error.
  void check(McStatus status) const {
    if (status != MC_OK) raise(status);
  }

 private:
  explicit Plugin(const McDeviceApi& table);
  [[noreturn]] void raise(McStatus status) const;

  McDeviceApi api_{};
  mutable std::atomic<int64_t> options_version_ = 0;
};

// One device of one plugin. Devices live until the process ends, so references to them are safe.
class Device {
 public:
  // Raises RuntimeError if the plugin lacks that device.
  static const Device& open(const Plugin& plugin, int32_t index);

  // Where tensors are created: the device of this thread's innermost DeviceScope, if it has one.
  static const Device& current();
  // For the whole process.
  void make_current() const;

  const Plugin& plugin() const { return plugin_; }
  const McDeviceApi& api() const { return plugin_.api(); }
  int32_t index() const { return index_; }
  std::string name() const;
  bool has(McCapability capability) const { return (api().capabilities & capability) != 0; }
  void check(McStatus status) const { plugin_.check(status); }

  bool is_asynchronous() const { return api().streams != nullptr; }
  // Where this thread's work goes. Null is the default stream.
  McStream stream() const { return is_asynchronous() ? chosen_stream() : nullptr; }
  // The caller keeps the stream alive until it has chosen another.
  void choose_stream(McStream stream) const { chosen_stream() = stream; }

  // An asynchronous device reports bad data late, and results computed from such data must not
  // reach a tensor that already exists. So a write first calls confirm_checks(), which waits, and
  // may raise, only if a kernel that checks data has been launched since the last time.
  void note_unconfirmed_check() const { has_unconfirmed_checks_ = is_asynchronous(); }
  void confirm_checks() const;

 private:
  Device(const Plugin& plugin, int32_t index) : plugin_(plugin), index_(index) {}
  McStream& chosen_stream() const;

  const Plugin& plugin_;
  int32_t index_;
  mutable std::atomic<bool> has_unconfirmed_checks_ = false;
};

// While it lives, this thread creates tensors on that device.
class DeviceScope {
 public:
  explicit DeviceScope(const Device& device);
  DeviceScope(const DeviceScope&) = delete;
  DeviceScope& operator=(const DeviceScope&) = delete;
  ~DeviceScope();

 private:
  const Device* outer_;
};

class Storage {
 public:
  Storage(const Device& device, size_t bytes) : device_(device), bytes_(bytes) {
    if (bytes > 0) allocate();
  }
  // Borrows another library's memory, which is never written, and calls `release` when done.
  Storage(const Device& device, void* data, std::function<void()> release);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() {
    if (data_ != nullptr || release_) give_back();
  }

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  bool is_borrowed() const { return static_cast<bool>(release_); }

 private:
  void allocate();
  void give_back();

  const Device& device_;
  void* data_ = nullptr;
  size_t bytes_ = 0;
  std::function<void()> release_;
};

}  // namespace mindcore
