// Matrix products on muBLAS, and convolutions on top of them.
#pragma once

#include "device/musa/sdk.h"
#include "device/simt/blas_layout.h"

namespace mindcore::musa {

// out = a b, for each matrix of a batch. `out` is not transposed.
struct Gemm {
  McDType dtype;  // float32 or float64
  bool uses_tf32;
  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix out;
  int64_t batch_size;

  // On the current stream.
  void run(const void* a_data, const void* b_data, void* out_data, bool adds_to_out) const;
};

// True if the current card and the SDK can round that dtype to TF32.
bool has_tf32(McDType dtype);

// Both take floats, and no bias. They compute half types in float32.
Kernel make_matmul(const Node& node);
Kernel make_convolution(const Node& node);

}  // namespace mindcore::musa
