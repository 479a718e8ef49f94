// An elementwise kernel for float32 in the host's memory, and the table entries that run it.
#pragma once

#include <mindcore_device.h>

#include <algorithm>
#include <array>
#include <new>

namespace example {

using Formula = float (*)(float a, float b);

// The only failure here is a lack of memory.
inline const char* last_error() { return "the example plugin is out of memory"; }

inline bool is_all_float32(const McNode& node) {
  const auto is_float32 = [](const McTensor& tensor) { return tensor.dtype == MC_FLOAT32; };
  return std::all_of(node.inputs, node.inputs + node.input_count, is_float32) &&
         is_float32(node.outputs[0]);
}

// For one or two inputs, which broadcast. It copies what it needs, since a node does not last.
class MapKernel {
 public:
  MapKernel(const McNode& node, Formula formula)
      : formula_(formula), input_count_(node.input_count), rank_(node.outputs[0].rank) {
    std::copy_n(node.outputs[0].shape, rank_, shape_.begin());
    for (int axis = 0; axis < rank_; ++axis) size_ *= shape_[axis];
    for (int i = 0; i < input_count_; ++i) {
      const McTensor& input = node.inputs[i];
      for (int axis = 0; axis < input.rank; ++axis)
        strides_[i][rank_ - input.rank + axis] = input.shape[axis] == 1 ? 0 : input.strides[axis];
    }
  }

  void run(void* const* operands) const {
    auto* output = static_cast<float*>(operands[input_count_]);
    for (int64_t position = 0; position < size_; ++position) {
      std::array<float, 2> values{};
      for (int i = 0; i < input_count_; ++i)
        values[i] = static_cast<const float*>(operands[i])[offset_of(i, position)];
      output[position] = formula_(values[0], values[1]);
    }
  }

 private:
  using Sizes = std::array<int64_t, MC_MAX_RANK>;

  int64_t offset_of(int input, int64_t position) const {
    int64_t offset = 0;
    for (int axis = rank_ - 1; axis >= 0; position /= shape_[axis--])
      offset += position % shape_[axis] * strides_[input][axis];
    return offset;
  }

  Formula formula_;
  int input_count_;
  int rank_;
  int64_t size_ = 1;
  Sizes shape_{};
  std::array<Sizes, 2> strides_{};
};

// No exception may leave a plugin.
inline McStatus prepare(const McNode& node, Formula formula, McKernelInfo& info) {
  info.kernel = reinterpret_cast<McKernel>(new (std::nothrow) MapKernel(node, formula));
  info.workspace_bytes = 0;
  return info.kernel == nullptr ? MC_OUT_OF_MEMORY : MC_OK;
}

inline McStatus launch(McKernel kernel, McStream, void* const* operands, void* /*workspace*/) {
  reinterpret_cast<MapKernel*>(kernel)->run(operands);
  return MC_OK;
}

inline void release(McKernel kernel) { delete reinterpret_cast<MapKernel*>(kernel); }

}  // namespace example
