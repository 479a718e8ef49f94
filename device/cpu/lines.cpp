// Kernels that walk every line along one axis: cumsum and argsort.
#include <algorithm>
#include <cmath>

#include "device/cpu/kernel.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

// The lines of a dense tensor.
struct Lines {
  Lines(const Operand& operand, int64_t axis)
      : length(operand.shape[axis]),
        stride(product(std::span(operand.shape).subspan(axis + 1))),
        count(operand.size() / length) {}

  int64_t start(int64_t line) const { return line / stride * length * stride + line % stride; }

  int64_t length;
  int64_t stride;
  int64_t count;
};

template <typename T>
Kernel cumsum_kernel(const Node& node) {
  return {[lines = Lines(node.inputs[0], node.integer("axis"))](void* const* operands, std::byte*) {
    parallel_for(lines.count, lines.length, [&](int64_t line, int) {
      const T* from = static_cast<const T*>(operands[0]) + lines.start(line);
      T* to = static_cast<T*>(operands[1]) + lines.start(line);
      std::conditional_t<std::is_floating_point_v<T>, double, T> total = 0;
      for (int64_t i = 0; i < lines.length; ++i)
        to[i * lines.stride] = static_cast<T>(total += from[i * lines.stride]);
    });
  }};
}

template <typename T>
Kernel argsort_kernel(const Node& node) {
  struct Entry {
    T key;
    int64_t position;
  };
  const Lines in(node.inputs[0], node.integer("axis"));
  const Lines out(node.outputs[0], node.integer("axis"));
  const auto goes_first = [descending = node.integer("descending") != 0](const Entry& a,
                                                                         const Entry& b) {
    const auto below = [](T x, T y) { return x < y || (std::isnan(y) && !std::isnan(x)); };
    if (below(a.key, b.key)) return !descending;
    return below(b.key, a.key) ? descending : a.position < b.position;
  };
  const int64_t line_bytes = aligned(in.length * static_cast<int64_t>(sizeof(Entry)));
  return {[=](void* const* operands, std::byte* workspace) {
            parallel_for(in.count, in.length * 16, [&](int64_t line, int thread) {
              auto* entries = reinterpret_cast<Entry*>(workspace + thread * line_bytes);
              const T* keys = static_cast<const T*>(operands[0]) + in.start(line);
              for (int64_t i = 0; i < in.length; ++i) entries[i] = {keys[i * in.stride], i};
              std::nth_element(entries, entries + out.length, entries + in.length, goes_first);
              std::sort(entries, entries + out.length, goes_first);
              int64_t* positions = static_cast<int64_t*>(operands[1]) + out.start(line);
              for (int64_t i = 0; i < out.length; ++i)
                positions[i * out.stride] = entries[i].position;
            });
          },
          (in.count > 1 ? thread_count() : 1) * line_bytes};
}

}  // namespace

Kernel make_cumsum(const Node& node) {
  const McDType dtype = node.inputs[0].dtype;
  if (dtype == MC_FLOAT64)
    return make_staged(node, densified(node, dtype, dtype), cumsum_kernel<double>);
  if (is_float(dtype))
    return make_staged(node, densified(node, dtype, MC_FLOAT32), cumsum_kernel<float>);
  return make_staged(node, densified(node, dtype, MC_INT64), cumsum_kernel<int64_t>);
}

Kernel make_argsort(const Node& node) {
  const McDType dtype = node.inputs[0].dtype;
  if (dtype == MC_UINT64)
    return make_staged(node, densified(node, dtype, dtype), argsort_kernel<uint64_t>);
  if (is_float(dtype))
    return make_staged(node, densified(node, dtype, MC_FLOAT64), argsort_kernel<double>);
  return make_staged(node, densified(node, dtype, MC_INT64), argsort_kernel<int64_t>);
}

}  // namespace mindcore::cpu
