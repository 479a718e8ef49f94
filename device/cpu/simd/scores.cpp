#include "device/cpu/simd/scores.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "device/cpu/scalar_math.h"
#include "device/cpu/simd/vector.h"

namespace mindcore::cpu::MC_ISA {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kUnderflow = -104;  // Below it, exp() is 0.

int64_t whole_vectors(int64_t count) { return (count + kWidth - 1) / kWidth * kWidth; }

// NaN may get lost.
Vector greater_of(Vector a, Vector b) { return a > b ? a : b; }

// Every lane gets the result.
Vector across_lanes(Vector vector, const auto& merge) {
  unrolled<std::countr_zero(uint64_t{kWidth})>([&](auto round) {
    static constexpr int64_t kDistance = 1 << decltype(round)::value;
    vector = merge(vector, shuffled(vector, vector, [](int64_t i) { return i ^ kDistance; }));
  });
  return vector;
}

// Merges term(0), term(kWidth) and so on, in two chains so that they overlap.
Vector reduce(int64_t count, Vector start, const auto& merge, const auto& term) {
  Vector even = start;
  Vector odd = start;
  int64_t j = 0;
  for (; j + kWidth < count; j += 2 * kWidth) {
    even = merge(even, term(j));
    odd = merge(odd, term(j + kWidth));
  }
  return across_lanes(merge(j < count ? merge(even, term(j)) : even, odd), merge);
}

Vector sum(int64_t count, const auto& term) {
  const auto add = [](Vector a, Vector b) { return a + b; };
  return reduce(count, Vector{}, add, term);
}

// Fills the rest of the row's last vector.
void pad(float* row, int64_t count, float value) {
  const int64_t last = whole_vectors(count) - kWidth;
  Integers lanes;
  unrolled<kWidth>([&](auto i) { lanes[i()] = i; });
  store(row + last, lanes < static_cast<int32_t>(count - last) ? load(row + last) : splat(value));
}

template <typename T>
void update(ScoreBlock scores, Spread<T> operand, const auto& formula) {
  for (int64_t i = 0; i < scores.rows; ++i) {
    float* __restrict row = scores.row(i);
    const T* __restrict other = operand.data + i * operand.pitch;
    if (operand.has_columns) {
      for (int64_t j = 0; j < scores.columns; ++j) row[j] = formula(row[j], other[j]);
    } else {
      const T shared = *other;
      for (int64_t j = 0; j < scores.columns; ++j) row[j] = formula(row[j], shared);
    }
  }
}

void combine(ScoreBlock scores, McOpcode opcode, Spread<float> operand) {
  if (opcode == MC_ADD) update(scores, operand, [](float a, float b) { return a + b; });
  if (opcode == MC_SUB) update(scores, operand, [](float a, float b) { return a - b; });
  if (opcode == MC_MUL) update(scores, operand, [](float a, float b) { return a * b; });
  if (opcode == MC_DIV) update(scores, operand, [](float a, float b) { return a / b; });
}

// By bits, because a choice would become a masked store, which is slow on AMD's processors.
void fill(ScoreBlock scores, Spread<uint8_t> flags, bool chosen, float value) {
  update(scores, flags, [=](float score, uint8_t flag) {
    const int32_t mask = -static_cast<int32_t>((flag != 0) == chosen);
    return std::bit_cast<float>((std::bit_cast<int32_t>(value) & mask) |
                                (std::bit_cast<int32_t>(score) & ~mask));
  });
}

// Gives how many weights it has written. The others are 0.
int64_t softmax_of_row(float* row, int64_t count, const SoftmaxOptions& options, int64_t index) {
  pad(row, count, -kInfinity);
  count = whole_vectors(count);
  const auto element = [&](int64_t j) { return load(row + j); };
  const float peak = reduce(count, splat(-kInfinity), greater_of, element)[0];
  const bool is_blind = peak == -kInfinity && options.zeroes_blind_rows;
  const float shift = is_blind ? 0 : peak;
  for (; count > kWidth; count -= kWidth) {
    const Vector has_weight = element(count - kWidth) - shift < kUnderflow ? Vector{} : splat(1);
    if (across_lanes(has_weight, greater_of)[0] != 0) break;
  }

  for (int64_t j = 0; j < count; ++j) row[j] = exp(row[j] - shift);
  const float total = sum(count, element)[0];
  if (options.log_sum_exp != nullptr) options.log_sum_exp[index] = peak + log(total);
  if (std::isnan(total)) {
    std::fill_n(row, options.keys, total);
    return options.keys;
  }
  const float factor = is_blind ? 0 : 1 / total;
  for (int64_t j = 0; j < count; j += kWidth) store(row + j, element(j) * factor);
  return count;
}

[[gnu::flatten]] int64_t softmax(ScoreBlock scores, const SoftmaxOptions& options) {
  int64_t width = options.may_trim ? 0 : options.keys;
  for (int64_t i = 0; i < scores.rows; ++i) {
    const int64_t seen = std::min(scores.columns, options.first_row_keys + i);
    const int64_t written = softmax_of_row(scores.row(i), seen, options, i);
    for (int64_t j = whole_vectors(written); j < width; j += kWidth)
      store(scores.row(i) + j, Vector{});
    for (width = whole_vectors(width); width < written; width += kWidth) {
      for (int64_t earlier = 0; earlier < i; ++earlier)
        store(scores.row(earlier) + width, Vector{});
    }
  }
  return std::min(width, options.keys);
}

[[gnu::flatten]] void softmax_grad(ScoreBlock cotangent, const float* weights) {
  for (int64_t i = 0; i < cotangent.rows; ++i, weights += cotangent.pitch) {
    float* row = cotangent.row(i);
    const int64_t count = cotangent.columns;
    const Vector mean = sum(
        count, [&](int64_t j) { return load(row + j, count - j) * load(weights + j, count - j); });
    for (int64_t j = 0; j < count; j += kWidth)
      store(row + j, load(weights + j) * (load(row + j) - mean));
  }
}

[[gnu::flatten]] float sum_of_magnitudes(Panels matrix, int64_t rows, int64_t columns) {
  float total = 0;
  for (int64_t column = 0; column < columns; column += kWidth) {
    const float* strip = matrix.data + column / kPanelWidth * matrix.pitch + column % kPanelWidth;
    total += sum(rows * kWidth, [&](int64_t j) {
      const Vector values = load(strip + j * (kPanelWidth / kWidth));
      return greater_of(values, -values);
    })[0];
  }
  return total;
}

}  // namespace

constinit const ScoreKernels kScoreKernels = {combine, fill, softmax, softmax_grad,
                                              sum_of_magnitudes};

}  // namespace mindcore::cpu::MC_ISA
