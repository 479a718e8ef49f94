#include "ccsrc/function.h"

#include <algorithm>

#include "ccsrc/passes/passes.h"
#include "ccsrc/whole_graph.h"
#include "mindcore/numerics_check.h"
#include "mindcore/trace.h"
#include "mindcore/tuning.h"
#include "ops/ops.h"

namespace mindcore {
namespace {

// Appends the backward pass. The seeds become further inputs, and the gradients the only outputs.
// Returns which inputs have a gradient.
std::vector<bool> append_backward(Graph& graph, const std::vector<bool>& wanted,
                                  const std::vector<bool>& seeded) {
  const SourceScope unknown;  // The graph is kept for other callers.
  Trace trace(graph);
  Tape tape(ops::accumulate);
  Tensors values;
  for (ValueId value = 0; value < std::ssize(graph.values); ++value)
    values.push_back(trace.tensor(value));
  const auto pick = [&](const std::vector<ValueId>& ids) {
    Tensors tensors;
    for (const ValueId id : ids) tensors.push_back(values[id]);
    return tensors;
  };

  const Tensors inputs = pick(graph.inputs);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (wanted[i]) tape.watch(inputs[i]);
  }
  for (const Node& node : graph.nodes) {
    const SourceScope source(node.source);
    tape.record(*node.op, {pick(node.inputs), node.attrs}, pick(node.outputs));
  }

  const Tensors outputs = pick(std::exchange(graph.outputs, {}));
  Tensors seeds(outputs.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (seeded[i]) seeds[i] = trace.add_input(outputs[i].type());
  }
  std::vector<bool> has_gradient;
  for (const Tensor& gradient : tape.backward(outputs, seeds, inputs)) {
    has_gradient.push_back(static_cast<bool>(gradient));
    if (gradient) graph.outputs.push_back(trace.value_of(gradient));
  }
  return has_gradient;
}

}  // namespace

Tensors Function::call(const Tensors& inputs, const std::vector<bool>& given_up) {
  const Recorders& recorders = Recorders::current();
  std::vector<Tape*> listening = recorders.tapes;
  std::erase_if(listening, [&](const Tape* tape) { return !tape->tracks_any(inputs); });
  // An enclosing trace takes our ops as its own. Nested tapes differentiate them one by one.
  if (recorders.trace != nullptr) return replay(graph_, inputs);
  if (std::ranges::any_of(inputs, &Tensor::batch)) return replay(graph_, inputs);
  const bool is_checked = numerics_check::is_on;
  if (listening.empty() && !is_checked) return run(inputs, given_up);
  const bool op_by_op = is_checked || listening.size() > 1 || listening[0]->is_recomputing();
  Tensors outputs = op_by_op ? replay(graph_, inputs) : call_recorded(*listening[0], inputs);
  if (!updates_.empty()) graph_.device->confirm_checks();  // Neither way guards them.
  return outputs;
}

Tensors Function::run(const Tensors& inputs, const std::vector<bool>& given_up) {
  const Segments* parts = segments();
  return parts != nullptr ? parts->run(inputs, given_up) : program()->run(inputs, given_up);
}

void Function::compile_now() {
  if (const Segments* parts = segments()) {
    parts->compile_now();
  } else {
    program();
  }
}

const Segments* Function::segments() {
  const std::lock_guard lock(mutex_);
  if (program_ || segments_) return segments_.get();
  std::optional<Graph> cut = Segments::are_needed(graph_) ? graph_ : hand_over(graph_, options_);
  if (cut) segments_ = std::make_unique<const Segments>(std::move(*cut), updates_, options_);
  return segments_.get();
}

std::shared_ptr<const Program> Function::program() {
  const std::lock_guard lock(mutex_);
  const int64_t version = tuning::kernels_version(*graph_.device);
  if (!program_ || version != options_version_) program_ = compile(graph_, updates_, options_);
  options_version_ = version;
  return program_;
}

