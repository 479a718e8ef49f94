// Reverse-mode differentiation. Rules call ordinary ops, so a backward pass is itself traced, and
// recorded by the tapes that are still open.
#pragma once

#include <functional>
#include <memory>
#include <unordered_set>
#include <vector>

#include "mindcore/batch.h"
#include "mindcore/op.h"
#include "mindcore/source.h"

namespace mindcore {

class Recomputation;

class Tape {
 public:
  using Rule = std::function<Tensors(const Tensors& cotangents, const std::vector<bool>& wanted)>;
  using Add = Tensor (*)(const Tensor&, const Tensor&);
  using Zeros = Tensor (*)(const TensorType&);

  // Opens the tape on this thread. `add` sums the cotangents of a value that has several uses.
  explicit Tape(Add add);
  Tape(const Tape&) = delete;
  Tape& operator=(const Tape&) = delete;
  ~Tape() { close(); }

  // Stops recording.
  void close();
  uint64_t opened_at() const { return opened_at_; }

  // Only floats carry gradients; watching anything else has no effect.
  void watch(const Tensor& tensor);
  bool tracks(const Tensor& tensor) const { return tracked_.contains(tensor.id()); }
  bool tracks_any(const Tensors& tensors) const;

  // Neither adds to the backward pass unless an input is tracked.
  void record(const Op& op, const Call& call, const Tensors& outputs);
  void record(const Tensors& inputs, const Tensors& outputs, Rule rule);

  // Closes the tape and uses it up. Gives the cotangent of each source, absent where it is zero.
  // An absent seed is zero too.
  Tensors backward(const Tensors& outputs, const Tensors& seeds, const Tensors& sources);
  // The same for a closed tape, which stays as it is.
  Tensors pull_back(const Tensors& outputs, const Tensors& seeds, const Tensors& sources) const;

  // True between the marks of a recomputed block; see recomputation.h.
  bool is_recomputing() const { return open_blocks_ > 0; }

  // Forward mode is the backward pass of a backward pass. That is linear in its seeds, so they can
  // be zeros, and the ops on them need not run. This makes and watches such a seed.
  Tensor watch_origin(const TensorType& type, Zeros zeros);
  bool has_origin() const { return zeros_ != nullptr; }
  bool knows_zero(const Op& op, const Call& call, const TensorTypes& types) const;
  // In place of running an op for which knows_zero() holds.
  Tensors record_zeros(const Op& op, const Call& call, const TensorTypes& types);

  // Differentiates `function` at the inputs of `backward`, by running it again on a new tape.
  static Tensors differentiate(const std::function<Tensors(const Tensors&)>& function,
                               const Backward& backward, Add add);

 private:
  struct Entry {
    std::vector<uint64_t> inputs;
    std::vector<uint64_t> outputs;
    std::vector<bool> wanted;
    Rule rule = {};  // or else an op, and the values that it saves
    const Op* op = nullptr;
    Call call = {};
    Tensors results = {};
    std::shared_ptr<void> retained = {};
    // Where they come from if they were not kept: its results from `first_request` on.
    std::shared_ptr<const Recomputation> block = {};
    size_t first_request = 0;
    const Source* source = current_source();

    std::vector<Tensor*> saved_values();
  };

  Entry* add_entry(const Tensors& inputs, const Tensors& outputs);
  void note_in_block(const Op& op, const Call& call, const Tensors& outputs);
  Tensors pull_through(const Entry& entry, const Tensors& cotangents) const;
  Tensors run(std::vector<Entry> entries, const Tensors& outputs, const Tensors& seeds,
              const Tensors& sources) const;

  Add add_;
  uint64_t opened_at_ = Batch::clock();
  std::unordered_set<uint64_t> tracked_;
  std::vector<Entry> entries_;

  int64_t open_blocks_ = 0;
  std::shared_ptr<Recomputation> block_;

  Zeros zeros_ = nullptr;
  std::unordered_set<uint64_t> known_zeros_;
};

// The rule of an op that passes no gradient on. Tapes do not record such ops.
Tensors no_gradient(const Backward& backward);

}  // namespace mindcore
