#include "device/cpu/threads.h"

#include <pthread.h>
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <memory>
#include <string>

namespace mindcore::cpu {
namespace {

// Reads a quota and a period, from one file (cgroup v2) or two (v1). "max" and -1 mean no quota.
int64_t cores_in_quota(const std::string& quota_path, const std::string& period_path = "") {
  std::ifstream quota_file(quota_path);
  std::ifstream period_file(period_path);
  int64_t quota = 0;
  int64_t period = 0;
  quota_file >> quota;
  (period_path.empty() ? quota_file : period_file) >> period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : std::numeric_limits<int>::max();
}

int64_t cgroup_cores() {
  int64_t cores =
      cores_in_quota("/sys/fs/cgroup/cpu/cpu.cfs_quota_us", "/sys/fs/cgroup/cpu/cpu.cfs_period_us");
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    if (!line.starts_with("0::/")) continue;
    // Every ancestor's quota applies too.
    for (std::string group = line.substr(3);; group.resize(group.rfind('/'))) {
      cores = std::min(cores, cores_in_quota("/sys/fs/cgroup" + group + "/cpu.max"));
      if (group.empty()) break;
    }
  }
  return cores;
}

std::atomic<int> thread_limit = std::numeric_limits<int>::max();

}  // namespace

void limit_threads(int most) { thread_limit = most; }

int thread_count() {
  static const int count = [] {
    // A forked child would wait forever for pool threads that it did not inherit.
    pthread_atfork([] { omp_pause_resource_all(omp_pause_hard); }, nullptr, nullptr);
    if (std::getenv("OMP_NUM_THREADS") != nullptr) return omp_get_max_threads();
    return static_cast<int>(std::min<int64_t>(omp_get_num_procs(), cgroup_cores()));
  }();
  return std::min(count, thread_limit.load(std::memory_order_relaxed));
}

void size_pool_for_this_thread() {
  if (omp_get_max_threads() != thread_count()) omp_set_num_threads(thread_count());
}

std::byte* own_scratch(int64_t bytes, std::byte* otherwise) {
  constexpr int64_t kHugePage = 2 << 20;  // It fills the cache's sets evenly.
  thread_local const std::unique_ptr<void, decltype(&std::free)> scratch = [] {
    void* block = std::aligned_alloc(kHugePage, kHugePage);
    if (block != nullptr) madvise(block, kHugePage, MADV_HUGEPAGE);
    return std::unique_ptr<void, decltype(&std::free)>(block, std::free);
  }();
  return scratch && bytes <= kHugePage ? static_cast<std::byte*>(scratch.get()) : otherwise;
}

void leave_core(int core, int threads) {
  cpu_set_t allowed;
  if (core < 0 || sched_getaffinity(0, sizeof(allowed), &allowed) != 0 ||
      CPU_COUNT(&allowed) < threads) {
    return;
  }
  cpu_set_t others = allowed;
  CPU_CLR(core, &others);
  if (sched_setaffinity(0, sizeof(others), &others) == 0)
    sched_setaffinity(0, sizeof(allowed), &allowed);
}

}  // namespace mindcore::cpu
