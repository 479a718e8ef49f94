// The entry point of the back end for Huawei's Ascend NPUs.
#include <cstring>

#include "device/ascend/hccl.h"
#include "device/ascend/kernels.h"

struct McKernelObject {
  int32_t device;
  mindcore::plugin::Node node;
};
struct McEventObject {
  int32_t device;
  mindcore::ascend::Event event;
};

namespace mindcore::ascend {
namespace {

// Runs body(npu) with that NPU current.
template <typename Body>
McStatus on_npu(int32_t device, const Body& body) {
  return guarded([&] { body(Npu::select(device)); });
}

// Runs body(stream), in which operators go to that stream.
template <typename Body>
McStatus on_stream(int32_t device, McStream handle, const Body& body) {
  return on_npu(device, [&](Npu& npu) {
    const Queue queue(npu, &npu.streams().find(handle));
    body(*queue.stream);
  });
}

// Runs body(stream), which waits, and then reports a bad index.
template <typename Body>
McStatus waiting(int32_t device, McStream handle, const Body& body) {
  return on_npu(device, [&](Npu& npu) {
    body(npu.streams().find(handle));
    raise_bad_index(npu);
  });
}

McStatus rehearse(int32_t device, const McNode& node) {
  return on_npu(device, [&](Npu& npu) {
    const Queue rehearsal(npu, nullptr);
    run_node(Node(node), nullptr);
  });
}

// Operators get their workspaces and temporaries from the allocator, as they run.
McStatus prepare(int32_t device, const McNode* node, McKernelInfo* info) {
  const McStatus status = rehearse(device, *node);
  if (status != MC_OK) return status;
  info->workspace_bytes = 0;
  return guarded([&] { info->kernel = new McKernelObject{device, Node(*node)}; });
}

template <typename Integer>
bool fill_as(McDType dtype, void* to, const void* from, size_t bytes) {
  if (bytes != sizeof(Integer) || address_of(to) % sizeof(Integer) != 0) return false;
  Integer value = 0;
  std::memcpy(&value, from, bytes);
  fill({Operand::dense(dtype, {1}), address_of(to)}, value);
  return true;
}

// A copy waits for the stream, and every Python number in an expression is one. A fill does not.
McStatus copy_from_host(int32_t device, McStream handle, void* to, const void* from, size_t bytes) {
  return on_stream(device, handle, [&](const Stream& stream) {
    if (fill_as<uint8_t>(MC_UINT8, to, from, bytes) ||
        fill_as<int16_t>(MC_INT16, to, from, bytes) ||
        fill_as<int32_t>(MC_INT32, to, from, bytes) || fill_as<int64_t>(MC_INT64, to, from, bytes))
      return;
    stream.copy_with_host(to, from, bytes, kHostToDevice);
  });
}

McStatus wait_for_event(int32_t device, McStream handle, McEvent event) {
  // A stream cannot wait for another NPU's event, so the host does.
  if (event->device != device)
    return on_npu(event->device, [&](Npu&) { event->event.synchronize(); });
  return on_stream(device, handle, [&](Stream& stream) {
    event->event.make_wait(stream.handle());
    stream.note_work();  // It now answers for the buffers of the collectives that it waits for.
  });
}

McStatus get_properties(int32_t device, McDeviceProperties* properties) {
  return on_npu(device, [&](const Npu& npu) {
    *properties = {properties->struct_size, npu.chip().c_str()};
    check(acl().get_memory_sizes(kHighBandwidthMemory, &properties->free_bytes,
                                 &properties->total_bytes),
          "read the size of the memory");
  });
}

const char* report() {
  thread_local std::string lines;
  guarded([] { lines = survey_libraries(); });
  return lines.c_str();
}

constexpr McStreamApi kStreams = {
    .struct_size = sizeof(McStreamApi),
    .synchronize_device =
        [](int32_t device) {
          return waiting(device, nullptr,
                         [](Stream&) { check(acl().synchronize_device(), "wait for the NPU"); });
        },
    .create_stream =
        [](int32_t device, McStream* created) {
          return on_npu(device, [&](Npu& npu) { *created = npu.streams().create(); });
        },
    .destroy_stream =
        [](int32_t device, McStream handle) {
          on_npu(device, [&](Npu& npu) { npu.streams().destroy(handle); });
        },
    .synchronize_stream =
        [](int32_t device, McStream handle) {
          return waiting(device, handle, [](Stream& stream) { stream.synchronize(); });
        },
    .query_stream =
        [](int32_t device, McStream handle, int32_t* is_done) {
          return on_stream(device, handle, [&](Stream& stream) { *is_done = stream.is_done(); });
        },
    .create_event =
        [](int32_t device, int32_t is_timed, McEvent* event) {
          return on_npu(device, [&](Npu&) {
            *event = new McEventObject{device, Event(is_timed != 0)};
          });
        },
    .destroy_event = [](int32_t device,
                        McEvent event) { on_npu(device, [&](Npu&) { delete event; }); },
    .record_event =
        [](int32_t device, McStream handle, McEvent event) {
          return on_stream(device, handle,
                           [&](Stream& stream) { event->event.record(stream.handle()); });
        },
    .wait_for_event = wait_for_event,
    .synchronize_event =
        [](int32_t device, McEvent event) {
          return waiting(device, nullptr, [&](Stream&) { event->event.synchronize(); });
        },
    .query_event =
        [](int32_t device, McEvent event, int32_t* is_done) {
          return on_npu(device, [&](Npu&) { *is_done = event->event.is_done(); });
        },
    .elapsed_milliseconds =
        [](int32_t device, McEvent start, McEvent end, double* elapsed) {
          return on_npu(device,
                        [&](Npu&) { *elapsed = end->event.milliseconds_since(start->event); });
        },
    .vendor_stream =
        [](int32_t device, McStream handle, intptr_t* vendors) {
          return on_stream(device, handle, [&](Stream& stream) {
            *vendors = reinterpret_cast<intptr_t>(stream.handle());
          });
        },
    .make_vendor_stream_wait =
        [](int32_t device, McStream handle, intptr_t /*waiter*/) {
          return on_stream(device, handle, [](Stream& stream) { stream.synchronize(); });
        },
};

constexpr McDeviceApi kApi = {
    .struct_size = sizeof(McDeviceApi),
    .abi_version = MC_ABI_VERSION,
    .name = "Ascend",
    .last_error = last_error,
    .device_count = [](int32_t* count) { return guarded([&] { *count = Npu::count(); }); },
    .allocate =
        [](int32_t device, McStream handle, size_t bytes, void** buffer) {
          return on_npu(device, [&](Npu& npu) {
            *buffer = pointer_to(npu.allocator().allocate(bytes, npu.streams().find(handle)));
          });
        },
    .deallocate =
        [](int32_t device, void* buffer, size_t) {
          on_npu(device, [&](Npu& npu) { npu.allocator().deallocate(address_of(buffer)); });
        },
    .copy_from_host = copy_from_host,
    .copy_to_host =
        [](int32_t device, McStream handle, void* to, const void* from, size_t bytes) {
          return waiting(device, handle, [&](Stream& stream) {
            stream.copy_with_host(to, from, bytes, kDeviceToHost);
          });
        },
    // Any other failure is left for `prepare` to report.
    .supports = [](int32_t device, const McNode* node) -> int32_t {
      return rehearse(device, *node) != MC_UNSUPPORTED;
    },
    .prepare = prepare,
    .launch =
        [](McKernel kernel, McStream handle, void* const* operands, void*) {
          return on_stream(kernel->device, handle,
                           [&](Stream&) { run_node(kernel->node, operands); });
        },
    .release = [](McKernel kernel) { delete kernel; },
    .report = report,
    .set_option = [](const char* name,
                     const char* value) { return guarded([&] { set_option(name, value); }); },
    .get_properties = get_properties,
    .get_memory_statistics =
        [](int32_t device, McMemoryStatistics* counts) {
          return on_npu(device, [&](Npu& npu) { *counts = npu.allocator().statistics(); });
        },
    .reset_peaks =
        [](int32_t device, uint32_t peaks) {
          return on_npu(device, [&](Npu& npu) { npu.allocator().reset_peaks(peaks); });
        },
    .empty_cache =
        [](int32_t device) {
          return on_npu(device, [](Npu& npu) { npu.allocator().empty_cache(); });
        },
    .streams = &kStreams,
    .load_collectives = load_hccl,
};

}  // namespace
}  // namespace mindcore::ascend

const McDeviceApi* mindcore_device_api() { return &mindcore::ascend::kApi; }
