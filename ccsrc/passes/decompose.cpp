#include "ccsrc/passes/passes.h"
#include "ccsrc/rewriter.h"

namespace mindcore::passes {

void decompose(Graph& graph) {
  Rewriter::run(graph, [&](Node& node, Rewriter& rewriter) -> Rewriter::Replacement {
    if (node.op->decompose == nullptr || request_for(graph, node).is_supported())
      return std::nullopt;
    return node.op->decompose({rewriter.tensors(node.inputs), node.attrs});
  });
}

}  // namespace mindcore::passes
