// Before each collective, its members tell each other in words what they are about to do. Two ranks
// must make the calls that they share in one order, so one queue for each pair is enough to see
// every disagreement: in the call, in the group, or because a rank has left.
#include "mindcore/world.h"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <set>
#include <thread>
#include <utility>

#include "mindcore/error.h"

namespace mindcore {
namespace {

constexpr double kGraceSeconds = 2;  // for the other ranks to learn of a disagreement too
constexpr size_t kMostRanksNamed = 8;

std::atomic<World*> the_world = nullptr;

// Paces a loop that polls.
class Waiting {
 public:
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
  }
  // A long wait leaves the core to others, and grows by at most a twentieth for that.
  void pause() const {
    const double nap = std::min(seconds() / 20, 0.005);
    if (nap < 1e-4) return std::this_thread::yield();
    std::this_thread::sleep_for(std::chrono::duration<double>(nap));
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

std::string named(const std::vector<int32_t>& ranks) {
  std::string text = ranks.size() == 1 ? "rank " : "ranks ";
  for (size_t i = 0; i < std::min(ranks.size(), kMostRanksNamed); ++i)
    text += str(i == 0 ? "" : ", ", ranks[i]);
  if (ranks.size() <= kMostRanksNamed) return text;
  uint32_t digest = 0;  // tells long lists apart
  for (const int32_t rank : ranks) digest = digest * 1000003 + rank;
  return str(text, " and ", ranks.size() - kMostRanksNamed, " more (#", digest, ')');
}

}  // namespace

World& World::join(const Device& host, bool through_host) {
  if (the_world != nullptr) fail(MC_RUNTIME_ERROR, "a process can join its job only once");
  return *(the_world = new World(host, through_host));
}

World& World::get() {
  if (the_world == nullptr) fail(MC_RUNTIME_ERROR, "communication.init() has not been called");
  return *the_world;
}

World::World(const Device& host, bool through_host) : host_(host), through_host_(through_host) {
  if (host.api().load_collectives != nullptr) job_ = layer_of(host).job;
  if (job_ == nullptr) fail(MC_UNSUPPORTED, host.name(), " cannot join a job");
  check(layer_of(host), job_->join(&place_.rank, &place_.size, &place_.machine));
  notices_.resize(place_.size);
}

void World::leave() {
  Group all{std::vector<int32_t>(place_.size), place_.rank, ""};
  std::iota(all.ranks.begin(), all.ranks.end(), 0);
  const auto task = [&] {
    if (has_left_) return;
    // Without a time-out: one rank may have much left to do alone.
    compare_notices(all, "has left the job", INFINITY);
    has_left_ = true;
    for (const auto& [carrier, lane] : lanes_) {
      // An error here is a kernel's, and the job has no use for it any more.
      carrier->api().streams->synchronize_stream(carrier->index(), lane.stream);
    }
    for (const auto& [ranks, by_carrier] : std::exchange(handles_, {})) {
      for (const auto& [carrier, handle] : by_carrier) layer_of(*carrier).destroy_group(handle);
    }
    check(layer_of(host_), job_->leave());
  };
  in_turn(task, false).get();
}

void World::abort(const std::string& cause) const {
  std::fprintf(stderr, "mindcore: rank %d of %d ends the job: %s\n", place_.rank, place_.size,
               cause.c_str());
  std::fflush(nullptr);
  // Other ranks may be printing the same fault from their side.
  std::this_thread::sleep_for(std::chrono::milliseconds(500));
  job_->abort(EXIT_FAILURE);
  std::_Exit(EXIT_FAILURE);
}

int64_t World::number_of(const std::vector<int32_t>& ranks) {
  const std::lock_guard lock(mutex_);
  if (const auto known = numbers_.find(ranks); known != numbers_.end()) return known->second;
  const std::set<int32_t> distinct(ranks.begin(), ranks.end());
  require(distinct.contains(place_.rank) && distinct.size() == ranks.size() &&
              *distinct.begin() >= 0 && *distinct.rbegin() < place_.size,
          "a group needs distinct ranks below ", place_.size, ", with ", place_.rank,
          " among them, but got ", named(ranks));
  const auto own = static_cast<int32_t>(std::ranges::find(ranks, place_.rank) - ranks.begin());
  groups_.push_back({ranks, own, named(ranks)});
  return numbers_[ranks] = std::ssize(groups_) - 1;
}

const Group& World::group(int64_t number) {
  const std::lock_guard lock(mutex_);
  require(number >= 0 && number < std::ssize(groups_), "there is no group ", number);
  return groups_[number];
}

const Device& World::carrier_for(const Device& device) const {
  if (through_host_ || device.api().load_collectives == nullptr) return host_;
  const McCollectiveApi* layer = nullptr;  // It stays null if the hardware has none.
  device.check(device.api().load_collectives(&layer));
  return layer == nullptr ? host_ : device;
}

const McCollectiveApi& World::layer_of(const Device& carrier) {
  const std::lock_guard lock(mutex_);
  const McCollectiveApi*& layer = layers_[&carrier];
  if (layer == nullptr) carrier.check(carrier.api().load_collectives(&layer));
  return *layer;
}

std::shared_future<void> World::in_turn(std::function<void()> task, bool in_background) {
  const std::lock_guard lock(mutex_);
  auto after_the_last = [before = last_task_, task = std::move(task)]() mutable {
    if (before.valid()) std::exchange(before, {}).wait();  // Keeping it would keep them all.
    task();
  };
  const auto policy = in_background ? std::launch::async : std::launch::deferred;
  return last_task_ = std::async(policy, std::move(after_the_last)).share();
}

void World::check(const McCollectiveApi& layer, McStatus status) {
  if (status != MC_OK) break_down(layer.last_error());
}

bool World::poll(const McCollectiveApi& layer, McTransfer transfer) {
  int32_t is_done = 0;
  check(layer, layer.poll(transfer, &is_done));
  return is_done != 0;
}

// The ranks may be out of step from here on, and a later match could pair the wrong tensors.
void World::break_down(const std::string& cause) {
  failure_ = cause;
  fail(MC_RUNTIME_ERROR, cause);
}

void World::agree(const Group& group, const std::string& announcement) {
  if (has_left_) fail(MC_RUNTIME_ERROR, "this rank has left the job");
  compare_notices(group, announcement, timeout_seconds_);
}

void World::compare_notices(const Group& group, const std::string& announcement, double seconds) {
  if (!failure_.empty()) fail(MC_RUNTIME_ERROR, "an earlier collective has failed: ", failure_);
  const McCollectiveApi& layer = layer_of(host_);
  Notice& own = notices_[place_.rank] = {};
  // The digest covers what a long text loses.
  str(announcement.substr(0, own.size() - 32), '\0', std::hash<std::string>()(announcement))
      .copy(own.data(), own.size() - 1);
  std::map<int32_t, McTransfer> swaps;
  for (const int32_t rank : group.ranks) {
    if (rank == place_.rank) continue;
    check(layer,
          job_->start_swap(rank, own.data(), notices_[rank].data(), own.size(), &swaps[rank]));
  }

  std::string difference;
  for (const Waiting waiting; !swaps.empty() && waiting.seconds() < seconds;) {
    std::erase_if(swaps, [&](const auto& swap) {
      if (!poll(layer, swap.second)) return false;
      if (difference.empty() && notices_[swap.first] != own) {
        difference = str("rank ", swap.first, ' ', notices_[swap.first].data());
        seconds = waiting.seconds() + kGraceSeconds;
      }
      return true;
    });
    if (!swaps.empty()) waiting.pause();
  }
  if (difference.empty() && swaps.empty()) return;
  if (difference.empty()) {
    std::vector<int32_t> absent;
    absent.reserve(swaps.size());
    for (const auto& swap : swaps) absent.push_back(swap.first);
    difference = str(named(absent), " did not come within the time-out of ", seconds, " s");
  }
  break_down(str("rank ", place_.rank, ' ', own.data(), ", but ", difference));
}

McGroup World::handle_of(const Device& carrier, const Group& group) {
  auto& by_carrier = handles_[group.ranks];
  if (const auto known = by_carrier.find(&carrier); known != by_carrier.end()) return known->second;
  const auto share = [](void* context, void* data, size_t bytes) noexcept {
    try {
      World& world = World::get();
      world.carry(world.host_, nullptr, *static_cast<const Group*>(context),
                  {sizeof(McCollective), MC_BROADCAST, MC_UINT8, MC_REDUCE_SUM, 0,
                   static_cast<int64_t>(bytes), data, data});
      return MC_OK;
    } catch (const std::exception&) {
      return MC_RUNTIME_ERROR;
    }
  };
  Group context = group;
  const McMembers members{
      sizeof(McMembers), static_cast<int32_t>(group.size()), group.own, group.ranks.data(), share,
      &context};
  const McCollectiveApi& layer = layer_of(carrier);
  McGroup handle = nullptr;
  check(layer, layer.create_group(carrier.index(), &members, &handle));
  return by_carrier[&carrier] = handle;
}

const World::Lane& World::lane_of(const Device& carrier) {
  if (const auto known = lanes_.find(&carrier); known != lanes_.end()) return known->second;
  Lane lane;
  carrier.check(carrier.api().streams->create_stream(carrier.index(), &lane.stream));
  carrier.check(carrier.api().streams->create_event(carrier.index(), 0, &lane.event));
  return lanes_[&carrier] = lane;
}

void World::carry(const Device& carrier, McStream stream, const Group& group,
                  const McCollective& work) {
  const McCollectiveApi& layer = layer_of(carrier);
  McGroup handle = handle_of(carrier, group);
  McTransfer transfer = nullptr;
  if (const McStreamApi* streams = carrier.api().streams) {
    const Lane& lane = lane_of(carrier);
    carrier.check(streams->record_event(carrier.index(), stream, lane.event));
    carrier.check(streams->wait_for_event(carrier.index(), lane.stream, lane.event));
    return check(layer, layer.start(handle, lane.stream, &work, &transfer));
  }
  check(layer, layer.start(handle, nullptr, &work, &transfer));
  // It moves only while it is polled. And raising would free memory that it still uses.
  for (const Waiting waiting; !poll(layer, transfer); std::this_thread::yield()) {
    if (waiting.seconds() > timeout_seconds_) {
      abort(str("a transfer among ", group.description, " did not finish within the time-out of ",
                timeout_seconds_.load(), " s"));
    }
  }
}

void World::await_carried(const Device& carrier, McStream stream) {
  const Lane& lane = lane_of(carrier);
  carrier.check(carrier.api().streams->record_event(carrier.index(), lane.stream, lane.event));
  carrier.check(carrier.api().streams->wait_for_event(carrier.index(), stream, lane.event));
}

}  // namespace mindcore
