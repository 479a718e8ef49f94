// Decides which nodes share a fused region. It walks from the outputs back, and lets each fusable
// node join the group of its earliest consumers.
//
// A group's level is the number of launches between it and the end. A node joins only if every
// consumer of the highest level ends up in its group, so edges between groups always go down a
// level, and no cycle can form. Going backward also keeps what only the backward pass needs out of
// the forward kernels, where it would have to be stored.
#pragma once

#include <optional>

#include "ccsrc/regions.h"

namespace mindcore {

class Grouping {
 public:
  static constexpr int32_t kLargestGroup = 128;

  explicit Grouping(const Graph& graph);

  // A group is named by its first node.
  int32_t group_of(int32_t position);
  // For each group, the positions of its nodes in running order. For other nodes, nothing.
  std::vector<std::vector<int32_t>> members();
  const std::optional<Domain>& domain(int32_t group) const { return groups_[group].domain; }
  bool is_used_outside(ValueId value, int32_t group);

 private:
  struct Group {
    int32_t leader = 0;
    int32_t level = 0;
    int32_t size = 1;
    std::optional<Domain> domain;  // absent for a node that cannot be fused
  };

  void note_uses(int32_t position);
  void place(int32_t position);
  bool join(int32_t position, std::optional<Domain> domain, const std::vector<int32_t>& consumers);

  const Graph& graph_;
  std::vector<Group> groups_;                    // for each node
  std::vector<std::vector<int32_t>> consumers_;  // for each value
  std::vector<const Node*> reduced_in_;          // the reduction that gave a value its shape
  ValueId last_collective_ = -1;                 // its output
};

}  // namespace mindcore
