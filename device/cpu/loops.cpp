// Compiled once per instruction set, with MC_ISA naming the namespace. The build renames Eigen's
// namespace too, so that no AVX copy of an inline function can stand in for a baseline one.
// The compiler vectorises these loops. An element's result never depends on its position.
#include "device/cpu/loops.h"

#include <Eigen/Core>
#include <cstring>
#ifdef __AVX2__
#include <immintrin.h>
#endif

#include "device/cpu/scalar_math.h"

namespace mindcore::cpu::MC_ISA {
namespace {

// Stored as a byte that is 0 or 1.
enum class Flag : uint8_t {};

// Calls `use` with a value of the C++ type that stores the dtype.
template <typename Use>
auto with_type(McDType dtype, const Use& use) {
  // clang-format off
  switch (dtype) {
    case MC_BOOL:     return use(Flag{});
    case MC_INT8:     return use(int8_t{});
    case MC_INT16:    return use(int16_t{});
    case MC_INT32:    return use(int32_t{});
    case MC_INT64:    return use(int64_t{});
    case MC_UINT8:    return use(uint8_t{});
    case MC_UINT16:   return use(uint16_t{});
    case MC_UINT32:   return use(uint32_t{});
    case MC_UINT64:   return use(uint64_t{});
    case MC_FLOAT16:  return use(Eigen::half{});
    case MC_BFLOAT16: return use(Eigen::bfloat16{});
    case MC_FLOAT32:  return use(float{});
    default:          return use(double{});
  }
  // clang-format on
}

// For loops that only move elements.
template <typename Use>
auto with_word(int64_t item_size, const Use& use) {
  if (item_size == 1) return use(uint8_t{});
  if (item_size == 2) return use(uint16_t{});
  return item_size == 4 ? use(uint32_t{}) : use(uint64_t{});
}

template <typename T, typename... Choices>
constexpr bool kIsOneOf = (std::is_same_v<T, Choices> || ...);
template <typename T>
constexpr bool kIsHalf = kIsOneOf<T, Eigen::half, Eigen::bfloat16>;
template <typename T>
constexpr bool kIsComputed = kIsOneOf<T, float, double, int32_t, int64_t, uint64_t>;

template <McOpcode opcode>
struct Row;
#define DEFINE_ROW(opcode, name, arity, domain, formula)          \
  template <>                                                     \
  struct Row<opcode> {                                            \
    static constexpr int kArity = arity;                          \
    static constexpr McDomain kDomain = domain;                   \
    static auto of(const auto& a, [[maybe_unused]] const auto& b, \
                   [[maybe_unused]] const auto& c) {              \
      return formula;                                             \
    }                                                             \
  };
MC_ELEMENTWISE_OPS(DEFINE_ROW)  // NOLINT(misc-redundant-expression): a != a finds NaN
#undef DEFINE_ROW

template <McOpcode opcode, typename T>
void map_loop(void* out, const void* a, const void* b, const void* c, int64_t count) {
  using Op = Row<opcode>;
  using First = std::conditional_t<Op::kDomain == MC_SELECTION, uint8_t, T>;
  using Result = std::conditional_t<Op::kDomain == MC_COMPARISON, uint8_t, T>;
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) {
    const First x = static_cast<const First*>(a)[i];
    const T y = Op::kArity > 1 ? static_cast<const T*>(b)[i] : T{};
    const T z = Op::kArity > 2 ? static_cast<const T*>(c)[i] : T{};
    static_cast<Result*>(out)[i] = static_cast<Result>(Op::of(x, y, z));
  }
}

// The formula over Eigen's packets. The tail is padded, so that it meets the same arithmetic.
template <McOpcode opcode>
[[gnu::flatten]] void vector_math_loop(void* out, const void* a, const void* /*b*/,
                                       const void* /*c*/, int64_t count) {
  constexpr int64_t kWidth = 16;
  using Block = Eigen::Array<float, kWidth, 1>;
  const auto evaluate = [](const Block& block) -> Block { return Row<opcode>::of(block, 0, 0); };
  const auto* from = static_cast<const float*>(a);
  auto* to = static_cast<float*>(out);
  for (; count >= kWidth; count -= kWidth, from += kWidth, to += kWidth) {
    Block::Map(to) = evaluate(Block::Map(from));
  }
  if (count > 0) {
    Block tail = Block::Zero();
    std::memcpy(tail.data(), from, count * sizeof(float));
    tail = evaluate(tail);
    std::memcpy(to, tail.data(), count * sizeof(float));
  }
}

template <McOpcode opcode>
MapLoop find_row_loop(McDType dtype) {
  constexpr McDomain kDomain = Row<opcode>::kDomain;
  if constexpr (kDomain == MC_SELECTION) {
    return with_word(mc_item_size(dtype),
                     []<typename T>(T) -> MapLoop { return map_loop<opcode, T>; });
  } else {
    return with_type(dtype, []<typename T>(T) -> MapLoop {
      constexpr bool kIsFloat = std::is_floating_point_v<T>;
      constexpr bool kInDomain =
          kDomain == MC_ON_FLOATS
              ? kIsFloat
              : !(kIsFloat && (kDomain == MC_ON_BITS || kDomain == MC_ON_INTEGERS));
      constexpr bool kHasPackets = opcode == MC_SIN || opcode == MC_COS;
      if constexpr (std::is_same_v<T, float> && kHasPackets) {
        return vector_math_loop<opcode>;
      } else if constexpr (kIsComputed<T> && kInDomain) {
        return map_loop<opcode, T>;
      } else if constexpr (std::is_same_v<T, Flag> && kDomain == MC_ON_BITS) {
        return map_loop<opcode, uint8_t>;
      } else {
        return nullptr;
      }
    });
  }
}

MapLoop find_map(McOpcode opcode, McDType dtype) {
#define CASE_OF_ROW(opcode, name, arity, domain, formula) \
  case opcode:                                            \
    return find_row_loop<opcode>(dtype);
  switch (opcode) {
    MC_ELEMENTWISE_OPS(CASE_OF_ROW)
    default:
      return nullptr;
  }
#undef CASE_OF_ROW
}

template <typename To, typename From>
To convert(From value) {
  if constexpr (std::is_same_v<From, Flag>) {
    return convert<To>(static_cast<uint8_t>(value));
  } else if constexpr (kIsHalf<From>) {
    return convert<To>(static_cast<float>(value));
  } else if constexpr (std::is_same_v<To, Flag>) {
    return static_cast<Flag>(value != 0);
  } else if constexpr (kIsHalf<To>) {
    return To(static_cast<float>(value));
  } else if constexpr (std::is_integral_v<To> && std::is_floating_point_v<From>) {
    return saturated<To>(value);
  } else {
    return static_cast<To>(value);
  }
}

template <typename To, typename From>
void cast_loop(void* out, const void* a, const void* /*b*/, const void* /*c*/, int64_t count) {
#pragma GCC ivdep
  for (int64_t i = 0; i < count; ++i) {
    static_cast<To*>(out)[i] = convert<To>(static_cast<const From*>(a)[i]);
  }
}

MapLoop find_cast(McDType from, McDType to) {
  return with_type(from, [to]<typename From>(From) {
    return with_type(to, []<typename To>(To) -> MapLoop { return cast_loop<To, From>; });
  });
}

template <McOpcode fold, typename T>
T folded(T a, T b) {
  return static_cast<T>(Row<fold>::of(a, b, b));
}

template <McOpcode fold, typename T>
void fold_into(T* __restrict totals, const T* __restrict values, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) totals[i] = folded<fold>(totals[i], values[i]);
}

