// All that differs between the vendors of CUDA-like GPUs. The rest of this folder is common to
// them.
#pragma once

#include <cstdint>
#include <string>

#include "device/common/kernel.h"

namespace mindcore::simt {

using namespace plugin;  // NOLINT(google-build-using-namespace): the plugin's own vocabulary

// A context, stream, event, module, function or graph of the driver.
using Handle = void*;
using Address = uint64_t;  // in a device's memory

// The driver's entry points, in the shape that CUDA gives them. Each returns 0 or an error's
// number.
struct Driver {
  int (*describe_error)(int error, const char** text);

  int (*count_devices)(int* count);
  int (*get_device)(int* device, int index);
  int (*get_device_name)(char* name, int capacity, int device);
  int (*get_attribute)(int* value, int attribute, int device);
  int (*retain_primary_context)(Handle* context, int device);
  int (*push_context)(Handle context);
  int (*pop_context)(Handle* context);
  int (*synchronize_context)();

  int (*get_memory_sizes)(size_t* free, size_t* total);
  int (*allocate)(Address* address, size_t bytes);
  int (*allocate_managed)(Address* address, size_t bytes, unsigned flags);  // may be null
  int (*deallocate)(Address address);
  int (*allocate_pinned)(void** memory, size_t bytes, unsigned flags);
  int (*map_pinned)(Address* address, void* memory, unsigned flags);
  int (*copy_from_host)(Address to, const void* from, size_t bytes, Handle stream);
  int (*copy_to_host)(void* to, Address from, size_t bytes, Handle stream);
  int (*copy_on_device)(Address to, Address from, size_t bytes, Handle stream);
  int (*set_bytes)(Address to, unsigned char value, size_t bytes, Handle stream);

  int (*create_stream)(Handle* stream, unsigned flags);
  int (*destroy_stream)(Handle stream);
  int (*synchronize_stream)(Handle stream);
  int (*query_stream)(Handle stream);
  int (*wait_for_event)(Handle stream, Handle event, unsigned flags);
  int (*create_event)(Handle* event, unsigned flags);
  int (*destroy_event)(Handle event);
  int (*record_event)(Handle event, Handle stream);
  int (*synchronize_event)(Handle event);
  int (*query_event)(Handle event);
  int (*elapsed_milliseconds)(float* elapsed, Handle start, Handle end);

  int (*load_module)(Handle* module, const void* image);
  int (*get_function)(Handle* function, Handle module, const char* name);
  int (*launch)(Handle function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                unsigned threads_x, unsigned threads_y, unsigned threads_z, unsigned shared_bytes,
                Handle stream, void** parameters, void** extra);

  // Only McDeviceApi::replay needs these.
  int (*begin_capture)(Handle stream, int mode);
  int (*end_capture)(Handle stream, Handle* graph);
  int (*instantiate_graph)(Handle* executable, Handle graph, uint64_t flags);
  int (*destroy_graph)(Handle graph);
  int (*launch_graph)(Handle executable, Handle stream);
  int (*destroy_executable)(Handle executable);
};

struct Constants {
  int error_out_of_memory;
  int error_not_ready;
  int attribute_major;
  int attribute_minor;
  int attribute_processors;
  int attribute_warp_size;
  unsigned stream_non_blocking;
  unsigned event_untimed;
  unsigned pinned_mapped;
  unsigned managed_global;
  int capture_relaxed;
  int shuffle_width;  // the warp size for which __shfl_xor_sync's full mask is right, or 0
};

struct Architecture {
  int major = 0;
  int minor = 0;
};

struct Platform {
  Driver driver;
  Constants constants;
  // Names everything, apart from the source, on which a compiled image depends.
  std::string (*compiler_identity)(Architecture architecture);
  // Gives an image for `load_module`.
  std::string (*compile)(const std::string& source, Architecture architecture);
  // The vendor's libraries get the first pick of each node. Empty if they decline it.
  KernelMaker (*find_library_kernel)(const Node& node);
  // As McDeviceApi::choose_layouts.
  bool (*choose_library_layouts)(const Node& node, int64_t* blocks);
  // Their ways to run a node, of which the first is find_library_kernel's.
  Candidates (*find_library_candidates)(const Node& node);
  // Their names and versions, in one line.
  std::string (*library_versions)();
  // Optional. For a node that the hardware cannot run as it is, what runs in its place. Else empty.
  KernelMaker (*find_substitute)(const Node& node);
};

// Each back end defines it. It loads the libraries, and throws until all of them are found.
const Platform& platform();

inline const Driver& driver() { return platform().driver; }
inline Address address_of(const void* memory) { return reinterpret_cast<Address>(memory); }
// Throws unless a call of the driver gave 0. `action` completes "cannot ...".
void check(int result, const char* action);

}  // namespace mindcore::simt
