// The OpenMP pool, which our kernels share with oneDNN.
#pragma once

#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace mindcore::cpu {

// OMP_NUM_THREADS if it is set; else the cores that the affinity mask and the cgroup quota allow.
int thread_count();
// Caps that count, for a process that shares its cores.
void limit_threads(int most);

// OpenMP keeps the team size per calling thread, so each entry point of the plugin calls this.
void size_pool_for_this_thread();

// Below this many element operations, waking the pool costs more than it saves.
inline constexpr int64_t kParallelWork = int64_t{1} << 16;

// Memory that stays with the calling thread, and so in its cache, from kernel to kernel. A piece of
// the workspace would often come from another core's. `otherwise` serves if it is too small.
std::byte* own_scratch(int64_t bytes, std::byte* otherwise);

struct Share {
  int thread = 0;
  int threads = 1;

  int64_t first(int64_t count) const { return count * thread / threads; }
  int64_t last(int64_t count) const { return count * (thread + 1) / threads; }
  void wait_for_all() const {
    if (threads > 1) {
#pragma omp barrier
    }
  }
};

// Linux may wake a worker on the core of the thread that woke it, and leave it there for a second.
// The two would take turns at spinning, so the worker moves. It is not pinned.
void leave_core(int core, int threads);

// Calls body(share) on every thread, or once if `parallel` is false. The body must not throw.
template <typename Body>
void run_on_pool(bool parallel, const Body& body) {
  if (!parallel || thread_count() == 1) return body(Share{});
  const int callers_core = sched_getcpu();
#pragma omp parallel num_threads(thread_count())
  {
    const Share share{omp_get_thread_num(), omp_get_num_threads()};
    if (share.thread > 0 && sched_getcpu() == callers_core) leave_core(callers_core, share.threads);
    body(share);
  }
}

// Hands a loop's items to the threads of one parallel region. Cores seldom run equally fast, so two
// threads share a stretch, and go through it from its two ends until they meet. Each mostly gets
// the same items in every kernel, and finds them in its own cache.
class SharedLoop {
 public:
  template <typename Body>
  void run(Share share, int64_t count, const Body& body) {
    const Share leader{share.thread / 2 * 2, share.threads};
    const Share follower{std::min(leader.thread + 1, share.threads - 1), share.threads};
    const int64_t first = leader.first(count);
    const int64_t last = follower.last(count);
    std::atomic<int64_t>& claimed = claims_[share.thread / 2].count;
    for (int64_t turn = 0; claimed.fetch_add(1, std::memory_order_relaxed) < last - first; ++turn)
      body(share.thread == leader.thread ? first + turn : last - 1 - turn);
  }

 private:
  struct alignas(128) Claims {
    std::atomic<int64_t> count = 0;
  };
  std::vector<Claims> claims_{static_cast<size_t>(thread_count() + 1) / 2};
};

// Calls body(i, thread) for each i below `count`. `cost` is the work of one call.
template <typename Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  if (count <= 1 || cost < kParallelWork / count || thread_count() == 1) {
    for (int64_t i = 0; i < count; ++i) body(i, 0);
    return;
  }
  const int64_t grain = std::clamp<int64_t>(4 * kParallelWork / std::max<int64_t>(cost, 1), 1,
                                            std::max<int64_t>(count / (2 * thread_count()), 1));
  SharedLoop loop;
  run_on_pool(true, [&](Share share) {
    loop.run(share, (count + grain - 1) / grain, [&](int64_t item) {
      for (int64_t i = item * grain; i < std::min(count, (item + 1) * grain); ++i)
        body(i, share.thread);
    });
  });
}

}  // namespace mindcore::cpu
