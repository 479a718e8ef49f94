// The double of libascendcl.
#include "runtime.h"

#include <chrono>
#include <cstring>
#include <deque>
#include <fstream>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

namespace doubles::cann {
namespace {

constexpr uint32_t kSyncFlag = 0x1, kProgressFlag = 0x2, kTimeFlag = 0x8;

// A failure that is not the caller's fault.
struct Error {
  int code;
  std::string text;
};

struct Stream {
  int device;
  std::deque<std::function<void()>> queue = {};
  uint64_t queued = 0;
  uint64_t done = 0;
};

struct Mark {
  Stream* stream;
  uint64_t position;
  std::chrono::steady_clock::time_point time = {};
};

struct Event {
  int device;
  uint32_t flags;
  std::shared_ptr<Mark> mark = {};
};

struct Allocation {
  int device;
  std::vector<std::byte> bytes;
};

struct State {
  std::recursive_mutex mutex;
  bool is_initialized = false;
  std::string chip = setting("CHIP", "Ascend910B3");
  std::string failing = setting("FAILS");
  std::map<int, int> contexts;  // A context is the address of its device's number.
  std::list<Stream> streams;
  std::list<Event> events;
  std::map<uintptr_t, Allocation, std::greater<>> memory;
  uintptr_t next_address = uintptr_t{1} << 54;
  std::map<int, size_t> used_bytes;
  std::map<std::string, int64_t, std::less<>> calls;
};

State& state() {
  static auto* const kState = new State;
  return *kState;
}

thread_local int device = -1;
thread_local std::string recent_error;

int device_count() { return std::stoi(setting("DEVICE_COUNT", "2")); }
size_t capacity() { return std::stoull(setting("MEMORY_BYTES", "4294967296")); }

template <typename Object>
Object& find(std::list<Object>& all, const void* handle) {
  for (Object& object : all) {
    if (&object != handle) continue;
    require(object.device == current_device(), "the stream or event is of another context");
    return object;
  }
  throw Violation{"there is no such stream or event"};
}

void run_until(Stream& stream, uint64_t position) {
  const int outer = std::exchange(device, stream.device);
  std::string fault;
  for (; stream.done < position; ++stream.done) {
    const std::function<void()> work = std::move(stream.queue.front());
    stream.queue.pop_front();
    try {
      work();
    } catch (const Violation& violation) {
      if (fault.empty()) fault = violation.rule;
    }
  }
  device = outer;
  if (!fault.empty()) throw Violation{fault};
}

Mark& mark_of(void* event) {
  const std::shared_ptr<Mark>& mark = find(state().events, event).mark;
  require(mark != nullptr, "the event has not been recorded");
  return *mark;
}

std::pair<Allocation&, size_t> allocation_of(const void* pointer, size_t bytes) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  const auto found = state().memory.lower_bound(address);
  require(
      found != state().memory.end() && address - found->first + bytes <= found->second.bytes.size(),
      "the range is not inside an allocation");
  require(found->second.device == current_device(), "the memory is of another device");
  return {found->second, address - found->first};
}

}  // namespace

std::string setting(const char* name, const char* otherwise) {
  const char* value = std::getenv((std::string("MINDCORE_DOUBLE_") + name).c_str());
  return value == nullptr ? otherwise : value;
}

int entry(const char* name, int code, const std::function<void()>& body) {
  const std::lock_guard lock(state().mutex);
  ++state().calls[name];
  try {
    if (state().failing == name) throw Error{code, "EZ9999: a planted failure"};
    require(state().is_initialized || std::strcmp(name, "aclInit") == 0, "aclInit comes first");
    body();
    return 0;
  } catch (const Error& error) {
    recent_error = error.text;
    return error.code;
  } catch (const Violation& violation) {
    recent_error = std::string(name) + ": " + violation.rule;
    std::ofstream(setting("VIOLATIONS"), std::ios::app) << recent_error << '\n';
    return code;
  }
}

