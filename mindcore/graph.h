// The IR: a list of nodes in running order, over numbered values. It has no mutation.
#pragma once

#include <iosfwd>
#include <memory>
#include <vector>

#include "mindcore/kernel.h"
#include "mindcore/op.h"
#include "mindcore/source.h"

namespace mindcore {

struct Value {
  TensorType type;
  int64_t channel_block = 1;  // see McTensor; set by the layout pass
};

struct Node {
  const Op* op = nullptr;
  std::vector<ValueId> inputs = {};
  std::vector<ValueId> outputs = {};
  Attrs attrs = {};
  Tensor constant = {};                       // of kConstant; dense
  std::shared_ptr<const Region> region = {};  // of kFused
  const Op* origin = op;                      // the op that the user called, for error messages
  const Source* source = current_source();
};

struct Graph {
  const Device* device = &Device::current();
  std::vector<Value> values;
  std::vector<ValueId> inputs;
  std::vector<Node> nodes;
  std::vector<ValueId> outputs;

  // Raises MemoryError for a shape that is too large.
  ValueId add_value(const TensorType& type, int64_t channel_block = 1);
  const TensorType& type(ValueId value) const { return values[value].type; }
  const Dims& shape(ValueId value) const { return values[value].type.shape; }

  TensorTypes types(const std::vector<ValueId>& ids) const;

  // For each value, the position of the node that makes it, or -1.
  std::vector<int32_t> producers() const;
  // For each value, how many node inputs and graph outputs name it.
  std::vector<int32_t> use_counts() const;
};

// A graph of its own from nodes over another graph's values. Its inputs are `inputs`, to which it
// appends every further value that it needs and that none of the nodes makes.
Graph excerpt(const Graph& graph, std::vector<Node> nodes, std::vector<ValueId>& inputs,
              const std::vector<ValueId>& outputs);

// True if both compute the same thing in the same way, with equal constants.
bool same_graph(const Graph& a, const Graph& b);

std::ostream& operator<<(std::ostream& out, const Graph& graph);

// Applies the graph's ops one by one, so that the current trace and tapes see them.
Tensors replay(const Graph& graph, const Tensors& inputs);

// The bytes of a one-element tensor.
uint64_t element_bits(const Tensor& tensor);

}  // namespace mindcore
