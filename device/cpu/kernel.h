// The function that makes each kernel of the CPU.
#pragma once

#include "device/common/kernel.h"

namespace mindcore::cpu {

using namespace plugin;  // NOLINT(google-build-using-namespace): the plugin's own vocabulary

Kernel make_gather(const Node& node);
Kernel make_scatter(const Node& node);
Kernel make_cumsum(const Node& node);
Kernel make_argsort(const Node& node);
Kernel make_iota(const Node& node);
Kernel make_random_bits(const Node& node);
Kernel make_pool(const Node& node);
Kernel make_eigen_matmul(const Node& node);
Kernel make_eigen_conv(const Node& node);
// Whether it takes the node's layouts, and unfolds the input into a modest workspace.
bool suits_eigen_conv(const Node& node);
std::string eigen_version();

// For float32.
Kernel make_onednn_matmul(const Node& node);
// Whether the matrices of a matmul share b. Otherwise make_onednn_matmul is make_onednn_gemm.
bool is_one_product(const Node& node);
Kernel make_onednn_gemm(const Node& node);  // takes no bias
Kernel make_onednn_conv(const Node& node);
void warm_up_onednn();
std::string onednn_version();

}  // namespace mindcore::cpu
