// Turns a convolution into a matrix product. It needs the definition ELEMENT.
//
// The images are dense. The matrix has a row for each channel and position in the window, and a
// column for each image and position in the output.
#ifndef MC_DEVICE_CODE
#include "device/simt/kernels/walk.cuh"
#endif

namespace mindcore::simt {

constexpr int kUnfoldAxes = 3;

struct UnfoldAxis {
  Divisor input;
  Divisor output;
  Divisor window;
  Divisor stride;
  int64_t dilation;
  int64_t pad_before;
};

struct UnfoldParameters {
  void* images;
  void* matrix;
  int64_t items;  // the elements to write
  int64_t window_size;
  Divisor image_count;
  Divisor channels;
  UnfoldAxis axes[kUnfoldAxes];  // from the innermost
};

}  // namespace mindcore::simt

#ifdef MC_DEVICE_CODE
extern "C" __global__ void unfold(const UnfoldParameters p) {
  for (int64_t item = thread_in_grid(); item < p.items; item += threads_in_grid()) {
    int64_t rest = item;
    int64_t starts[kUnfoldAxes];
    for (int i = 0; i < kUnfoldAxes; ++i)
      starts[i] = split_off(rest, p.axes[i].output) * p.axes[i].stride.value - p.axes[i].pad_before;
    const int64_t image = split_off(rest, p.image_count);
    int64_t offset = 0;
    int64_t plane = 1;
    bool is_inside = true;
    for (int i = 0; i < kUnfoldAxes; ++i) {
      const int64_t at = starts[i] + split_off(rest, p.axes[i].window) * p.axes[i].dilation;
      is_inside = is_inside && at >= 0 && at < p.axes[i].input.value;
      if (is_inside) offset += at * plane;
      plane *= p.axes[i].input.value;
    }
    offset += (image * p.channels.value + rest) * plane;
    static_cast<ELEMENT*>(p.matrix)[item] =
        is_inside ? static_cast<const ELEMENT*>(p.images)[offset] : ELEMENT(0);
  }
}

// The adjoint. Each element gathers its own terms, so the order of the sum is fixed.
extern "C" __global__ void fold(const UnfoldParameters p) {
  for (int64_t item = thread_in_grid(); item < p.items; item += threads_in_grid()) {
    int64_t image = item;
    int64_t padded[kUnfoldAxes];
    for (int i = 0; i < kUnfoldAxes; ++i)
      padded[i] = split_off(image, p.axes[i].input) + p.axes[i].pad_before;
    const int64_t first_row = split_off(image, p.channels) * p.window_size;
    ELEMENT sum = 0;
    for (int64_t tap = 0; tap < p.window_size; ++tap) {
      int64_t rest = tap;
      int64_t offset = 0;
      int64_t plane = 1;
      bool is_inside = true;
      for (int i = 0; i < kUnfoldAxes && is_inside; ++i) {
        int64_t at = padded[i] - split_off(rest, p.axes[i].window) * p.axes[i].dilation;
        is_inside = at >= 0 && split_off(at, p.axes[i].stride) == 0 && at < p.axes[i].output.value;
        offset += at * plane;
        plane *= p.axes[i].output.value;
      }
      if (!is_inside) continue;
      offset += ((first_row + tap) * p.image_count.value + image) * plane;
      sum += static_cast<const ELEMENT*>(p.matrix)[offset];
    }
    static_cast<ELEMENT*>(p.images)[item] = sum;
  }
}
#endif