Tensors Function::call_recorded(Tape& tape, const Tensors& inputs) {
  std::call_once(cut_, [this] {
    if (Pieces::are_needed_for(graph_)) pieces_.emplace(graph_, options_);
  });
  if (pieces_) return pieces_->call(tape, inputs);
  Mask wanted;
  for (const Tensor& input : inputs) wanted.push_back(tape.tracks(input));
  const Half& first_half = forward(wanted);
  Tensors outputs = first_half.function->run(inputs);
  std::map<ValueId, Tensor> residuals;
  for (size_t i = 0; i < first_half.residuals.size(); ++i) {
    residuals[first_half.residuals[i]] = outputs[graph_.outputs.size() + i];
  }
  outputs.resize(graph_.outputs.size());

  tape.record(inputs, outputs,
              [self = shared_from_this(), residuals](const Tensors& cotangents, const Mask& mask) {
                Mask seeded;
                for (const Tensor& cotangent : cotangents)
                  seeded.push_back(static_cast<bool>(cotangent));
                const Half& second_half = self->backward(mask, seeded);
                Tensors arguments;
                for (const ValueId value : second_half.residuals)
                  arguments.push_back(residuals.at(value));
                for (const Tensor& cotangent : cotangents) {
                  if (cotangent) arguments.push_back(cotangent);
                }
                const Tensors results = second_half.function->call(arguments);
                Tensors gradients;
                auto result = results.begin();
                for (const bool present : second_half.has_gradient)
                  gradients.push_back(present ? *result++ : Tensor());
                return gradients;
              });
  return outputs;
}

// It is not yet known which outputs will get cotangents, so it saves what all of them would need.
const Function::Half& Function::forward(const Mask& wanted) {
  const std::lock_guard lock(mutex_);
  if (const auto known = forwards_.find(wanted); known != forwards_.end()) return known->second;
  Mask seeded;
  for (const ValueId output : graph_.outputs) seeded.push_back(is_float(graph_.type(output).dtype));
  Half half{.residuals = backward(wanted, seeded).residuals};
  Graph graph = graph_;
  graph.outputs.insert(graph.outputs.end(), half.residuals.begin(), half.residuals.end());
  half.function = std::make_shared<Function>(std::move(graph), std::vector<Update>(),
                                             options_for("forward", forwards_.size()));
  return forwards_[wanted] = std::move(half);
}

// Its inputs are the residuals, then the seeds. Zero cotangents stay out of it, so that they never
// meet an infinity.
const Function::Half& Function::backward(const Mask& wanted, const Mask& seeded) {
  const std::lock_guard lock(mutex_);
  if (const auto known = backwards_.find({wanted, seeded}); known != backwards_.end())
    return known->second;
  Graph graph = graph_;
  Half half{.has_gradient = append_backward(graph, wanted, seeded)};

  const auto forward_values = std::ssize(graph_.values);
  std::erase_if(graph.nodes, [&](const Node& node) {
    return node.outputs[0] < forward_values && !node.constant;
  });
  passes::remove_dead_code(graph);
  const std::vector<int32_t> uses = graph.use_counts();
  const std::vector<int32_t> producers = graph.producers();
  for (ValueId value = 0; value < forward_values; ++value) {
    if (uses[value] > 0 && producers[value] < 0) half.residuals.push_back(value);
  }
  graph.inputs.erase(graph.inputs.begin(), graph.inputs.begin() + std::ssize(graph_.inputs));
  graph.inputs.insert(graph.inputs.begin(), half.residuals.begin(), half.residuals.end());
  half.function = std::make_shared<Function>(std::move(graph), std::vector<Update>(),
                                             options_for("backward", backwards_.size()));
  return backwards_[{wanted, seeded}] = std::move(half);
}

CompileOptions Function::options_for(const char* half, size_t variant) const {
  CompileOptions options = options_;
  if (!options.dump_folder.empty()) options.dump_folder /= str(half, '_', variant);
  return options;
}

}  // namespace mindcore