template <McOpcode fold, typename T>
[[gnu::always_inline]] inline T fold_wide_row(const T* values, int64_t count) {
  alignas(MC_ALIGNMENT) T lanes[kRowLanes];  // NOLINT(*-c-arrays)
  const auto halve = [&](int64_t from, int64_t to) {
#pragma GCC unroll 4
    for (int64_t half = from / 2; half >= to; half /= 2) fold_into<fold>(lanes, lanes + half, half);
  };
  if (count < kTailLanes) {  // as if the missing lanes were neutral
    std::memcpy(lanes, values, count * sizeof(T));
    for (int64_t half = kTailLanes / 2; half >= 1; half /= 2)
      fold_into<fold>(lanes, lanes + half, std::min(half, count - half));
    return lanes[0];
  }
  int64_t taken = kTailLanes;
  if (count >= kRowLanes) {
    std::memcpy(lanes, values, kRowLanes * sizeof(T));
    for (taken = kRowLanes; taken + kRowLanes <= count; taken += kRowLanes)
      fold_into<fold>(lanes, values + taken, kRowLanes);
    halve(kRowLanes, kTailLanes);
  } else {
    std::memcpy(lanes, values, kTailLanes * sizeof(T));
  }
  for (; taken + kTailLanes <= count; taken += kTailLanes)
    fold_into<fold>(lanes, values + taken, kTailLanes);
  fold_into<fold>(lanes, values + taken, count - taken);
  halve(kTailLanes, 1);
  return lanes[0];
}

