// Graph mode is a recording of eager mode: while a Trace is open, apply() appends to its graph.
#pragma once

#include <memory>
#include <vector>

#include "mindcore/graph.h"
#include "mindcore/recorders.h"

namespace mindcore {

class Trace {
 public:
  // Opens the trace on this thread. Tapes that are already open do not see what it records.
  explicit Trace(Graph& graph);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  const Device& device() const { return *graph_.device; }

  Tensor add_input(const TensorType& type);
  Tensor add_constant(const Tensor& value);
  Tensors append(const Op& op, const Call& call, const TensorTypes& types);

  // A new symbolic tensor for a value of the graph, and the way back.
  Tensor tensor(ValueId value);
  Tensors tensors(const std::vector<ValueId>& values);
  ValueId value_of(const Tensor& tensor);
  std::vector<ValueId> values_of(const Tensors& tensors);

  // True if anything still refers to a symbolic tensor of this trace.
  bool has_live_tensors() const;

  // Gives up tracing: runs what was recorded on `inputs`, and turns every live symbolic tensor into
  // a concrete one, so that the traced code carries on eagerly from where it is.
  void materialize(const Tensors& inputs);

 private:
  void close();

  Graph& graph_;
  std::optional<Recorders> outer_;  // while open
  std::vector<std::weak_ptr<Tensor::State>> issued_;
};

}  // namespace mindcore
