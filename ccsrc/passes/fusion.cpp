#include "ccsrc/grouping.h"
#include "ccsrc/passes/passes.h"

namespace mindcore::passes {

void fuse(Graph& graph) {
  if (!graph.device->has(MC_FUSION)) return;
  Grouping grouping(graph);
  const std::vector<std::vector<int32_t>> members = grouping.members();
  std::vector<bool> is_returned(graph.values.size());
  for (const ValueId output : graph.outputs) is_returned[output] = true;

  const std::vector<int32_t> producers = graph.producers();
  std::vector<Node> nodes;
  for (int32_t group = 0; group < std::ssize(members); ++group) {
    if (members[group].empty()) continue;
    const std::optional<Domain>& domain = grouping.domain(group);
    if (!domain) {
      nodes.push_back(graph.nodes[group]);
      continue;
    }
    std::vector<ValueId> results;
    for (const int32_t member : members[group]) {
      const ValueId value = graph.nodes[member].outputs[0];
      if (is_returned[value] || grouping.is_used_outside(value, group)) results.push_back(value);
    }
    nodes.push_back(make_fused_node(graph, producers, *domain, members[group], results));
  }
  graph.nodes = std::move(nodes);
  schedule(graph);
  remove_dead_code(graph);
}

}  // namespace mindcore::passes