template <McOpcode fold, typename T, typename Total>
void reduce_rows(void* accumulators, const void* tile, int64_t rows, int64_t columns, bool wide) {
  auto* totals = static_cast<Total*>(accumulators);
  const auto* values = static_cast<const T*>(tile);
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    Total total = totals[row];
    if (wide) {
      total = folded<fold, Total>(total, fold_wide_row<fold>(values, columns));
    } else {
      for (int64_t i = 0; i < columns; ++i) total = folded<fold, Total>(total, values[i]);
    }
    totals[row] = total;
  }
}

template <McOpcode fold, typename T, typename Total>
void reduce_columns(void* accumulators, const void* tile, int64_t rows, int64_t columns,
                    bool wide) {
  auto* totals = static_cast<Total*>(accumulators);
  const auto* values = static_cast<const T*>(tile);
  const int64_t count = rows * columns;
  const int64_t width = wide ? columns : std::min(count, 4 * kWideRow / columns * columns);
  alignas(MC_ALIGNMENT) T lanes[kMostReducedColumns];  // NOLINT(*-c-arrays)
  if (width < count) {
    std::memcpy(lanes, values, width * sizeof(T));
    for (int64_t taken = width; taken < count; taken += width)
      fold_into<fold>(lanes, values + taken, std::min(width, count - taken));
    values = lanes;
  }
  for (int64_t taken = 0; taken < width; taken += columns) {
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i)
      totals[i] = folded<fold, Total>(totals[i], values[taken + i]);
  }
}

template <McOpcode fold>
ReduceLoop find_fold(McDType dtype, bool per_row) {
  return with_type(dtype, [per_row]<typename T>(T) -> ReduceLoop {
    if constexpr (kIsComputed<T>) {
      using Total = std::conditional_t<fold == MC_ADD && std::is_same_v<T, float>, double, T>;
      return per_row ? reduce_rows<fold, T, Total> : reduce_columns<fold, T, Total>;
    } else {
      return nullptr;
    }
  });
}

ReduceLoop find_reduce(McOpcode opcode, McDType dtype, bool per_row) {
  if (opcode == MC_REDUCE_SUM) return find_fold<MC_ADD>(dtype, per_row);
  if (opcode == MC_REDUCE_PROD) return find_fold<MC_MUL>(dtype, per_row);
  if (opcode == MC_REDUCE_MAX) return find_fold<MC_MAXIMUM>(dtype, per_row);
  return find_fold<MC_MINIMUM>(dtype, per_row);
}

