// From graph nodes to the kernel IR that devices run.
#pragma once

#include "mindcore/graph.h"

namespace mindcore {

// The loops of a region, before the channel axis is split.
struct Domain {
  Dims shape;
  uint32_t reduced_axes = 0;  // never an axis of size 1
  int64_t channel_block = 1;

  // The loops of one fusable node.
  static Domain of(const Graph& graph, const Node& node);
  // The shape of a reduction's result.
  Dims reduced_shape() const;
};

// One fused node for `members`, which are in running order. It stores the values in `results`.
// `producers` is from Graph::producers(); one-element constants become immediates.
Node make_fused_node(const Graph& graph, const std::vector<int32_t>& producers,
                     const Domain& domain, const std::vector<int32_t>& members,
                     const std::vector<ValueId>& results);

// An operand of a fused node, as strides over the region's loops.
Operand spread_over(const Region& region, const Operand& operand);

}  // namespace mindcore
