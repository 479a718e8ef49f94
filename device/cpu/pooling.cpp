// Max and sum pooling and their adjoints. They keep whatever channel block their input has, and
// vectorise across it.
#include <algorithm>
#include <cmath>
#include <limits>

#include "device/cpu/images.h"
#include "device/cpu/threads.h"
#include "device/cpu/window.h"

namespace mindcore::cpu {
namespace {

// A plane is one block of channels of one image. `Block` is a constant for the common blocks.
template <typename T, typename Block>
struct PlanePooler {
  Window window;
  Block block;

  // Calls visit(input element, output element, input position) for each tap of each output.
  template <typename Visit>
  void for_each_pair(const Visit& visit) const {
    window.for_each_run([&](const Window::Run& run) {
      const auto visit_run = [&](auto step) {
        for (int64_t i = 0; i < run.length; ++i) {
          const int64_t position = run.input + i * step;
          const int64_t lanes = block;
#pragma GCC ivdep
          for (int64_t lane = 0; lane < lanes; ++lane) {
            visit(position * block + lane, (run.output + i) * block + lane,
                  static_cast<int32_t>(position));
          }
        }
      };
      if (run.input_step == 2) return visit_run(std::integral_constant<int64_t, 2>());
      visit_run(run.input_step);
    });
  }

  // The first maximum wins, and NaN beats every number.
  void max(const T* __restrict x, T* __restrict y, int32_t* __restrict positions) const {
    std::fill_n(y, window.output_size() * block, -std::numeric_limits<T>::infinity());
    std::fill_n(positions, window.output_size() * block, -1);
    for_each_pair([=](int64_t in, int64_t out, int32_t position) {
      const T value = x[in];
      const T best = y[out];
      const int32_t best_position = positions[out];
      const bool wins = (!(value <= best) & !std::isnan(best)) | (best_position < 0);
      y[out] = wins ? value : best;
      positions[out] = wins ? position : best_position;
    });
  }

  void max_grad(const T* dy, const int32_t* positions, T* dx) const {
    const int64_t input_size = window.input_size();
    std::fill_n(dx, input_size * block, 0);
    for (int64_t out = 0, count = window.output_size() * block; out < count; out += block) {
      for (int64_t lane = 0; lane < block; ++lane) {
        const int64_t position = positions[out + lane];
        if (position >= 0 && position < input_size) dx[position * block + lane] += dy[out + lane];
      }
    }
  }

  void sum(const T* __restrict x, T* __restrict y) const {
    std::fill_n(y, window.output_size() * block, 0);
    for_each_pair([=](int64_t in, int64_t out, int32_t) { y[out] += x[in]; });
  }

  void sum_grad(const T* __restrict dy, T* __restrict dx) const {
    std::fill_n(dx, window.input_size() * block, 0);
    for_each_pair([=](int64_t in, int64_t out, int32_t) { dx[in] += dy[out]; });
  }
};

template <typename T, typename Block>
Kernel pool_kernel(const Node& node, Block block) {
  const bool backward = node.op.ends_with("_grad");
  const bool takes_max = node.op.starts_with("max");
  const Operand& large = backward ? node.outputs[0] : node.inputs[0];
  const Operand& small = backward ? node.inputs[0] : node.outputs[0];
  const PlanePooler<T, Block> pooler{
      Window(node, large.shape, small.shape, node.integers("window")), block};
  const int64_t planes = large.shape[0] * large.shape[1] / block;
  const int64_t large_size = pooler.window.input_size() * block;
  const int64_t small_size = pooler.window.output_size() * block;
  return {[=](void* const* operands, std::byte*) {
    parallel_for(planes, 4 * large_size, [&](int64_t plane, int) {
      const auto values = [&](int operand, int64_t size) {
        return static_cast<T*>(operands[operand]) + plane * size;
      };
      const auto positions = [&](int operand) {
        return static_cast<int32_t*>(operands[operand]) + plane * small_size;
      };
      if (takes_max && backward)
        return pooler.max_grad(values(0, small_size), positions(1), values(2, large_size));
      if (takes_max) return pooler.max(values(0, large_size), values(1, small_size), positions(2));
      if (backward) return pooler.sum_grad(values(0, small_size), values(1, large_size));
      pooler.sum(values(0, large_size), values(1, small_size));
    });
  }};
}

template <typename T>
Kernel pool_kernel(const Node& node) {
  const int64_t block = node.inputs[0].channel_block;
  if constexpr (std::is_same_v<T, float>) {
    if (block == 1) return pool_kernel<T>(node, std::integral_constant<int64_t, 1>());
    if (suits_channels_last_max_pool(node)) return make_channels_last_max_pool(node);
  }
  return pool_kernel<T>(node, block);
}

}  // namespace

Kernel make_pool(const Node& node) {
  const McDType dtype = node.inputs[0].dtype;
  if (dtype == MC_FLOAT64)
    return make_staged(node, densified(node, dtype, dtype), pool_kernel<double>);
  return make_staged(node, densified(node, dtype, MC_FLOAT32), pool_kernel<float>);
}

}  // namespace mindcore::cpu