#ifdef __AVX2__
// Eight rows of four become four rows of eight.
[[gnu::always_inline]] inline void transpose_block(float* to, int64_t to_stride, const float* from,
                                                   int64_t from_stride) {
  const auto rows = [&](int64_t i) {
    return _mm256_loadu2_m128(from + (i + 4) * from_stride, from + i * from_stride);
  };
  const __m256 low01 = _mm256_unpacklo_ps(rows(0), rows(1));
  const __m256 high01 = _mm256_unpackhi_ps(rows(0), rows(1));
  const __m256 low23 = _mm256_unpacklo_ps(rows(2), rows(3));
  const __m256 high23 = _mm256_unpackhi_ps(rows(2), rows(3));
  _mm256_storeu_ps(to, _mm256_shuffle_ps(low01, low23, 0x44));
  _mm256_storeu_ps(to + to_stride, _mm256_shuffle_ps(low01, low23, 0xEE));
  _mm256_storeu_ps(to + 2 * to_stride, _mm256_shuffle_ps(high01, high23, 0x44));
  _mm256_storeu_ps(to + 3 * to_stride, _mm256_shuffle_ps(high01, high23, 0xEE));
}
#endif

// Row i of `to` is column i of `from`. False if there is no quicker way than element by element.
template <typename T>
bool transpose([[maybe_unused]] T* to, [[maybe_unused]] int64_t to_stride,
               [[maybe_unused]] const T* from, [[maybe_unused]] int64_t from_stride, int64_t rows,
               int64_t columns) {
  if (sizeof(T) != sizeof(float) || rows < 4 || columns < 8) return false;
#ifdef __AVX2__
  // The last blocks overlap their neighbours.
  for (int64_t next_column = 0; next_column < columns; next_column += 8) {
    const int64_t column = std::min(next_column, columns - 8);
    for (int64_t next_row = 0; next_row < rows; next_row += 4) {
      const int64_t row = std::min(next_row, rows - 4);
      transpose_block(reinterpret_cast<float*>(to + row * to_stride + column), to_stride,
                      reinterpret_cast<const float*>(from + column * from_stride + row),
                      from_stride);
    }
  }
  return true;
#else
  return false;
#endif
}

template <typename T>
void pack(void* tile, const void* memory, int64_t rows, int64_t columns, int64_t row_stride,
          int64_t column_stride) {
  auto* __restrict to = static_cast<T*>(tile);
  const auto* __restrict from = static_cast<const T*>(memory);
  // Each constant here becomes a loop of its own.
  const auto copy = [&](auto width, auto stride) {
    for (int64_t row = 0; row < rows; ++row) {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) to[row * width + i] = from[row * row_stride + i * stride];
    }
  };
  using std::integral_constant;
  if (column_stride == 0) return copy(columns, integral_constant<int64_t, 0>());
  if (row_stride == 1 && transpose(to, columns, from, column_stride, rows, columns)) return;
  if (column_stride != 1) return copy(columns, column_stride);
  if (columns == 8) return copy(integral_constant<int64_t, 8>(), integral_constant<int64_t, 1>());
  copy(columns, integral_constant<int64_t, 1>());
}

template <typename T>
void unpack(void* memory, const void* tile, int64_t rows, int64_t columns, int64_t row_stride,
            int64_t column_stride) {
  auto* to = static_cast<T*>(memory);
  const auto* from = static_cast<const T*>(tile);
  if (row_stride == 1 && transpose(to, column_stride, from, columns, columns, rows)) return;
  for (int64_t row = 0; row < rows; ++row, to += row_stride, from += columns) {
    if (column_stride == 1) {
#pragma omp simd
      for (int64_t i = 0; i < columns; ++i) to[i] = from[i];
    } else {
      for (int64_t i = 0; i < columns; ++i) to[i * column_stride] = from[i];
    }
  }
}

MoveLoop find_pack(int64_t item_size) {
  return with_word(item_size, []<typename T>(T) -> MoveLoop { return pack<T>; });
}

MoveLoop find_unpack(int64_t item_size) {
  return with_word(item_size, []<typename T>(T) -> MoveLoop { return unpack<T>; });
}

}  // namespace

extern const Loops kLoops;
constinit const Loops kLoops = {MC_ISA_NAME, find_map,  find_cast,
                                find_reduce, find_pack, find_unpack};

}  // namespace mindcore::cpu::MC_ISA
