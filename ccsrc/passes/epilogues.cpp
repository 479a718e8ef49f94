#include "ccsrc/passes/passes.h"
#include "ccsrc/rewriter.h"
#include "ops/ops.h"

namespace mindcore::passes {

void fold_epilogues(Graph& graph) {
  const std::vector<int32_t> uses = graph.use_counts();
  Rewriter::run(graph, [&](Node& node, Rewriter& rewriter) -> Rewriter::Replacement {
    if (node.op->opcode != MC_ADD) return std::nullopt;
    for (const size_t side : {0, 1}) {
      const ValueId result = node.inputs[side];
      const Node* product = rewriter.made_by(result, ops::kMatmul);
      if (product == nullptr) product = rewriter.made_by(result, ops::kConv);
      if (product == nullptr || product->inputs.size() != 2 || uses[result] != 1 ||
          graph.type(result) != graph.type(node.outputs[0])) {
        continue;
      }
      Node with_bias = *product;
      with_bias.inputs.push_back(node.inputs[1 - side]);
      with_bias.outputs = node.outputs;
      if (request_for(graph, with_bias).is_supported()) {
        node = std::move(with_bias);
        break;
      }
    }
    return std::nullopt;
  });
  remove_dead_code(graph);
}

}  // namespace mindcore::passes
