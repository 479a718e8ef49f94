// Each source file of this folder is compiled once per instruction set, with MC_ISA naming the
// namespace, and fills in a table of functions that its header declares. The rest of the plugin,
// which is compiled once, decides on blocks and threads.
#pragma once

namespace mindcore::cpu {

enum class InstructionSet { kBaseline, kAvx2, kAvx512 };

// The best that this processor runs, capped by the variable MINDCORE_CPU_ISA.
InstructionSet instruction_set();

}  // namespace mindcore::cpu

// Declares each instruction set's `const Table kTable`, and `accessor()`, which picks one.
// NOLINTBEGIN(bugprone-macro-parentheses)
#define MC_DECLARE_TABLE(Table, accessor)             \
  namespace baseline {                                \
  extern const Table k##Table;                        \
  }                                                   \
  namespace avx2 {                                    \
  extern const Table k##Table;                        \
  }                                                   \
  namespace avx512 {                                  \
  extern const Table k##Table;                        \
  }                                                   \
  inline const Table& accessor() {                    \
    static const Table& chosen = MC_CHOOSE(k##Table); \
    return chosen;                                    \
  }

#ifdef __x86_64__
#define MC_CHOOSE(name)                                        \
  (instruction_set() == InstructionSet::kAvx512 ? avx512::name \
   : instruction_set() == InstructionSet::kAvx2 ? avx2::name   \
                                                : baseline::name)
#else
#define MC_CHOOSE(name) baseline::name
#endif
// NOLINTEND(bugprone-macro-parentheses)
