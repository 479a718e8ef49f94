// Which kernel serves which op.
#include "device/simt/kernels.h"

#include <algorithm>

#include "device/common/contraction.h"
#include "device/common/custom.h"
#include "device/simt/kernels/checks.cuh"

namespace mindcore::simt {
namespace {

bool is_product(const Node& node) { return node.op == "matmul" || node.op.starts_with("conv"); }

KernelMaker find_substitute(const Node& node) {
  return platform().find_substitute == nullptr ? nullptr : platform().find_substitute(node);
}

// A sum of no terms.
Kernel make_zeros(const Node& node) {
  return {[bytes = node.outputs[0].bytes(), output = node.inputs.size()](
              void* const* operands, std::byte*) { fill_with_zeros(operands[output], bytes); }};
}

// Its inputs only put it after the kernels that check.
Kernel make_checks_passed(const Node& node) {
  return {[function = Function("checks", "checks_passed", {}),
           fault = Gpu::current().fault_reporter(nullptr).fault,
           output = node.inputs.size()](void* const* operands, std::byte*) {
    function.launch({}, ChecksParameters{fault, static_cast<bool*>(operands[output])});
  }};
}

// The library's best comes first and ours second, so that even a short tuning compares them.
Candidates ways_to_contract(const Node& node) {
  Candidates all = platform().find_library_candidates(node);
  const Candidates ours =
      contraction_candidates(node, [](const Node& matmul) { return find_kernel(matmul)(matmul); });
  all.insert(all.begin() + (all.empty() ? 0 : 1), ours.front());
  all.insert(all.end(), ours.begin() + 1, ours.end());
  return all;
}

Kernel make_contract(const Node& node) {
  if (node.has_empty_input()) return make_zeros(node);
  const Candidates candidates = ways_to_contract(node);
  try {
    return candidates.at(0).make(node);
  } catch (const Failure& failure) {
    if (failure.status != MC_UNSUPPORTED) throw;
    return candidates.at(1).make(node);
  }
}

}  // namespace

KernelMaker find_kernel(const Node& node) {
  static const std::map<std::string, Kernel (*)(const Node&)> kMakers = {
      {"fused", make_region},
      {"checks_passed", make_checks_passed},
      {"update_slice", make_update_slice},
      {"concat", make_concat},
      {"matmul", make_portable_matmul},
      {"contract", make_contract},
      {"conv", make_portable_conv},
      {"conv_grad_input", make_portable_conv},
      {"conv_grad_weight", make_portable_conv},
      {"custom", make_custom},
      {"gather", make_gather},
      {"scatter", make_scatter},
      {"cumsum", make_cumsum},
      {"argsort", make_argsort},
      {"iota", make_iota},
      {"random_bits", make_random_bits},
      {"max_pool", make_pool},
      {"max_pool_grad", make_pool},
      {"sum_pool", make_pool},
      {"sum_pool_grad", make_pool},
      {"cross_entropy", make_cross_entropy},
      {"cross_entropy_grad", make_cross_entropy},
  };
  if (KernelMaker make = find_substitute(node)) return make;
  if (opcode_of(node.op)) return [](const Node& single) { return make_region(as_region(single)); };
  const bool has_bias = is_product(node) && node.inputs.size() == 3;
  if (!node.has_empty_input()) {
    if (KernelMaker make = platform().find_library_kernel(node)) return make;
  } else if (is_product(node) && !has_bias) {
    return make_zeros;
  }
  const auto found = kMakers.find(node.op);
  return found == kMakers.end() || has_bias ? nullptr : found->second;
}

Candidates find_candidates(const Node& node) {
  if (node.has_empty_input() || find_substitute(node)) return {};
  if (node.op == "contract") return ways_to_contract(node);
  Candidates found = platform().find_library_candidates(node);
  const bool is_plain = std::ranges::all_of(
      node.operands(), [](const Operand& operand) { return operand.channel_block == 1; });
  if (!found.empty() && is_product(node) && is_plain)
    found.push_back({"portable", node.op == "matmul" ? make_portable_matmul : make_portable_conv});
  return found;
}

bool choose_layouts(const Node& node, int64_t* blocks) {
  if (node.op.find("_pool") != std::string::npos) {  // They keep the layout that they are given.
    const int64_t block = *std::max_element(blocks, blocks + node.inputs.size());
    std::fill_n(blocks, node.inputs.size() + node.outputs.size(), block);
    return true;
  }
  return !node.has_empty_input() && platform().choose_library_layouts(node, blocks);
}

}  // namespace mindcore::simt
