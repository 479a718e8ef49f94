#include "mindcore/graph.h"

#include <algorithm>
#include <unordered_map>

#include "mindcore/apply.h"
#include "mindcore/routine.h"
#include "mindcore/signature.h"

namespace mindcore {
namespace {

std::vector<std::byte> host_bytes(const Tensor& tensor) {
  std::vector<std::byte> bytes(tensor.type().bytes());
  tensor.copy_to_host(bytes.data());
  return bytes;
}

bool same_node(const Node& a, const Node& b) {
  Signature a_attrs;
  Signature b_attrs;
  if (a.op->retain == nullptr) {  // Every trace makes rules of its own, under new names.
    a_attrs.add(a.attrs);
    b_attrs.add(b.attrs);
  }
  return a.op == b.op && a.inputs == b.inputs && a.outputs == b.outputs && a_attrs == b_attrs &&
         (!a.constant || host_bytes(a.constant) == host_bytes(b.constant)) &&
         (!a.attrs.routine() || a.attrs.routine()->same_as(*b.attrs.routine()));
}

}  // namespace

ValueId Graph::add_value(const TensorType& type, int64_t channel_block) {
  element_count(type.shape);
  values.push_back({type, channel_block});
  return static_cast<ValueId>(values.size() - 1);
}

TensorTypes Graph::types(const std::vector<ValueId>& ids) const {
  TensorTypes result;
  for (const ValueId value : ids) result.push_back(type(value));
  return result;
}

std::vector<int32_t> Graph::producers() const {
  std::vector<int32_t> positions(values.size(), -1);
  for (size_t position = 0; position < nodes.size(); ++position) {
    for (const ValueId output : nodes[position].outputs)
      positions[output] = static_cast<int32_t>(position);
  }
  return positions;
}

std::vector<int32_t> Graph::use_counts() const {
  std::vector<int32_t> counts(values.size());
  for (const Node& node : nodes) {
    for (const ValueId input : node.inputs) ++counts[input];
  }
  for (const ValueId output : outputs) ++counts[output];
  return counts;
}

Graph excerpt(const Graph& graph, std::vector<Node> nodes, std::vector<ValueId>& inputs,
              const std::vector<ValueId>& outputs) {
  Graph part{.device = graph.device, .nodes = std::move(nodes), .outputs = outputs};
  std::unordered_map<ValueId, ValueId> numbers;
  const auto define = [&](ValueId value) {
    return numbers[value] = part.add_value(graph.type(value));
  };
  const auto renumber = [&](ValueId& value) {
    if (!numbers.contains(value)) {
      inputs.push_back(value);
      part.inputs.push_back(define(value));
    }
    value = numbers[value];
  };
  for (const ValueId input : inputs) part.inputs.push_back(define(input));
  for (Node& node : part.nodes) {
    std::ranges::for_each(node.inputs, renumber);
    for (ValueId& output : node.outputs) output = define(output);
  }
  std::ranges::for_each(part.outputs, renumber);
  return part;
}

bool same_graph(const Graph& a, const Graph& b) {
  return a.device == b.device && a.inputs == b.inputs && a.outputs == b.outputs &&
         std::ranges::equal(a.values, b.values, {}, &Value::type, &Value::type) &&
         std::ranges::equal(a.nodes, b.nodes, same_node);
}

Tensors replay(const Graph& graph, const Tensors& inputs) {
  const DeviceScope scope(*graph.device);
  Tensors values(graph.values.size());
  for (size_t i = 0; i < inputs.size(); ++i) values[graph.inputs[i]] = inputs[i];
  std::vector<int32_t> uses_left = graph.use_counts();
  for (const Node& node : graph.nodes) {
    Tensors operands;
    for (const ValueId input : node.inputs) {
      operands.push_back(values[input]);
      if (--uses_left[input] == 0) values[input] = {};
    }
    const SourceScope source(node.source);
    const Tensors results = node.constant ? Tensors{constant(node.constant.alias())}
                                          : apply(*node.op, std::move(operands), node.attrs);
    for (size_t i = 0; i < results.size(); ++i) {
      if (uses_left[node.outputs[i]] > 0) values[node.outputs[i]] = results[i];
    }
  }
  Tensors outputs;
  for (const ValueId output : graph.outputs) outputs.push_back(values[output]);
  return outputs;
}

uint64_t element_bits(const Tensor& tensor) {
  uint64_t bits = 0;
  tensor.copy_to_host(&bits);
  return bits;
}

}  // namespace mindcore
