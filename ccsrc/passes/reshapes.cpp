#include <utility>

#include "ccsrc/passes/passes.h"
#include "ccsrc/views.h"

namespace mindcore::passes {

void copy_before_reshapes(Graph& graph) {
  Locations locations(graph);
  for (Node& node : std::exchange(graph.nodes, {})) {
    if (node.op->view != nullptr && !locations.add_view(node)) {
      const ValueId dense = graph.add_value(graph.type(node.inputs[0]));
      graph.nodes.push_back({.op = &kCopy, .inputs = node.inputs, .outputs = {dense}});
      node.inputs = {dense};
      locations.add_view(node);
    }
    graph.nodes.push_back(std::move(node));
  }
}

}  // namespace mindcore::passes
