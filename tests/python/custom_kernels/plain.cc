// Kernels for test_custom.py.
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <exception>

#define KERNEL(name)                                                            \
  extern "C" int name(int count, void** operands, int* ranks, int64_t** shapes, \
                      const char** dtypes, void*, void*)

KERNEL(Mul) {
  int64_t size = 1;
  for (int axis = 0; axis < ranks[2]; ++axis) size *= shapes[2][axis];
  auto** at = reinterpret_cast<float**>(operands);
  for (int64_t i = 0; i < size; ++i) at[2][i] = at[0][i] * at[1][i];
  return 0;
}

KERNEL(Largest) {
  const auto* x = static_cast<float*>(operands[0]);
  int64_t best = 0;
  for (int64_t i = 0; i < shapes[0][0]; ++i) best = x[i] > x[best] ? i : best;
  *static_cast<float*>(operands[1]) = x[best];
  *static_cast<int64_t*>(operands[2]) = best;
  return 0;
}

// Writes what it was told into its output.
KERNEL(Describe) {
  char text[256] = {};
  char* end = text;
  for (int i = 0; i < count; ++i) {
    end += std::sprintf(end, "%s[", dtypes[i]);
    for (int axis = 0; axis < ranks[i]; ++axis) end += std::sprintf(end, "%ld,", shapes[i][axis]);
    *end++ = ']';
  }
  std::memcpy(operands[count - 1], text, shapes[count - 1][0]);
  return 0;
}

KERNEL(Fail) {
  struct Bad : std::exception {
    const char* what() const noexcept override { return "bad"; }
  };
  const int how = static_cast<int>(*static_cast<float*>(operands[0]));
  if (how == -1) throw Bad();
  if (how == -2) throw how;
  return how;
}
