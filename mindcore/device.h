// Loads device plugins and owns their memory.
#pragma once

#include <cstddef>
#include <functional>
#include <string>

#include "device/api/mindcore_device.h"

namespace mindcore {

// One device of one plugin. Devices live until the process ends, so references to them are safe.
class Device {
 public:
  // Raises RuntimeError for a library that is not a plugin of our ABI, or lacks that device.
  static const Device& open(const std::string& plugin_path, int32_t index);
  static const Device& open(const McDeviceApi& api, int32_t index);

  // Where tensors are created.
  static const Device& current();
  void make_current() const;

  const McDeviceApi& api() const { return *api_; }
  int32_t index() const { return index_; }
  std::string name() const;
  bool has(McCapability capability) const { return (api_->capabilities & capability) != 0; }

  // Turns a status of this plugin into an Error.
  void check(McStatus status) const {
    if (status != MC_OK) raise(status);
  }

 private:
  Device(const McDeviceApi& api, int32_t index) : api_(&api), index_(index) {}
  [[noreturn]] void raise(McStatus status) const;

  const McDeviceApi* api_;
  int32_t index_;
};

class Storage {
 public:
  Storage(const Device& device, size_t bytes);
  // Borrows another library's memory, which is never written, and calls `release` when done.
  Storage(const Device& device, void* data, std::function<void()> release);
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage();

  std::byte* data() const { return static_cast<std::byte*>(data_); }
  bool is_borrowed() const { return static_cast<bool>(release_); }

 private:
  const Device& device_;
  void* data_ = nullptr;
  size_t bytes_ = 0;
  std::function<void()> release_;
};

}  // namespace mindcore
