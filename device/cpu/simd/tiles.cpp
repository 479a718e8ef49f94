#include "device/cpu/simd/tiles.h"

#include <algorithm>

#include "device/cpu/simd/vector.h"

namespace mindcore::cpu::MC_ISA {
namespace {

void fetch_some(Lookahead& ahead) {
  constexpr int64_t kLine = 16;
  for (int64_t lines = ahead.lines_per_tile; lines > 0 && ahead.runs > 0;) {
    int64_t done = ahead.done;
    for (; lines > 0 && done < ahead.length; --lines, done += kLine)
      __builtin_prefetch(ahead.run + done, 0, 2);
    ahead.done = done < ahead.length ? done : 0;
    if (done >= ahead.length) ahead.run += ahead.pitch, --ahead.runs;
  }
}

// Where the rows of one tile after another start.
template <int64_t kRows>
struct TileRows {
  const float* a[kRows];
  float* c[kRows];
};

template <int64_t kVectors, int64_t kStep, int64_t kRows>
[[gnu::always_inline]] inline void multiply_tile(const BlockProduct& product,
                                                 const TileRows<kRows>& rows, const float* b,
                                                 int64_t column, int64_t columns) {
  for (Lookahead& ahead : product.lookaheads) fetch_some(ahead);
  unrolled<kRows>([&](auto i) { __builtin_prefetch(rows.c[i] + column); });

  Vector sums[kRows][kVectors] = {};
  const int64_t* const offsets = product.a.columns;
  const int64_t depth = product.depth;
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k, b += kPanelWidth) {
    Vector right[kVectors];
    unrolled<kVectors>([&](auto j) { right[j] = load(b + j * kWidth); });
    unrolled<kRows>([&, offset = kStep == 0 ? offsets[k] : k * kStep](auto i) {
      const Vector left = splat(rows.a[i][offset]);
      unrolled<kVectors>([&](auto j) { sums[i][j] += left * right[j]; });
    });
  }

