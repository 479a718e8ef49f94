#include "ccsrc/regions.h"

#include <algorithm>
#include <unordered_map>

namespace mindcore {
namespace {

Dims split_channels(const Dims& dims, int64_t outer, int64_t inner) {
  return Dims{dims[0], outer, inner}.followed_by(dims.slice(2, dims.size()));
}

}  // namespace

Domain Domain::of(const Graph& graph, const Node& node) {
  Domain domain{graph.shape(node.op->is_reduction() ? node.inputs[0] : node.outputs[0])};
  if (node.op->is_reduction()) {
    for (const int64_t axis : node.attrs.integers("axes")) {
      if (domain.shape[axis] != 1) domain.reduced_axes |= 1U << axis;
    }
  }
  domain.channel_block = graph.values[node.outputs[0]].channel_block;
  for (const ValueId input : node.inputs) {
    domain.channel_block = std::max(domain.channel_block, graph.values[input].channel_block);
  }
  return domain;
}

Dims Domain::reduced_shape() const {
  Dims result = shape;
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    if ((reduced_axes >> axis & 1U) != 0) result[axis] = 1;
  }
  return result;
}

Node make_fused_node(const Graph& graph, const std::vector<int32_t>& producers,
                     const Domain& domain, const std::vector<int32_t>& members,
                     const std::vector<ValueId>& results) {
  Region region{.extents = domain.shape,
                .reduced_axes = domain.reduced_axes,
                .channel_block = domain.channel_block};
  if (const int64_t block = domain.channel_block; block > 1) {
    region.extents = split_channels(domain.shape, domain.shape[1] / block, block);
    // Both halves of the channel axis take its bit.
    region.reduced_axes = (domain.reduced_axes & 3U) | (domain.reduced_axes & ~1U) << 1;
  }

  const Node& last = graph.nodes[members.back()];
  Node fused{.op = &kFused, .outputs = results, .origin = last.origin, .source = last.source};
  std::unordered_map<ValueId, int32_t> instruction_of;
  const auto emit = [&](ValueId value, McInstruction instruction) {
    instruction.dtype = to_abi(graph.type(value).dtype);
    // Casts that were repeated for their readers have met again.
    const auto same = std::ranges::find_if(region.instructions, [&](const McInstruction& other) {
      return instruction.opcode == MC_CAST && other.opcode == MC_CAST &&
             other.dtype == instruction.dtype && other.args[0] == instruction.args[0];
    });
    instruction_of[value] = static_cast<int32_t>(same - region.instructions.begin());
    if (same == region.instructions.end()) region.instructions.push_back(instruction);
  };
  const auto fetch = [&](ValueId value) {
    const Tensor constant =
        producers[value] < 0 ? Tensor() : graph.nodes[producers[value]].constant;
    if (constant && constant.size() == 1) {
      return emit(value,
                  {.opcode = MC_CONSTANT, .args = {-1, -1, -1}, .bits = element_bits(constant)});
    }
    emit(value, {.opcode = MC_LOAD, .args = {static_cast<int32_t>(fused.inputs.size()), -1, -1}});
    fused.inputs.push_back(value);
  };
  for (const int32_t member : members) {
    const Node& node = graph.nodes[member];
    McInstruction instruction{.opcode = node.op->opcode.value(), .args = {-1, -1, -1}};
    // Reducing only axes of size 1 must not join in the region's own reduction.
    if (node.op->is_reduction() && Domain::of(graph, node).reduced_axes == 0)
      instruction.opcode = MC_CAST;
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (!instruction_of.contains(node.inputs[i])) fetch(node.inputs[i]);
      instruction.args[i] = instruction_of[node.inputs[i]];
    }
    emit(node.outputs[0], instruction);
  }
  for (const ValueId result : results) region.results.push_back(instruction_of.at(result));
  fused.region = std::make_shared<const Region>(std::move(region));
  return fused;
}

Operand spread_over(const Region& region, const Operand& operand) {
  const int64_t block = region.channel_block;
  const int64_t rank = region.extents.size() - (block > 1 ? 1 : 0);
  const Dims& own = operand.type.shape;
  Dims shape = Dims::filled(rank - own.size(), 1).followed_by(own);
  Dims strides = broadcast_strides(own, operand.strides, shape);
  if (block > 1) {
    const int64_t inner = shape[1] == 1 ? 1 : block;
    strides = split_channels(strides, strides[1] * block, strides[1]);
    shape = split_channels(shape, shape[1] / inner, inner);
  }
  if (operand.channel_block > 1) {
    // In memory the block comes last.
    const Dims stored = dense_strides(shape.with(2, 1).followed_by({block}));
    strides = stored.slice(0, shape.size()).with(2, 1);
  }
  return {{operand.type.dtype, shape}, broadcast_strides(shape, strides, shape)};
}

}  // namespace mindcore
