// The OpenMP pool, which our kernels share with oneDNN.
#pragma once

#include <omp.h>

#include <cstdint>

namespace mindcore::cpu {

// OMP_NUM_THREADS if it is set; else the cores that the affinity mask and the cgroup quota allow.
int thread_count();
// Caps that count, for a process that shares its cores.
void limit_threads(int most);

// OpenMP keeps the team size per calling thread, so each entry point of the plugin calls this.
void size_pool_for_this_thread();

// Below this many element operations, waking the pool costs more than it saves.
inline constexpr int64_t kParallelWork = int64_t{1} << 16;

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

// Calls body(share) on every thread, or once if `parallel` is false. The body must not throw.
template <typename Body>
void run_on_pool(bool parallel, const Body& body) {
  if (!parallel || thread_count() == 1) return body(Share{});
#pragma omp parallel num_threads(thread_count())
  body(Share{omp_get_thread_num(), omp_get_num_threads()});
}

// Calls body(i, thread) for each i below `count`. `cost` is the work of one call.
template <typename Body>
void parallel_for(int64_t count, int64_t cost, const Body& body) {
  run_on_pool(count > 1 && cost >= kParallelWork / count, [&](Share share) {
    for (int64_t i = share.first(count), last = share.last(count); i < last; ++i)
      body(i, share.thread);
  });
}

}  // namespace mindcore::cpu