Chip chip() {
  const std::string& name = state().chip;
  if (name == "Ascend910A" || name == "Ascend910B") return Chip::k910;
  return name.starts_with("Ascend950") ? Chip::k950 : Chip::kA2;
}

int current_device() {
  require(device >= 0, "the thread has no context");
  return device;
}

std::byte* resolve(const void* address, size_t bytes) {
  const auto [allocation, offset] = allocation_of(address, bytes);
  return allocation.bytes.data() + offset;
}

void check_padding(const void* address, size_t bytes) {
  const auto [allocation, offset] = allocation_of(address, bytes);
  require(offset % 64 == 0, "a piece of an allocation starts on 64 bytes");
  const size_t padded = (bytes + 31) / 32 * 32 + (chip() == Chip::k950 ? 0 : 32);
  // aclrtMalloc pads what it gives.
  require(offset == 0 || offset + padded <= allocation.bytes.size(),
          "a piece of an allocation spans its size, rounded up to 32 bytes, and 32 more");
}

void enqueue(void* stream, std::function<void()> work) {
  Stream& found = find(state().streams, stream);
  found.queue.push_back(std::move(work));
  ++found.queued;
}

void finish(void* stream) {
  Stream& found = find(state().streams, stream);
  run_until(found, found.queued);
}

#define ENTRY(code, ...) return entry(__func__, code, [&] __VA_ARGS__)

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// For tests: how often an entry point has been called.
int64_t mindcore_double_calls(const char* name) {
  const std::lock_guard lock(state().mutex);
  return state().calls[name];
}

int aclInit(const char* /*configuration*/) {
  ENTRY(kBadParameter, {
    if (std::exchange(state().is_initialized, true)) throw Error{100002, "repeated"};
  });
}

const char* aclGetRecentErrMsg() {
  thread_local std::string given;
  given = std::exchange(recent_error, "");
  return given.empty() ? nullptr : given.c_str();
}

const char* aclrtGetSocName() { return state().chip.c_str(); }

int aclrtGetDeviceCount(uint32_t* count) {
  ENTRY(207004, { *count = device_count(); });
}

int aclrtSetDevice(int32_t index) {
  ENTRY(107001, {
    require(index >= 0 && index < device_count(), "there is no such device");
    device = state().contexts[index] = index;
  });
}

int aclrtGetCurrentContext(void** context) {
  ENTRY(107002, { *context = &state().contexts.at(current_device()); });
}

int aclrtSetCurrentContext(void* context) {
  ENTRY(107002, {
    require(context != nullptr, "the context is null");
    device = *static_cast<int*>(context);
  });
}

int aclrtCtxSetSysParamOpt(int option, int64_t value) {
  ENTRY(kBadParameter, {
    current_device();
    require(option == 0 && (value == 0 || value == 1), "determinism is 0 or 1");
  });
}

// The newest streams run first, which is the wrong order for one that has not waited.
int aclrtSynchronizeDevice() {
  ENTRY(kCoreFault, {
    for (Stream& stream : state().streams) {
      if (stream.device == current_device()) run_until(stream, stream.queued);
    }
  });
}

int aclrtCreateStream(void** stream) {
  ENTRY(kBadParameter, { *stream = &state().streams.emplace_front(Stream{current_device()}); });
}

// Each query lets some work run, so that polling ends.
int aclrtStreamQuery(void* handle, int* status) {
  ENTRY(kCoreFault, {
    Stream& stream = find(state().streams, handle);
    *status = stream.queue.empty() ? 0 : 1;
    run_until(stream, std::min(stream.done + 1, stream.queued));
  });
}

int aclrtSynchronizeStream(void* stream) {
  ENTRY(kCoreFault, { finish(stream); });
}

int aclrtCreateEventExWithFlag(void** event, uint32_t flags) {
  ENTRY(kBadParameter, {
    require(flags != 0 && (flags & ~(kSyncFlag | kProgressFlag | kTimeFlag)) == 0, "bad flags");
    *event = &state().events.emplace_front(Event{current_device(), flags});
  });
}

