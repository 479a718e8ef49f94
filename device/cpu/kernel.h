// What a prepared op is on the CPU, and the function that makes each.
#pragma once

#include <cstddef>
#include <functional>
#include <utility>

#include "device/common/node.h"
#include "device/common/status.h"

namespace mindcore::cpu {

using namespace plugin;  // NOLINT(google-build-using-namespace): the plugin's own vocabulary

// Operands are the inputs, then the outputs. A kernel may run on several threads at once, so all
// that it writes, apart from its outputs, is in the workspace.
struct Kernel {
  std::function<void(void* const* operands, std::byte* workspace)> run;
  int64_t workspace_bytes = 0;
};

// Hands out aligned pieces of a workspace, as offsets.
class WorkspaceLayout {
 public:
  int64_t reserve(int64_t bytes) { return std::exchange(size_, size_ + aligned(bytes)); }
  int64_t size() const { return size_; }

 private:
  int64_t size_ = 0;
};

using KernelMaker = Kernel (*)(const Node& node);

Kernel make_region(const Node& node);
Kernel make_update_slice(const Node& node);
Kernel make_concat(const Node& node);
Kernel make_gather(const Node& node);
Kernel make_scatter(const Node& node);
Kernel make_cumsum(const Node& node);
Kernel make_argsort(const Node& node);
Kernel make_iota(const Node& node);
Kernel make_random_bits(const Node& node);
Kernel make_pool(const Node& node);
Kernel make_eigen_matmul(const Node& node);
Kernel make_eigen_conv(const Node& node);

// For float32.
Kernel make_onednn_matmul(const Node& node);
Kernel make_onednn_conv(const Node& node);
void choose_onednn_conv_layouts(const Node& node, int64_t* blocks);

// Runs the kernel that `make` gives for `wanted`. Operands whose dtype or strides differ from the
// node's are converted on the way, through the workspace. This keeps instantiations few.
Kernel make_staged(const Node& node, const Node& wanted, KernelMaker make);
// The node with dense operands, in which `from` has become `to`.
Node densified(const Node& node, McDType from, McDType to);

}  // namespace mindcore::cpu
