// The innermost work of every float32 matrix product and convolution.
#pragma once

#include <cstdint>
#include <span>

#include "device/cpu/simd/dispatch.h"

namespace mindcore::cpu {

// A tile of the result, which lies in registers, has this many rows and is one panel wide.
inline constexpr int64_t kTileRows = 6;

// Element (i, j) is data[rows[i] + columns[j]]. That fits any strides, and also the patches of an
// image, which so need no unfolding.
struct TabledMatrix {
  const float* data;
  const int64_t* rows;
  const int64_t* columns;
};

// A matrix cut into dense strips of `panel_width` columns, which start `pitch` floats apart. Each
// row of the last is padded to whole vectors.
struct Panels {
  float* data;
  int64_t pitch;
};

// Evenly spaced runs of memory that the caller will need next. A product fetches a few cache lines
// of them before each tile, so that their latency hides behind its arithmetic.
struct Lookahead {
  const float* run = nullptr;
  int64_t runs = 0;
  int64_t pitch = 0;
  int64_t length = 0;
  int64_t lines_per_tile = 0;
  int64_t done = 0;  // of the present run
};

// One that is used up after so many tiles.
Lookahead look_ahead(const float* first, int64_t runs, int64_t pitch, int64_t length,
                     int64_t tiles);
int64_t count_tiles(int64_t rows, int64_t columns);

// c = a b + bias, or c += a b. It is quickest if six rows of `a` fit well into the first-level
// cache, and `b` into the second.
struct BlockProduct {
  int64_t rows;
  int64_t columns;
  int64_t depth;
  TabledMatrix a;
  Panels b;
  float* c;
  const int64_t* c_rows;  // Each is dense. They may overlap if it accumulates.
  bool accumulates = false;
  const float* bias = nullptr;  // one for each column
  // If not 0, a's columns lie this far apart, which saves looking them up.
  int64_t a_step = 0;
  std::span<Lookahead> lookaheads = {};
};

struct TileKernels {
  int64_t panel_width;  // two vectors
  void (*multiply)(const BlockProduct& product);
  void (*pack_panels)(Panels to, TabledMatrix from, int64_t rows, int64_t columns);
  // For a left operand whose columns lie far apart. Each tile's rows become a strip, in which the
  // columns follow each other. The strips need room for one column more.
  void (*pack_tile_rows)(Panels to, TabledMatrix from, int64_t rows, int64_t columns);
  // `from` has that many rows and columns.
  void (*transpose)(float* to, int64_t to_pitch, const float* from, int64_t from_pitch,
                    int64_t rows, int64_t columns);
  // out[i] is the dot product of `vector` and the matrix's row i.
  void (*dot_rows)(float* out, const float* matrix, int64_t pitch, const float* vector,
                   int64_t rows, int64_t depth);
  // The sum of the matrix's rows, each times its element of `vector`.
  void (*sum_rows)(float* out, const float* matrix, int64_t pitch, const float* vector,
                   int64_t rows, int64_t columns);
};

MC_DECLARE_TABLE(TileKernels, tile_kernels)

}  // namespace mindcore::cpu
