#include "ccsrc/views.h"

#include "mindcore/error.h"

namespace mindcore {

Locations Locations::of(const Graph& graph) {
  Locations locations(graph);
  for (const Node& node : graph.nodes) {
    if (node.op->view != nullptr && !locations.add_view(node)) {
      fail(MC_RUNTIME_ERROR, "internal error: a ", node.op->name, " lacks its copy");
    }
  }
  return locations;
}

bool Locations::add_view(const Node& node) {
  const ValueId base = node.inputs[0];
  const auto place = node.op->view(graph_.shape(base), placement(base), node.attrs);
  if (!place) return false;
  views_.resize(graph_.values.size(), {-1, {}});
  views_[node.outputs[0]] = {root(base), *place};
  return true;
}

bool Locations::covers_root(ValueId value) const {
  return graph_.type(value).bytes() == graph_.type(root(value)).bytes() &&
         is_dense(graph_.shape(value), placement(value).strides);
}

}  // namespace mindcore
