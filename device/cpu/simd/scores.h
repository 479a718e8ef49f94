// What attention does to a block of scores between its matrix products.
#pragma once

#include <cstdint>

#include "device/api/mindcore_device.h"
#include "device/cpu/simd/tiles.h"

namespace mindcore::cpu {

// A row for each query, and a column for each key. Rows have room for whole vectors.
struct ScoreBlock {
  float* data;
  int64_t pitch;
  int64_t rows;
  int64_t columns;

  float* row(int64_t i) const { return data + i * pitch; }
};

// An operand for each score. Its rows are dense, or one element each.
template <typename T>
struct Spread {
  const T* data;
  int64_t pitch;
  bool has_columns;
};

struct SoftmaxOptions {
  int64_t first_row_keys;  // Row i sees this many keys and i more. The others get the weight 0.
  bool zeroes_blind_rows;  // those whose scores are all -inf, which otherwise become NaN
  int64_t keys;            // The block may lack columns that no row sees.
  bool may_trim;           // leave out the last columns, where all their weights are 0
  float* log_sum_exp;      // of each row, or null
};

struct ScoreKernels {
  // scores = scores op operand, for MC_ADD, MC_SUB, MC_MUL and MC_DIV.
  void (*combine)(ScoreBlock scores, McOpcode opcode, Spread<float> operand);
  // Sets the scores whose flag equals `chosen`.
  void (*fill)(ScoreBlock scores, Spread<uint8_t> flags, bool chosen, float value);
  // Turns scores into weights, and gives the number of columns that those have.
  int64_t (*softmax)(ScoreBlock scores, const SoftmaxOptions& options);
  // Turns the weights' cotangent into the scores'. Both blocks have one shape and pitch.
  void (*softmax_grad)(ScoreBlock cotangent, const float* weights);
  // The padding counts too, so it may be somewhat more.
  float (*sum_of_magnitudes)(Panels matrix, int64_t rows, int64_t columns);
};

MC_DECLARE_TABLE(ScoreKernels, score_kernels)

}  // namespace mindcore::cpu
