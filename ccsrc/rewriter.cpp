#include "ccsrc/rewriter.h"

#include <algorithm>

namespace mindcore {

void Rewriter::run(Graph& graph, const Rule& rule) {
  Rewriter rewriter(graph);
  std::vector<Node> pending = std::exchange(graph.nodes, {});
  std::ranges::reverse(pending);
  while (!pending.empty()) {
    Node node = std::move(pending.back());
    pending.pop_back();
    rewriter.replacements_.resize(graph.values.size(), -1);
    rewriter.producers_.resize(graph.values.size(), -1);
    rewriter.resolve(node.inputs);

    const size_t kept = graph.nodes.size();
    const SourceScope source(node.source);
    const Replacement replacement = rule(node, rewriter);
    if (!replacement) {
      for (const ValueId output : node.outputs)
        rewriter.producers_[output] = static_cast<int32_t>(graph.nodes.size());
      graph.nodes.push_back(std::move(node));
      continue;
    }
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      rewriter.replacements_[node.outputs[i]] = rewriter.trace_.value_of((*replacement)[i]);
    }
    for (; graph.nodes.size() > kept; graph.nodes.pop_back()) {
      pending.push_back(std::move(graph.nodes.back()));
      pending.back().origin = node.origin;
    }
  }
  rewriter.replacements_.resize(graph.values.size(), -1);
  rewriter.resolve(graph.outputs);
}

void Rewriter::resolve(std::vector<ValueId>& values) const {
  for (ValueId& value : values) {
    while (replacements_[value] >= 0) value = replacements_[value];
  }
}

const Node* Rewriter::made_by(ValueId value, const Op& op) const {
  const int32_t position = producers_[value];
  return position >= 0 && graph_.nodes[position].op == &op ? &graph_.nodes[position] : nullptr;
}

KernelRequest request_for(const Graph& graph, const Node& node) {
  const auto describe = [&](const std::vector<ValueId>& values) {
    std::vector<Operand> operands;
    for (const ValueId value : values) {
      operands.push_back(Operand::dense(graph.type(value)));
      operands.back().channel_block = graph.values[value].channel_block;
    }
    return operands;
  };
  return {*graph.device,          *node.op,         node.attrs, describe(node.inputs),
          describe(node.outputs), node.region.get()};
}

bool needs_kernel(const Graph& graph, const Node& node) {
  const auto is_empty = [&](ValueId output) { return graph.shape(output).contains(0); };
  return node.op->view == nullptr && !node.constant && !node.op->communicates &&
         !std::ranges::all_of(node.outputs, is_empty);
}

}  // namespace mindcore
