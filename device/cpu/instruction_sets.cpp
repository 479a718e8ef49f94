// Chooses among the compiled copies of loops.cpp at run time.
#include <cstdlib>
#include <string_view>
#include <vector>

#include "device/common/status.h"
#include "device/cpu/loops.h"

namespace mindcore::cpu {

namespace baseline {
extern const Loops kLoops;
}
namespace avx2 {
extern const Loops kLoops;
}
namespace avx512 {
extern const Loops kLoops;
}

namespace {

// From the slowest. On Arm the baseline already has NEON.
std::vector<const Loops*> runnable_loops() {
  std::vector<const Loops*> runnable = {&baseline::kLoops};
#ifdef __x86_64__
  // Every processor with AVX2 and FMA has F16C too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    runnable.push_back(&avx2::kLoops);
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    runnable.push_back(&avx512::kLoops);
  }
#endif
  return runnable;
}

const Loops& choose_loops() {
  const char* setting = std::getenv("MINDCORE_CPU_ISA");
  const std::string_view cap = setting == nullptr || *setting == 0 ? "avx512" : setting;
  if (cap != "baseline" && cap != "avx2" && cap != "avx512") {
    plugin::fail(MC_VALUE_ERROR, "MINDCORE_CPU_ISA must be baseline, avx2 or avx512, but is '", cap,
                 "'");
  }
  const std::vector<const Loops*> runnable = runnable_loops();
  for (const Loops* candidate : runnable) {
    if (candidate->instruction_set == cap) return *candidate;
  }
  return *runnable.back();
}

}  // namespace

const Loops& loops() {
  static const Loops& chosen = choose_loops();
  return chosen;
}

}  // namespace mindcore::cpu