  const auto finish = [&](const auto& addend) {
    unrolled<kRows>([&](auto i) {
      float* out = rows.c[i] + column;
      unrolled<kVectors>([&](auto j) {
        const int64_t count = j + 1 < kVectors ? kWidth : columns - j * kWidth;
        store(out + j * kWidth, addend(sums[i][j], out, j * kWidth, count), count);
      });
    });
  };
  if (product.accumulates) {
    finish([](Vector sum, const float* out, int64_t j, int64_t count) {
      return sum + load(out + j, count);
    });
  } else if (product.bias != nullptr) {
    finish([bias = product.bias + column](Vector sum, const float*, int64_t j, int64_t count) {
      return sum + load(bias + j, count);
    });
  } else {
    finish([](Vector sum, const float*, int64_t, int64_t) { return sum; });
  }
}

template <int64_t kRows, int64_t kStep = 0>
[[gnu::flatten, gnu::noinline]] void multiply_rows(const BlockProduct& product, int64_t row) {
  TileRows<kRows> rows;
  unrolled<kRows>([&](auto i) {
    rows.a[i] = product.a.data + product.a.rows[row + i] + (kStep == 0 ? 0 : product.a.columns[0]);
    rows.c[i] = product.c + product.c_rows[row + i];
  });
  const float* b = product.b.data;
  int64_t column = 0;
  for (; column + kPanelWidth <= product.columns; column += kPanelWidth, b += product.b.pitch)
    multiply_tile<2, kStep>(product, rows, b, column, kPanelWidth);
  if (const int64_t rest = product.columns - column; rest > kWidth) {
    multiply_tile<2, kStep>(product, rows, b, column, rest);
  } else if (rest > 0) {
    multiply_tile<1, kStep>(product, rows, b, column, rest);
  }
}

void multiply(const BlockProduct& product) {
  const auto multiply_whole = product.a_step == 1           ? multiply_rows<kTileRows, 1>
                              : product.a_step == kTileRows ? multiply_rows<kTileRows, kTileRows>
                              : product.a_step == kPanelWidth
                                  ? multiply_rows<kTileRows, kPanelWidth>
                                  : multiply_rows<kTileRows>;
  for (int64_t row = 0, rows = 0; row < product.rows; row += rows) {
    // Fewer than four rows cannot keep the arithmetic busy, so seven to nine are split evenly.
    const int64_t left = product.rows - row;
    rows = left > kTileRows && left < kTileRows + 4 ? 4 : std::min(left, kTileRows);
    if (rows == kTileRows) multiply_whole(product, row);
    unrolled<kTileRows - 1>([&](auto i) {
      if (rows == i + 1) multiply_rows<i + 1>(product, row);
    });
  }
}

// How many of the first offsets, up to `most`, follow each other in memory.
int64_t dense_run(const int64_t* offsets, int64_t most) {
  int64_t count = 1;
  while (count < most && offsets[count] == offsets[0] + count) ++count;
  return count;
}

float* place_in(Panels panels, int64_t row, int64_t column) {
  return panels.data + column / kPanelWidth * panels.pitch + row * kPanelWidth +
         column % kPanelWidth;
}

// A few rows at a time, so that both sides move through memory in order.
void pack_dense_rows(Panels to, TabledMatrix from, int64_t rows, int64_t columns) {
  constexpr int64_t kRowsAtOnce = 8;
  for (int64_t first = 0; first < rows; first += kRowsAtOnce) {
    const int64_t last = std::min(rows, first + kRowsAtOnce);
    for (int64_t column = 0; column < columns; column += kPanelWidth) {
      const float* source = from.data + from.columns[0] + column;
      const int64_t count = columns - column;
      for (int64_t row = first; row < last; ++row) {
        float* out = place_in(to, row, column);
        __builtin_prefetch(source + from.rows[std::min(row + kRowsAtOnce, rows - 1)]);
        store(out, load(source + from.rows[row], count));
        if (count > kWidth)
          store(out + kWidth, load(source + from.rows[row] + kWidth, count - kWidth));
      }
    }
  }
}

// One vector's worth of columns. The next lie `to_next` floats on.
[[gnu::flatten]] void pack_columns(float* to, TabledMatrix from, int64_t rows, int64_t columns,
                                   int64_t dense_rows, int64_t to_next) {
  if (dense_run(from.columns, columns) == columns) {
    for (int64_t row = 0; row < rows; ++row)
      store(to + row * kPanelWidth, load(from.data + from.rows[row] + from.columns[0], columns));
    return;
  }
  const float* sources[kWidth];  // The last column fills the spare lanes.
  unrolled<kWidth>(
      [&](auto j) { sources[j] = from.data + from.columns[std::min<int64_t>(j, columns - 1)]; });
  for (int64_t row = 0, run = 0; row < rows; row += run, to += run * kPanelWidth) {
    const int64_t offset = from.rows[row];
    run = row + kWidth <= dense_rows ? kWidth
                                     : dense_run(from.rows + row, std::min(kWidth, rows - row));
    Vector square[kWidth];
    if (run == kWidth) {
      unrolled<kWidth>([&](auto j) { __builtin_prefetch(sources[j] + offset + to_next); });
      unrolled<kWidth>([&](auto j) { square[j] = load(sources[j] + offset); });
      transpose(square);
      unrolled<kWidth>([&](auto i) { store(to + i * kPanelWidth, square[i]); });
    } else if (run >= kWidth / 2) {
      unrolled<kWidth>([&](auto j) { square[j] = load(sources[j] + offset, run); });
      transpose(square);
      unrolled<kWidth>([&](auto i) {
        if (i < run) store(to + i * kPanelWidth, square[i]);
      });
    } else {
      run = 1;
      unrolled<kWidth>([&](auto j) { to[j] = sources[j][offset]; });
    }
  }
}

void pack_panels(Panels to, TabledMatrix from, int64_t rows, int64_t columns) {
  if (dense_run(from.columns, columns) == columns) return pack_dense_rows(to, from, rows, columns);
  const int64_t dense_rows = dense_run(from.rows, rows);
  for (int64_t column = 0; column < columns; column += kWidth) {
    pack_columns(
        place_in(to, 0, column), {from.data, from.rows, from.columns + column}, rows,
        std::min(kWidth, columns - column), dense_rows,
        column + kWidth < columns ? from.columns[column + kWidth] - from.columns[column] : 0);
  }
}

void pack_tile_rows(Panels to, TabledMatrix from, int64_t rows, int64_t columns) {
  constexpr int64_t kAhead = 12;
  constexpr int64_t kCopied = 8;  // The next column overwrites what is too much.
  for (int64_t first = 0, count = 0; first < rows; first += count) {
    // Whole tiles, unless the run ends with the rows.
    const int64_t run = dense_run(from.rows + first, rows - first);
    count = first + run == rows ? run : std::max(run / kTileRows * kTileRows, kTileRows);
    count = std::min(count, rows - first);
    for (int64_t k = 0; k < columns; ++k) {
      const float* source = from.data + from.columns[k] + from.rows[first];
      const float* later =
          from.data + from.columns[std::min(k + kAhead, columns - 1)] + from.rows[first];
      float* out = to.data + first / kTileRows * to.pitch + k * kTileRows;
      if (run < count) {
        for (int64_t i = 0; i < count; ++i)
          out[i] = from.data[from.columns[k] + from.rows[first + i]];
        continue;
      }
      int64_t i = 0;
      for (; i + kCopied <= run && i < count; i += kTileRows, out += to.pitch) {
        __builtin_prefetch(later + i);
        std::memcpy(out, source + i, kCopied * sizeof(float));
      }
      for (; i + kTileRows <= count; i += kTileRows, out += to.pitch) {
        __builtin_prefetch(later + i + kTileRows - 1);
        std::memcpy(out, source + i, kTileRows * sizeof(float));
      }
      for (; i < count; ++i) *out++ = source[i];
    }
  }
}

[[gnu::flatten]] void transpose_matrix(float* to, int64_t to_pitch, const float* from,
                                       int64_t from_pitch, int64_t rows, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kWidth) {
    for (int64_t row = 0; row < rows; row += kWidth) {
      Vector square[kWidth];
      unrolled<kWidth>([&](auto i) {
        square[i] =
            load(from + std::min(row + i, rows - 1) * from_pitch + column, columns - column);
      });
      transpose(square);
      unrolled<kWidth>([&](auto j) {
        if (column + j < columns) store(to + (column + j) * to_pitch + row, square[j], rows - row);
      });
    }
  }
}

