// Prints what the CPUs can do at most: float32 operations, and bytes of main memory, per second.
// The benchmark compiles this for the machine that it runs on.

#include <omp.h>

#include <algorithm>
#include <cstddef>
#include <cstdio>
#include <memory>

namespace {

using Vector = float __attribute__((vector_size(__BIGGEST_ALIGNMENT__)));

// Enough independent sums to hide the latency of an FMA, and few enough to stay in registers.
#ifdef __x86_64__
constexpr int kSums = 12;
#else
constexpr int kSums = 24;
#endif
// A shared host has slow spells of seconds, and a ceiling from within one would be too low.
constexpr double kSecondsOfRounds = 10;
constexpr int kMultiplyAdds = 10'000'000;
constexpr std::size_t kMemoryBytes = std::size_t{1} << 30;  // far more than the caches hold

volatile float unknown = 0.5F;  // keeps the compiler from doing the work, or dropping it

template <typename Work>
double least_seconds(Work work) {
  double least = 1e9;
  for (const double end = omp_get_wtime() + kSecondsOfRounds; omp_get_wtime() < end;) {
    const double start = omp_get_wtime();
    work();
    least = std::min(least, omp_get_wtime() - start);
  }
  return least;
}

float multiply_and_add() {
  const Vector half = Vector{} + unknown;
  Vector sums[kSums];
  for (Vector& sum : sums) sum = Vector{} + unknown;
  for (int i = 0; i < kMultiplyAdds; ++i) {
#pragma GCC unroll 24
    for (Vector& sum : sums) sum = sum * half + half;
  }
  Vector total{};
  for (const Vector& sum : sums) total += sum;
  float lanes = 0;
  for (std::size_t lane = 0; lane < sizeof(Vector) / sizeof(float); ++lane) lanes += total[lane];
  return lanes;
}

double flops_per_second() {
  const double seconds = least_seconds([] {
    float total = 0;
#pragma omp parallel reduction(+ : total)
    total += multiply_and_add();
    unknown = total / total / 2;
  });
  return 2.0 * omp_get_max_threads() * kMultiplyAdds * kSums * sizeof(Vector) / sizeof(float) /
         seconds;
}

// An update in place reads and writes each byte, and so moves more than a copy or a sum can.
double bytes_per_second() {
  constexpr std::size_t kCount = kMemoryBytes / sizeof(Vector);
  const auto memory = std::make_unique_for_overwrite<Vector[]>(kCount);
#pragma omp parallel for
  for (std::size_t i = 0; i < kCount; ++i) memory[i] = Vector{};
  const double seconds = least_seconds([&] {
    const Vector half = Vector{} + unknown;
    Vector* const data = memory.get();
#pragma omp parallel for
    for (std::size_t i = 0; i < kCount; ++i) data[i] += half;
  });
  return 2.0 * kMemoryBytes / seconds;
}

}  // namespace

int main() {
  const double flops = flops_per_second();
  std::printf("{\"flops\": %g, \"bytes\": %g}\n", flops, bytes_per_second());
}
