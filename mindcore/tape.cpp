#include "mindcore/tape.h"

#include <algorithm>
#include <unordered_map>

#include "mindcore/apply.h"
#include "mindcore/error.h"
#include "mindcore/recomputation.h"
#include "mindcore/recorders.h"

namespace mindcore {
namespace {

bool saves_inputs(const Op& op) { return op.saves == Saves::kInputs || op.saves == Saves::kBoth; }
bool saves_outputs(const Op& op) { return op.saves == Saves::kOutputs || op.saves == Saves::kBoth; }

Tensors keep(const Tensors& tensors, bool with_values) {
  Tensors kept = tensors;
  if (!with_values) {
    for (Tensor& tensor : kept) tensor = Tensor::placeholder(tensor.device(), tensor.type());
  }
  return kept;
}

Tensors run_rule(const Op& op, const Backward& backward, Tape::Add add) {
  if (op.vjp != nullptr) return op.vjp(backward);
  if (op.decompose == nullptr) fail(MC_UNSUPPORTED, op.name, ": this op has no derivative");
  const auto decomposed = [&](const Tensors& inputs) {
    return op.decompose({inputs, backward.attrs});
  };
  return Tape::differentiate(decomposed, backward, add);
}

Tape* tape_with_origin() {
  const std::vector<Tape*>& tapes = Recorders::current().tapes;
  const auto found = std::ranges::find_if(tapes, &Tape::has_origin);
  return found == tapes.end() ? nullptr : *found;
}

}  // namespace

Tensors no_gradient(const Backward& backward) { return Tensors(backward.inputs.size()); }

Tape::Tape(Add add) : add_(add) { Recorders::current().tapes.push_back(this); }

void Tape::close() { std::erase(Recorders::current().tapes, this); }

void Tape::watch(const Tensor& tensor) {
  if (is_float(tensor.dtype())) tracked_.insert(tensor.id());
}

bool Tape::tracks_any(const Tensors& tensors) const {
  return std::ranges::any_of(tensors, [this](const Tensor& tensor) { return tracks(tensor); });
}

std::vector<Tensor*> Tape::Entry::saved_values() {
  std::vector<Tensor*> values;
  if (saves_inputs(*op)) {
    for (Tensor& input : call.inputs) values.push_back(&input);
  }
  if (saves_outputs(*op)) {
    for (Tensor& result : results) values.push_back(&result);
  }
  return values;
}

void Tape::record(const Op& op, const Call& call, const Tensors& outputs) {
  if (is_recomputing() || &op == &kRecomputeMark) note_in_block(op, call, outputs);
  Entry* entry = op.vjp == no_gradient ? nullptr : add_entry(call.inputs, outputs);
  if (entry == nullptr) return;
  entry->op = &op;
  entry->call = {keep(call.inputs, saves_inputs(op)), call.attrs};
  entry->results = keep(outputs, saves_outputs(op));
  if (op.retain != nullptr) entry->retained = op.retain(call.attrs);
  if (!is_recomputing() || op.saves == Saves::kNothing) return;
  entry->block = block_;
  entry->first_request = block_->request_count();
  for (Tensor* value : entry->saved_values()) block_->request(std::exchange(*value, {}));
}

void Tape::record(const Tensors& inputs, const Tensors& outputs, Rule rule) {
  if (Entry* entry = add_entry(inputs, outputs)) entry->rule = std::move(rule);
}

// Every mark starts afresh, so a block inside another keeps its own inputs and outputs.
void Tape::note_in_block(const Op& op, const Call& call, const Tensors& outputs) {
  if (&op == &kRecomputeMark) {
    open_blocks_ = std::max<int64_t>(open_blocks_ + (call.attrs.flag("opens") ? 1 : -1), 0);
    block_ = nullptr;
  } else if (&op != &kConstant) {
    const Device& device = outputs[0].device();
    if (!block_ || &block_->device() != &device) block_ = std::make_shared<Recomputation>(device);
    block_->append(op, call, outputs);
  }
}

// Null if no gradient can pass.
Tape::Entry* Tape::add_entry(const Tensors& inputs, const Tensors& outputs) {
  if (!tracks_any(inputs)) return nullptr;
  Entry entry{.inputs = {}, .outputs = {}, .wanted = {}};
  for (const Tensor& input : inputs) {
    entry.inputs.push_back(input.id());
    entry.wanted.push_back(tracks(input));
  }
  for (const Tensor& output : outputs) {
    entry.outputs.push_back(output.id());
    watch(output);
  }
  return tracks_any(outputs) ? &entries_.emplace_back(std::move(entry)) : nullptr;
}

Tensor Tape::watch_origin(const TensorType& type, Zeros zeros) {
  zeros_ = zeros;
  Tensor origin = apply_one(kIdentity, {zeros(type)});
  watch(origin);
  if (tracks(origin)) known_zeros_.insert(origin.id());
  return origin;
}

// An op of any number of inputs may carry other values through. In a vmap that began after us, we
// see the ops on whole stacks instead.
bool Tape::knows_zero(const Op& op, const Call& call, const TensorTypes& types) const {
  if (!has_origin() || op.vjp == no_gradient || op.max_inputs == Op::kAnyNumber) return false;
  const Batch* batch = innermost_batch(call.inputs);
  return (batch == nullptr || batch->encloses(opened_at_)) &&
         std::ranges::all_of(types, is_float, &TensorType::dtype) &&
         std::ranges::any_of(call.inputs,
                             [this](const Tensor& x) { return known_zeros_.contains(x.id()); });
}

Tensors Tape::record_zeros(const Op& op, const Call& call, const TensorTypes& types) {
  const DeviceScope scope(call.inputs[0].device());
  Tensors outputs;
  for (const TensorType& type : types) {
    outputs.push_back(apply_one(kIdentity, {zeros_(type)}));
    known_zeros_.insert(outputs.back().id());
  }
  // To the tapes before us these are constants.
  const std::vector<Tape*>& tapes = Recorders::current().tapes;
  std::for_each(std::ranges::find(tapes, this), tapes.end(),
                [&](Tape* tape) { tape->record(op, call, outputs); });
  return outputs;
}

Tensors Tape::backward(const Tensors& outputs, const Tensors& seeds, const Tensors& sources) {
  close();
  return run(std::exchange(entries_, {}), outputs, seeds, sources);
}

Tensors Tape::pull_back(const Tensors& outputs, const Tensors& seeds,
                        const Tensors& sources) const {
  return run(entries_, outputs, seeds, sources);
}

Tensors Tape::pull_through(const Entry& entry, const Tensors& cotangents) const {
  const Backward given{entry.call.inputs, entry.results, entry.call.attrs, cotangents,
                       entry.wanted};
  // A user's rule need not be linear, so its ops do run on the zeros of forward mode.
  Tape* forward_mode = entry.retained ? tape_with_origin() : nullptr;
  std::unordered_set<uint64_t> zeros;
  if (forward_mode != nullptr) zeros.swap(forward_mode->known_zeros_);
  Tensors results =
      entry.rule ? entry.rule(cotangents, entry.wanted) : run_rule(*entry.op, given, add_);
  if (forward_mode == nullptr) return results;
  for (const Tensor& result : results) {
    if (result && forward_mode->tracks(result)) zeros.insert(result.id());
  }
  zeros.swap(forward_mode->known_zeros_);
  return results;
}

Tensors Tape::run(std::vector<Entry> entries, const Tensors& outputs, const Tensors& seeds,
                  const Tensors& sources) const {
  std::unordered_map<uint64_t, Tensor> sums;
  const auto accumulate = [&](uint64_t id, const Tensor& cotangent) {
    if (!cotangent) return;
    Tensor& sum = sums[id];
    sum = sum ? add_(sum, cotangent) : cotangent;
  };
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] && tracks(outputs[i])) accumulate(outputs[i].id(), seeds[i]);
  }

  std::unordered_set<uint64_t> source_ids;
  for (const Tensor& source : sources) source_ids.insert(source.id());
  std::shared_ptr<const Recomputation> repeated;
  Tensors repeated_values;
  // Popping an entry frees the values that it saved.
  for (; !entries.empty(); entries.pop_back()) {
    Entry& entry = entries.back();
    Tensors cotangents(entry.outputs.size());
    const Device* device = nullptr;
    for (size_t i = 0; i < cotangents.size(); ++i) {
      const auto sum = sums.find(entry.outputs[i]);
      if (sum == sums.end()) continue;
      cotangents[i] = sum->second;
      device = &cotangents[i].device();
      if (!source_ids.contains(sum->first)) sums.erase(sum);
    }
    if (device == nullptr) continue;
    const DeviceScope scope(*device);  // for the zeros and positions that a rule creates
    const SourceScope source(entry.source != nullptr ? entry.source->backward : nullptr);
    if (entry.block) {
      if (entry.block != repeated) {
        repeated_values.clear();
        repeated = entry.block;
        repeated_values = repeated->run();
      }
      size_t request = entry.first_request;
      for (Tensor* value : entry.saved_values()) *value = std::move(repeated_values[request++]);
    }
    const Tensors results = pull_through(entry, cotangents);
    for (size_t i = 0; i < results.size() && i < entry.inputs.size(); ++i) {
      if (entry.wanted[i]) accumulate(entry.inputs[i], results[i]);
    }
  }

  Tensors gradients;
  for (const Tensor& source : sources) gradients.push_back(sums[source.id()]);
  return gradients;
}

Tensors Tape::differentiate(const std::function<Tensors(const Tensors&)>& function,
                            const Backward& backward, Add add) {
  Tape tape(add);
  Tensors inputs;
  // Fresh names keep two uses of one tensor apart.
  for (const Tensor& input : backward.inputs) inputs.push_back(apply_one(kIdentity, {input}));
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (backward.wanted[i]) tape.watch(inputs[i]);
  }
  return tape.backward(function(inputs), backward.cotangents, inputs);
}

}  // namespace mindcore
