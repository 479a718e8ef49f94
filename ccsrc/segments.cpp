#include "ccsrc/segments.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "ccsrc/passes/passes.h"
#include "ccsrc/routines.h"
#include "ccsrc/whole_graph.h"
#include "mindcore/error.h"
#include "mindcore/recorders.h"

namespace mindcore {
namespace {

// The nodes from `first` up to `last`, after the earlier constants and views that they or `outputs`
// need. Those cost nothing to repeat, whereas passing a view on would copy it.
std::vector<Node> with_free_nodes(const Graph& graph, const std::vector<int32_t>& producers,
                                  int32_t first, int32_t last, std::vector<ValueId> needed) {
  for (int32_t position = first; position < last; ++position)
    needed.insert(needed.end(), graph.nodes[position].inputs.begin(),
                  graph.nodes[position].inputs.end());
  std::set<int32_t> repeated;
  for (const ValueId value : needed) {
    for (int32_t at = producers[value]; at >= 0 && at < first;) {
      const Node& node = graph.nodes[at];
      if ((!node.constant && node.op->view == nullptr) || !repeated.insert(at).second) break;
      at = node.constant ? -1 : producers[node.inputs[0]];
    }
  }
  std::vector<Node> nodes;
  nodes.reserve(repeated.size() + last - first);
  for (const int32_t position : repeated) nodes.push_back(graph.nodes[position]);
  nodes.insert(nodes.end(), graph.nodes.begin() + first, graph.nodes.begin() + last);
  return nodes;
}

}  // namespace

bool Segments::are_needed(const Graph& graph) {
  return std::ranges::any_of(graph.nodes, [](const Node& node) { return node.op == &kRoutine; });
}

// From the end, which shows what each segment must give to later ones.
Segments::Segments(Graph graph, const std::vector<Update>& updates, const CompileOptions& options)
    : device_(*graph.device),
      value_count_(graph.values.size()),
      inputs_(graph.inputs),
      updates_(updates) {
  passes::remove_dead_code(graph);
  const std::vector<int32_t> producers = graph.producers();
  std::vector<bool> is_read_later(value_count_);
  const auto add_step = [&](Step step) {
    for (const ValueId input : step.inputs) {
      if (!is_read_later[input]) step.dying.push_back(input);
      is_read_later[input] = true;
    }
    steps_.push_back(std::move(step));
  };

  for (auto last = static_cast<int32_t>(graph.nodes.size()); last >= 0;) {
    int32_t first = last;
    while (first > 0 && graph.nodes[first - 1].op != &kRoutine) --first;
    Step step;
    std::vector<Update> own_updates;
    if (steps_.empty()) {
      step.outputs = graph.outputs;
      for (const Update& update : updates) {
        own_updates.push_back({step.inputs.size(), update.output});
        step.inputs.push_back(graph.inputs[update.input]);
      }
    } else {
      for (int32_t position = first; position < last; ++position) {
        std::ranges::copy_if(graph.nodes[position].outputs, std::back_inserter(step.outputs),
                             [&](ValueId output) { return is_read_later[output]; });
      }
    }
    if (steps_.empty() || first < last) {
      CompileOptions own_options = options;
      if (!options.dump_folder.empty()) own_options.dump_folder /= str("from_node_", first);
      step.function = std::make_shared<Function>(
          excerpt(graph, with_free_nodes(graph, producers, first, last, step.outputs), step.inputs,
                  step.outputs),
          own_updates, own_options);
      add_step(std::move(step));
    }
    last = first - 1;
    if (last < 0) break;
    const Node& node = graph.nodes[last];
    add_step({nullptr, node.attrs.routine(), node.inputs, node.outputs});
  }
  std::ranges::reverse(steps_);
  last_ = std::move(steps_.back());
  steps_.pop_back();
}

void Segments::compile_now() const {
  for (const Step& step : steps_)
    step.function ? step.function->compile_now() : compile_if_handed_over(*step.routine);
  last_.function->compile_now();
}

Tensors Segments::run(const Tensors& inputs, const std::vector<bool>& given_up) const {
  const ScopedRecorders unrecorded;
  const DeviceScope scope(device_);
  Tensors values(value_count_);
  require(inputs.size() == inputs_.size(), "the graph takes ", inputs_.size(), " tensors, but got ",
          inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[inputs_[i]] = inputs[i];
  const auto take_operands = [&](const Step& step) {
    Tensors operands;
    for (const ValueId input : step.inputs) operands.push_back(values[input]);
    for (const ValueId input : step.dying) values[input] = {};
    return operands;
  };
  for (const Step& step : steps_) {
    const Tensors operands = take_operands(step);
    const Tensors results =
        step.function ? step.function->call(operands) : step.routine->run(operands);
    for (size_t i = 0; i < results.size(); ++i) values[step.outputs[i]] = results[i];
  }

  // An earlier step may have passed an input on under another name.
  const Tensors operands = take_operands(last_);
  std::unordered_map<const Storage*, int> sharers;
  for (const Tensor& operand : operands) ++sharers[operand.storage().get()];
  std::vector<bool> overwritable(operands.size());
  for (size_t i = 0; i < updates_.size() && !given_up.empty(); ++i)
    overwritable[i] = given_up[updates_[i].input] && sharers[operands[i].storage().get()] == 1;
  return last_.function->call(operands, overwritable);
}

}  // namespace mindcore
