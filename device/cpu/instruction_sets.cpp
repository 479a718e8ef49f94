// Chooses among the instruction sets at run time.
#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "device/common/status.h"
#include "device/cpu/loops.h"
#include "device/cpu/simd/dispatch.h"

namespace mindcore::cpu {
namespace {

// On Arm the baseline already has NEON.
InstructionSet best_runnable() {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    return InstructionSet::kAvx512;
  }
  // Every processor with AVX2 and FMA has F16C too.
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return InstructionSet::kAvx2;
#endif
  return InstructionSet::kBaseline;
}

InstructionSet best_allowed() {
  const char* setting = std::getenv("MINDCORE_CPU_ISA");
  const std::string_view cap = setting == nullptr ? "" : setting;
  if (cap == "baseline") return InstructionSet::kBaseline;
  if (cap == "avx2") return InstructionSet::kAvx2;
  if (cap == "avx512" || cap.empty()) return InstructionSet::kAvx512;
  plugin::fail(MC_VALUE_ERROR, "MINDCORE_CPU_ISA must be baseline, avx2 or avx512, but is '", cap,
               "'");
}

}  // namespace

InstructionSet instruction_set() {
  static const InstructionSet chosen = std::min(best_runnable(), best_allowed());
  return chosen;
}

MC_DECLARE_TABLE(Loops, chosen_loops)

const Loops& loops() { return chosen_loops(); }

}  // namespace mindcore::cpu
