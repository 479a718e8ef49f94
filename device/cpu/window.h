// Which input positions each output position of a sliding window reads, for up to three axes.
#pragma once

#include <algorithm>
#include <array>

#include "device/cpu/kernel.h"

namespace mindcore::cpu {

class Window {
 public:
  // `input` and `output` are (N, C, spatial...). `kernel` ends with the window's sizes.
  Window(const Node& node, const Sizes& input, const Sizes& output, const Sizes& kernel) {
    const auto count = std::ssize(input) - 2;
    for (int64_t back = 1; back <= count; ++back) {
      const auto entry = [back](const Sizes& sizes) { return sizes[sizes.size() - back]; };
      axes_.at(3 - back) = {entry(input),
                            entry(output),
                            entry(kernel),
                            entry(node.integers("stride")),
                            entry(node.integers("dilation")),
                            entry(node.integers("pad_before"))};
    }
  }

  int64_t input_size() const { return axes_[0].input * axes_[1].input * axes_[2].input; }
  int64_t output_size() const { return axes_[0].output * axes_[1].output * axes_[2].output; }
  int64_t kernel_size() const { return axes_[0].kernel * axes_[1].kernel * axes_[2].kernel; }

  // A tap is one element of the kernel. For a tap, a run is the stretch of an output row whose
  // inputs are not padding.
  struct Run {
    int64_t tap;
    int64_t output;  // the first position in the flattened output plane
    int64_t input;   // and the input position that it reads
    int64_t length;
    int64_t input_step;
  };

  // Visits every run, in the order of the taps.
  template <typename Visit>
  void for_each_run(const Visit& visit) const {
    const auto& [depth, height, width] = axes_;
    for (int64_t i = depth.first_tap(); i < depth.last_tap(); ++i) {
      for (int64_t j = height.first_tap(); j < height.last_tap(); ++j) {
        for (int64_t k = width.first_tap(); k < width.last_tap(); ++k) {
          const int64_t tap = (i * height.kernel + j) * width.kernel + k;
          visit_runs(tap, depth.reach(i), height.reach(j), width.reach(k), visit);
        }
      }
    }
  }

 private:
  // Outputs from `first` up to `last` read the input at output * stride + shift.
  struct Reach {
    int64_t first;
    int64_t last;
    int64_t shift;
  };

  struct Axis {
    int64_t input = 1;
    int64_t output = 1;
    int64_t kernel = 1;
    int64_t stride = 1;
    int64_t dilation = 1;
    int64_t pad_before = 0;

    // Taps outside this range touch only padding.
    int64_t first_tap() const {
      return std::max<int64_t>(pad_before - (output - 1) * stride, 0) / dilation;
    }
    int64_t last_tap() const { return std::min(kernel, ceil_div(input + pad_before, dilation)); }

    Reach reach(int64_t tap) const {
      const int64_t shift = tap * dilation - pad_before;
      return {ceil_div(std::max<int64_t>(-shift, 0), stride),
              std::min(output, ceil_div(std::max<int64_t>(input - shift, 0), stride)), shift};
    }
  };

  template <typename Visit>
  void visit_runs(int64_t tap, Reach z, Reach y, Reach x, const Visit& visit) const {
    const auto& [depth, height, width] = axes_;
    if (x.first >= x.last) return;
    for (int64_t d = z.first; d < z.last; ++d) {
      for (int64_t h = y.first; h < y.last; ++h) {
        const int64_t input_row =
            (d * depth.stride + z.shift) * height.input + h * height.stride + y.shift;
        visit(Run{tap, (d * height.output + h) * width.output + x.first,
                  input_row * width.input + x.first * width.stride + x.shift, x.last - x.first,
                  width.stride});
      }
    }
  }

  std::array<Axis, 3> axes_;
};

}  // namespace mindcore::cpu
