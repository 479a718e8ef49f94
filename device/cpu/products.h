// Which kernels can run a matmul, a convolution or a contraction.
#pragma once

#include "device/cpu/kernel.h"

namespace mindcore::cpu {

#ifdef MC_WITH_ONEDNN
inline constexpr bool kWithOneDnn = true;
#else
inline constexpr bool kWithOneDnn = false;
#endif

void allow_winograd(bool is_allowed);
// As McTuningApi::settings.
const char* product_settings(const Node& node);
bool takes_bias(const Node& node);
// As McDeviceApi::choose_layouts.
bool choose_conv_layouts(const Node& node, int64_t* blocks);

// For float32 and the half types.
Kernel make_tiled_matmul(const Node& node);

Candidates product_candidates(const Node& node);
// The first of them.
Kernel make_product(const Node& node);

}  // namespace mindcore::cpu
