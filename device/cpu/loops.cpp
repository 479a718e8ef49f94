// Compiled once per instruction set, with MC_ISA naming the namespace. The build renames Eigen's
// namespace too, so that no AVX copy of an inline function can stand in for a baseline one.
// The compiler vectorises these loops. An element's result never depends on its position.
#include "device/cpu/loops.h"

#include <Eigen/Core>
#include <cstring>
#include <unsupported/Eigen/SpecialFunctions>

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
      constexpr bool kHasPackets =
          opcode == MC_TANH || opcode == MC_ERF || opcode == MC_SIN || opcode == MC_COS;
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

// Partial results sit in this many lanes on every instruction set, so all sum in the same order.
constexpr int64_t kLanes = 32;

template <McOpcode fold, typename T>
T folded(T a, T b) {
  return static_cast<T>(Row<fold>::of(a, b, b));
}

template <McOpcode fold, typename T>
void fold_into(T* __restrict totals, const T* __restrict values, int64_t count) {
#pragma omp simd
  for (int64_t i = 0; i < count; ++i) totals[i] = folded<fold>(totals[i], values[i]);
}

// Folds whole blocks of kLanes values down to `width` lanes. Returns how many values it took.
template <McOpcode fold, typename T>
[[gnu::always_inline]] inline int64_t fold_blocks(T* lanes, const T* values, int64_t count,
                                                  int64_t width) {
  std::memcpy(lanes, values, kLanes * sizeof(T));
  int64_t taken = kLanes;
  for (; taken + kLanes <= count; taken += kLanes) fold_into<fold>(lanes, values + taken, kLanes);
#pragma GCC unroll 8
  for (int64_t half = kLanes / 2; half >= 1; half /= 2) {
    if (half >= width) fold_into<fold>(lanes, lanes + half, half);
  }
  return taken;
}

template <McOpcode fold, typename T, typename Total>
void reduce_rows(void* accumulators, const void* tile, int64_t rows, int64_t columns) {
  auto* totals = static_cast<Total*>(accumulators);
  const auto* values = static_cast<const T*>(tile);
  for (int64_t row = 0; row < rows; ++row, values += columns) {
    Total total = totals[row];
    int64_t taken = 0;
    if (columns >= kLanes) {
      alignas(MC_ALIGNMENT) T lanes[kLanes];  // NOLINT(*-c-arrays)
      taken = fold_blocks<fold>(lanes, values, columns, 1);
      total = folded<fold, Total>(total, lanes[0]);
    }
    for (; taken < columns; ++taken) total = folded<fold, Total>(total, values[taken]);
    totals[row] = total;
  }
}

template <McOpcode fold, typename T, typename Total>
void reduce_columns(void* accumulators, const void* tile, int64_t rows, int64_t columns) {
  auto* totals = static_cast<Total*>(accumulators);
  const auto* values = static_cast<const T*>(tile);
  const auto fold_row = [&](const T* row) {
#pragma omp simd
    for (int64_t i = 0; i < columns; ++i) totals[i] = folded<fold, Total>(totals[i], row[i]);
  };
  int64_t taken = 0;
  // Narrow rows, such as a block of channels, fill the lanes several at a time.
  if (kLanes % columns == 0 && rows * columns >= kLanes) {
    alignas(MC_ALIGNMENT) T lanes[kLanes];  // NOLINT(*-c-arrays)
    taken = fold_blocks<fold>(lanes, values, rows * columns, columns);
    fold_row(lanes);
  }
  for (; taken < rows * columns; taken += columns) fold_row(values + taken);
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
  if (column_stride != 1) return copy(columns, column_stride);
  if (columns == 8) return copy(integral_constant<int64_t, 8>(), integral_constant<int64_t, 1>());
  copy(columns, integral_constant<int64_t, 1>());
}

template <typename T>
void unpack(void* memory, const void* tile, int64_t rows, int64_t columns, int64_t row_stride,
            int64_t column_stride) {
  auto* to = static_cast<T*>(memory);
  const auto* from = static_cast<const T*>(tile);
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
