// Windows that treat each channel of a channels-last image by itself, one row of results at a time.
#pragma once

#include <cstdint>

#include "device/cpu/simd/dispatch.h"

namespace mindcore::cpu {

// Two offsets, in floats.
struct Term {
  int64_t a;
  int64_t b;
};

struct Terms {
  const Term* first;
  const Term* last;

  const Term* begin() const { return first; }
  const Term* end() const { return last; }
};

// The terms of result i are the sums of each of `rows` and each of columns[i]. Padding has none.
struct Stencil {
  Terms rows;
  const Terms* columns;
  int64_t results;
  int64_t channels;
};

struct StencilKernels {
  // out[i] = start[i * start_pitch] + the sum of a[term.a] * b[term.b]. `start` may be null.
  void (*sum_products)(const Stencil& stencil, float* out, const float* a, const float* b,
                       const float* start, int64_t start_pitch);
  // The greatest x[term.a] and its term.b, as the op max_pool defines them.
  void (*find_maxima)(const Stencil& stencil, float* out, int32_t* positions, const float* x);
};

MC_DECLARE_TABLE(StencilKernels, stencil_kernels)

}  // namespace mindcore::cpu