// NOLINTNEXTLINE(readability-non-const-parameter): the lambda writes through it
[[gnu::flatten]] void dot_rows(float* out, const float* matrix, int64_t pitch, const float* vector,
                               int64_t rows, int64_t depth) {
  constexpr int64_t kRows = 4;
  constexpr int64_t kLongestSum = 4096;  // in one accumulator, for accuracy
  for (int64_t row = 0; row < rows; row += kRows) {
    const float* lines[kRows];
    unrolled<kRows>([&](auto i) { lines[i] = matrix + std::min(row + i, rows - 1) * pitch; });
    Vector totals[kRows] = {};
    for (int64_t first = 0; first < depth; first += kLongestSum) {
      Vector sums[kRows] = {};
      const auto add = [&](int64_t k, int64_t count) {
        const Vector factor = load(vector + k, count);
        unrolled<kRows>([&](auto i) { sums[i] += load(lines[i] + k, count) * factor; });
      };
      const int64_t last = std::min(depth, first + kLongestSum);
      int64_t k = first;
      for (; k + kWidth <= last; k += kWidth) add(k, kWidth);
      if (k < last) add(k, last - k);
      unrolled<kRows>([&](auto i) { totals[i] += sums[i]; });
    }
    unrolled<kRows>([&](auto i) {
      if (row + i < rows) out[row + i] = sum_of_lanes(totals[i]);
    });
  }
}

[[gnu::flatten]] void sum_rows(float* out, const float* matrix, int64_t pitch, const float* vector,
                               int64_t rows, int64_t columns) {
  constexpr int64_t kRows = 8;
  std::fill_n(out, columns, 0);
  const auto add = [&](auto count, int64_t row) {
    for (int64_t column = 0; column < columns; column += kWidth) {
      Vector sum{};
      unrolled<count>([&](auto i) {
        sum += vector[row + i] * load(matrix + (row + i) * pitch + column, columns - column);
      });
      store(out + column, sum + load(out + column, columns - column), columns - column);
    }
  };
  int64_t row = 0;
  for (; row + kRows <= rows; row += kRows) add(std::integral_constant<int64_t, kRows>(), row);
  for (; row < rows; ++row) add(std::integral_constant<int64_t, 1>(), row);
}

}  // namespace

constinit const TileKernels kTileKernels = {kPanelWidth,      multiply, pack_panels, pack_tile_rows,
                                            transpose_matrix, dot_rows, sum_rows};

}  // namespace mindcore::cpu::MC_ISA
