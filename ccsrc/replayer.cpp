#include "ccsrc/replayer.h"

#include <algorithm>
#include <utility>

#include "mindcore/substitutes.h"

namespace mindcore {
namespace {

constexpr size_t kFewestLaunches = 4;
constexpr size_t kMostRecordings = 8;
// A buffer that moves twice within so many runs is expected to move again.
constexpr int64_t kRecentRuns = 16;
// Copying this much takes less time than the launch that a recording saves.
constexpr int64_t kStagedBytesPerLaunch = int64_t{1} << 20;
// As the drivers align their buffers, so that staging takes no fast path from a library.
constexpr int64_t kStagingAlignment = 256;

int64_t aligned(int64_t bytes) {
  return (bytes + kStagingAlignment - 1) / kStagingAlignment * kStagingAlignment;
}

// Of the buffers that may well move, unlike those that are updated in place.
int64_t bytes_not_updated(const std::vector<RunBuffer>& buffers) {
  int64_t bytes = 0;
  for (size_t i = 1; i < buffers.size(); ++i)
    bytes += buffers[i].overwrites ? -aligned(buffers[i].bytes) : aligned(buffers[i].bytes);
  return bytes;
}

}  // namespace

bool Replayer::suits(const Device& device, const std::vector<Launch>& launches) {
  const auto is_substitute = [](const Launch& launch) {
    const Kernel* kernel = launch.kernel->settled();
    return kernel != nullptr && substitutes::contain(kernel->handle());
  };
  return device.api().replay != nullptr && launches.size() >= kFewestLaunches &&
         std::ranges::none_of(launches, is_substitute);
}

std::vector<size_t> Replayer::choose_staged(const std::vector<RunBuffer>& buffers) {
  histories_.resize(buffers.size());
  std::vector<size_t> staged;
  int64_t bytes = 0;
  for (size_t i = 1; i < buffers.size(); ++i) {
    History& history = histories_[i];
    const bool moved_lately = history.last_move && runs_ - *history.last_move <= kRecentRuns;
    const bool moves = std::exchange(history.data, buffers[i].data) != buffers[i].data && runs_ > 0;
    history.keeps_moving = moved_lately && (moves || history.keeps_moving);
    if (moves) history.last_move = runs_;
    if (buffers[i].bytes == 0 || !histories_[buffers[i].overwrites.value_or(i)].keeps_moving)
      continue;
    staged.push_back(i);
    bytes += buffers[i].bytes;
  }
  ++runs_;
  const bool pays = 2 * staged.size() <= launches_.size() &&
                    bytes <= kStagedBytesPerLaunch * std::ssize(launches_);
  return pays ? staged : std::vector<size_t>();
}

void Replayer::run(const std::vector<RunBuffer>& buffers) {
  const std::lock_guard lock(mutex_);
  const std::vector<size_t> staged = choose_staged(buffers);
  int64_t bytes = aligned(arena_bytes_);
  for (const size_t i : staged) bytes += buffers[i].overwrites ? 0 : aligned(buffers[i].bytes);
  // With room for staging from the first run on. A large arena that grew later would leave its old
  // block in the allocator's cache, and so take twice the memory.
  const int64_t room = std::min(arena_bytes_ / 8, bytes_not_updated(buffers));
  const Storage arena(device_, std::max(bytes, aligned(arena_bytes_) + room));

  std::vector<std::byte*> addresses;
  addresses.reserve(buffers.size());
  for (const RunBuffer& buffer : buffers) addresses.push_back(buffer.data);
  addresses[0] = arena.data();
  const auto copy = [&](void* to, const void* from, size_t i) {
    device_.check(
        device_.api().replay->copy(device_.index(), device_.stream(), to, from, buffers[i].bytes));
  };
  std::byte* free = arena.data() + aligned(arena_bytes_);
  for (const size_t i : staged) {
    const RunBuffer& buffer = buffers[i];
    addresses[i] = buffer.overwrites ? addresses[*buffer.overwrites]
                                     : std::exchange(free, free + aligned(buffer.bytes));
    if (!buffer.is_result) copy(addresses[i], buffer.data, i);
  }
  launch_at(addresses);
  for (const size_t i : staged) {
    if (buffers[i].is_result) copy(buffers[i].data, addresses[i], i);
  }
}

// The first run at some addresses is not recorded. They may never come up again, and kernels get
// to do whatever they put off until they know their operands.
void Replayer::launch_at(const std::vector<std::byte*>& addresses) {
  const McReplayApi& api = *device_.api().replay;
  const auto known = recordings_.find(addresses);
  if (known == recordings_.end()) {
    BoundLaunches(launches_, addresses).launch(device_);
    if (recordings_.size() == kMostRecordings) recordings_.clear();
    recordings_.emplace(addresses, Recording(nullptr, api.release));
    return;
  }
  Recording& recording = known->second;
  if (!recording) {
    const BoundLaunches bound(launches_, addresses);
    McRecording made = nullptr;
    device_.check(api.record(device_.index(), bound.data(), bound.size(), &made));
    recording.reset(made);
  }
  device_.check(api.replay(recording.get(), device_.stream()));
}

}  // namespace mindcore
