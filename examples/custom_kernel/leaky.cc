// A leaky ReLU and its gradient for the CPU, on float32.
#include <cstdint>
#include <cstring>

// Gives dy where x is positive, and a tenth of it elsewhere. With dy = x, that is the function.
extern "C" int Leaky(int count, void** operands, int* ranks, int64_t** shapes, const char** dtypes,
                     void* /*stream*/, void* /*extra*/) {
  for (int i = 0; i < count; ++i) {
    if (std::strcmp(dtypes[i], "float32") != 0) return 1;
  }
  int64_t size = 1;
  for (int axis = 0; axis < ranks[2]; ++axis) size *= shapes[2][axis];
  const auto* x = static_cast<const float*>(operands[0]);
  const auto* dy = static_cast<const float*>(operands[1]);
  auto* y = static_cast<float*>(operands[2]);
  for (int64_t i = 0; i < size; ++i) y[i] = x[i] > 0 ? dy[i] : dy[i] / 10;
  return 0;
}