int aclrtDestroyEvent(void* handle) {
  ENTRY(kBadParameter, {
    const Event* event = &find(state().events, handle);
    state().events.remove_if([&](const Event& other) { return &other == event; });
  });
}

int aclrtRecordEvent(void* event, void* handle) {
  ENTRY(kBadParameter, {
    Stream& stream = find(state().streams, handle);
    const auto mark = std::make_shared<Mark>(Mark{&stream, stream.queued + 1});
    find(state().events, event).mark = mark;
    enqueue(handle, [mark] { mark->time = std::chrono::steady_clock::now(); });
  });
}

int aclrtStreamWaitEvent(void* stream, void* event) {
  ENTRY(kBadParameter, {
    require((find(state().events, event).flags & kSyncFlag) != 0, "the event lacks ACL_EVENT_SYNC");
    if (setting("IGNORED_CALL") == "aclrtStreamWaitEvent") return;
    enqueue(stream, [mark = mark_of(event)] { run_until(*mark.stream, mark.position); });
  });
}

int aclrtQueryEventStatus(void* event, int* status) {
  ENTRY(kCoreFault, {
    const Mark& mark = mark_of(event);
    *status = mark.stream->done >= mark.position ? 1 : 0;
    run_until(*mark.stream, std::min(mark.stream->done + 1, mark.position));
  });
}

int aclrtSynchronizeEvent(void* event) {
  ENTRY(kCoreFault, { run_until(*mark_of(event).stream, mark_of(event).position); });
}

int aclrtEventElapsedTime(float* milliseconds, void* start, void* end) {
  ENTRY(kBadParameter, {
    for (void* event : {start, end}) {
      require((find(state().events, event).flags & kTimeFlag) != 0, "the event has no time");
      require(mark_of(event).stream->done >= mark_of(event).position, "the event is not done");
    }
    *milliseconds =
        std::chrono::duration<float, std::milli>(mark_of(end).time - mark_of(start).time).count();
  });
}

int aclrtGetMemInfo(int kind, size_t* free, size_t* total) {
  ENTRY(kBadParameter, {
    require(kind == 0 || kind == 1, "the kind of memory is unknown");
    *total = capacity();
    *free = *total - state().used_bytes[current_device()];
  });
}

int aclrtMalloc(void** address, size_t bytes, int policy) {
  ENTRY(kBadParameter, {
    require(bytes > 0, "the size is 0");
    require(policy >= 0 && policy <= 2, "the policy is unknown");
    size_t& used = state().used_bytes[current_device()];
    if (bytes > capacity() - used) throw Error{207001, "EL0004: the device is out of memory"};
    used += bytes;
    uintptr_t& next = state().next_address;
    state().memory[next] = {device, std::vector(bytes, std::byte{0xFF})};  // NaNs
    *address = reinterpret_cast<void*>(next);  // NOLINT(performance-no-int-to-ptr)
    next += (bytes / 64 + 2) * 64;
  });
}

// It does not wait. Queued work that uses the memory then faults.
int aclrtFree(void* address) {
  ENTRY(kBadParameter, {
    const auto [allocation, offset] = allocation_of(address, 1);
    require(offset == 0, "the address is not an allocation's");
    state().used_bytes[device] -= allocation.bytes.size();
    state().memory.erase(reinterpret_cast<uintptr_t>(address));
  });
}

int aclrtMemcpyAsync(void* to, size_t room, const void* from, size_t bytes, int kind,
                     void* stream) {
  ENTRY(kBadParameter, {
    require(bytes > 0 && bytes <= room, "the count is 0 or exceeds destMax");
    require(kind >= 1 && kind <= 3, "the kind is not supported");
    enqueue(stream, [=] {
      std::memmove(kind == 2 ? to : resolve(to, bytes), kind == 1 ? from : resolve(from, bytes),
                   bytes);
    });
    if (kind != 3) finish(stream);  // The host's memory is not pinned.
  });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace doubles::cann
