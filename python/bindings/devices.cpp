// Plugins and their devices: what they report, their options and their memory.
#include <pybind11/stl.h>

#include <memory>

#include "mindcore/device.h"
#include "mindcore/substitutes.h"
#include "python/bindings/bindings.h"

namespace mindcore::python {
namespace {

template <typename Immortal>
using Unowned = py::class_<Immortal, std::unique_ptr<Immortal, py::nodelete>>;

// Calls an optional entry of the device's table.
template <auto entry, typename... Arguments>
void call(const Device& device, const char* subject, Arguments... arguments) {
  if (device.api().*entry == nullptr) fail(MC_UNSUPPORTED, device.name(), " has no ", subject);
  const ReleasedGil released;
  device.check((device.api().*entry)(device.index(), arguments...));
}

py::tuple properties_of(const Device& device) {
  McDeviceProperties found{.struct_size = sizeof(found), .name = ""};
  call<&McDeviceApi::get_properties>(device, "properties", &found);
  return py::make_tuple(found.name, found.major, found.minor, found.processor_count,
                        found.warp_size, found.total_bytes, found.free_bytes);
}

py::tuple memory_statistics_of(const Device& device) {
  McMemoryStatistics found{.struct_size = sizeof(found)};
  call<&McDeviceApi::get_memory_statistics>(device, "memory statistics", &found);
  return py::make_tuple(found.allocated_bytes, found.reserved_bytes, found.peak_allocated_bytes,
                        found.peak_reserved_bytes);
}

// Bytes, because it may quote a path.
py::bytes report_of(const Plugin& plugin) {
  std::string text;
  if (plugin.api().report != nullptr) {
    const ReleasedGil released;
    text = plugin.api().report();
  }
  return text;
}

}  // namespace

void bind_devices(py::module_& module) {
  constexpr auto kUnowned = py::return_value_policy::reference;
  const py::call_guard<ReleasedGil> waits;
  Unowned<Plugin>(module, "Plugin")
      .def_static("open", py::overload_cast<const std::string&>(&Plugin::open), kUnowned)
      .def_property_readonly("dlpack_type",
                             [](const Plugin& plugin) { return plugin.api().dlpack_device_type; })
      .def_property_readonly("target", [](const Plugin& plugin) { return plugin.api().name; })
      .def("add_kernels", substitutes::add_kernels)
      .def("device_count", &Plugin::device_count, waits)
      .def("set_option", &Plugin::set_option)
      .def("report", report_of);
  Unowned<Device>(module, "Device")
      .def_static("open", &Device::open, kUnowned, waits)
      .def_property_readonly("name", &Device::name)
      .def_property_readonly("target", [](const Device& device) { return device.api().name; })
      .def_property_readonly("index", &Device::index)
      .def_property_readonly("plugin", &Device::plugin, kUnowned)
      .def_property_readonly("is_asynchronous", &Device::is_asynchronous)
      .def("make_current", &Device::make_current)
      .def("properties", properties_of)
      .def("memory_statistics", memory_statistics_of)
      .def("reset_peaks",
           [](const Device& device, bool allocated, bool reserved) {
             call<&McDeviceApi::reset_peaks>(
                 device, "memory statistics",
                 (allocated ? MC_PEAK_ALLOCATED : 0) | (reserved ? MC_PEAK_RESERVED : 0));
           })
      .def("empty_cache", [](const Device& device) {
        if (device.api().empty_cache != nullptr) call<&McDeviceApi::empty_cache>(device, "cache");
      });
  module.def("set_fallback", substitutes::set_fallback);
  module.def("fallback_counts", substitutes::fallback_counts);
  module.def("reset_fallback_counts", substitutes::reset_fallback_counts);
}

}  // namespace mindcore::python
