// The elementwise steps between attention's two products move into the new nodes as they are, so no
// scale or mask changes its meaning.
#include "ops/attention.h"

#include <unordered_map>

#include "ccsrc/attention_patterns.h"
#include "ccsrc/passes/passes.h"
#include "ccsrc/rewriter.h"
#include "ops/ops.h"

namespace mindcore::passes {
namespace {

using attention::Attention, attention::Step, attention::Steps, attention::Transposed;

// A node that is yet to be made.
struct Planned {
  const Op* op;
  Attrs attrs;
  Dims batch;
  std::vector<Transposed> matrices;
  std::vector<ValueId> operands;
  Tensors results = {};

  // `tensor` gives a value of the graph in the current trace.
  Tensors make(const auto& tensor) const {
    Tensors inputs;
    for (const auto& [value, axes] : matrices) {
      const Tensor x = ops::transpose(tensor(value), axes);
      inputs.push_back(ops::broadcast_to(x, batch.followed_by({x.shape()[-2], x.shape()[-1]})));
    }
    for (const ValueId operand : operands) inputs.push_back(tensor(operand));
    return apply(*op, inputs, attrs);
  }

  bool is_supported(const Graph& graph) const {
    Graph scratch{.device = graph.device};
    Trace trace(scratch);
    make([&](ValueId value) { return trace.add_input(graph.type(value)); });
    return request_for(scratch, scratch.nodes.back()).is_supported();
  }
};

Planned plan_forward(const Graph& graph, const Attention& found) {
  Dims opcodes;
  Dims places;
  std::vector<ValueId> operands;
  for (const Steps* steps : {&found.score_steps, &found.weight_steps}) {
    for (const Step& step : *steps) {
      opcodes.push_back(step.opcode());
      places.push_back(step.place);
      for (int64_t i = 0; i < std::ssize(step.node->inputs); ++i) {
        if (i != step.place) operands.push_back(step.node->inputs[i]);
      }
    }
  }
  const Dims& shape = graph.shape(found.softmax->outputs[0]);
  return {&ops::kAttentionChain,
          {{"opcodes", opcodes}, {"places", places}, {"score_steps", found.score_steps.size()}},
          shape.slice(0, shape.size() - 2),
          {found.scores.by_query, found.scores.by_key, found.value()},
          operands};
}

class Plans {
 public:
  void add(const Graph& graph, const Attention& found) {
    Planned plan = plan_forward(graph, found);
    if (!plan.is_supported(graph)) return;
    if (found.d_weights) {
      Planned backward = plan;
      backward.op = &ops::kAttentionChainGrad;
      backward.attrs.set({"gives_scores", found.shares_d_scores});
      backward.matrices.insert(backward.matrices.begin(), found.d_weights->by_query);
      if (!backward.is_supported(graph)) return;
      nodes_.push_back(std::move(backward));
      if (found.d_query) replace(found.d_query->by_query, 0);
      if (found.d_key) replace(found.d_key->by_key, 1);
      if (found.d_value) replace(found.d_value->by_key, 2);
      if (found.shares_d_scores)
        replace({found.softmax_grad->outputs[0], Dims::range(0, plan.batch.size() + 2)}, 3);
    }
    if (!found.output) return;
    nodes_.push_back(std::move(plan));
    replace(found.output->by_query, 0);
  }

  bool empty() const { return results_.empty(); }

  // A node is made where the first of its results stood.
  Rewriter::Replacement replacement_for(const Node& node, Rewriter& rewriter) {
    const auto found = results_.find(node.outputs[0]);
    if (found == results_.end()) return std::nullopt;
    const auto& [position, output, axes] = found->second;
    Planned& plan = nodes_[position];
    if (plan.results.empty())
      plan.results = plan.make([&](ValueId value) { return rewriter.tensor(value); });
    const Tensor& result = plan.results[output];
    return Tensors{ops::write_through(ops::kTranspose, {{"permutation", axes}}, result, result)};
  }

 private:
  struct Result {
    size_t node;
    size_t output;
    Dims axes;  // of the transpose that turns the old value into that output
  };

  void replace(const Transposed& old, size_t output) {
    results_[old.value] = {nodes_.size() - 1, output, old.axes};
  }

  std::vector<Planned> nodes_;
  std::unordered_map<ValueId, Result> results_;
};

}  // namespace

void recognize_attention(Graph& graph) {
  Plans plans;
  for (const Attention& found : attention::find_all(graph)) plans.add(graph, found);
  if (plans.empty()) return;
  Rewriter::run(
      graph, [&](Node& node, Rewriter& rewriter) { return plans.replacement_for(node, rewriter); });
  remove_dead_code(graph);
}

}  // namespace mindcore::passes
