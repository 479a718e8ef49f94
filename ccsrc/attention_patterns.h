// Finds attention that is written out in simple ops, with its backward pass.
#pragma once

#include <optional>

#include "mindcore/graph.h"

namespace mindcore::attention {

// transpose(value, axes)
struct Transposed {
  ValueId value;
  Dims axes;

  bool operator==(const Transposed&) const = default;
};

// Each of attention's six products relates a tensor of (..., queries, keys) to these two. Any of
// the three may be the result.
struct Product {
  const Node* node;
  Transposed by_query;  // (..., queries, features)
  Transposed by_key;    // (..., keys, features)
};

// An elementwise op on the scores or the weights, which are its input at `place`.
struct Step {
  const Node* node;
  int64_t place;

  McOpcode opcode() const { return node->op->opcode.value(); }
  bool keeps_cotangent() const { return opcode() == MC_ADD || opcode() == MC_SUB; }
};
using Steps = std::vector<Step>;

// The products are named after their results. Those that nothing needs are absent.
struct Attention {
  Product scores;
  Steps score_steps = {};
  const Node* softmax = nullptr;
  Steps weight_steps = {};
  std::optional<Product> output = {};

  std::optional<Product> d_weights = {};
  const Node* softmax_grad = nullptr;
  std::optional<Product> d_query = {}, d_key = {}, d_value = {};
  bool shares_d_scores = false;  // with other nodes, such as the sum for a learned bias

  const Transposed& value() const { return (output ? output : d_weights).value().by_key; }
};

// Only where nothing else reads the scores or the weights. The results point into the graph, which
// must have been simplified.
std::vector<Attention> find_all(const Graph& graph);

}  // namespace mindcore::attention
