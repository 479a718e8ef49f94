// The transforms of Winograd's F(4 x 4, 3 x 3), on channels-last images.
#pragma once

#include <cstdint>

#include "device/cpu/simd/dispatch.h"

namespace mindcore::cpu {

// Each tile of 4 x 4 outputs reads 6 x 6 inputs, and takes one multiplication at each of as many
// points.
inline constexpr int64_t kTileSide = 4;
inline constexpr int64_t kPatchSide = 6;
inline constexpr int64_t kPoints = kPatchSide * kPatchSide;
inline constexpr int64_t kMostChannelsAtOnce = 4096;

// A square of pixels. Those outside the two ranges are padding.
struct Patch {
  float* image;
  int64_t corner;  // the offset that pixel (0, 0) has, or would have
  int64_t row_pitch;
  int64_t pixel_pitch;
  int64_t top;
  int64_t bottom;
  int64_t left;
  int64_t right;
};

// A matrix for each point, in panels.
struct PointMatrices {
  float* data;
  int64_t point_pitch;
  int64_t panel_pitch;
  int64_t row_pitch;
};

// Those that go back return false if a result is not finite.
struct WinogradKernels {
  // These write one row of each matrix.
  void (*from_inputs)(PointMatrices to, const Patch& patch, int64_t channels);
  void (*from_cotangents)(PointMatrices to, const Patch& tile, int64_t channels);
  // `from` is a dense row for each point. The bias may be null.
  bool (*to_outputs)(const Patch& tile, const float* from, int64_t point_pitch, int64_t row_pitch,
                     const float* bias, int64_t channels);
  // `filters` is one panel, with nine rows for each row of the matrices.
  void (*from_filters)(PointMatrices to, const float* filters, int64_t rows, int64_t columns,
                       bool flips);
  bool (*to_filters)(float* filters, const float* from, int64_t point_pitch, int64_t row_pitch,
                     int64_t rows, int64_t columns);
};

MC_DECLARE_TABLE(WinogradKernels, winograd_kernels)

}  // namespace mindcore::cpu
