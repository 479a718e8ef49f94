#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "ccsrc/grouping.h"
#include "ccsrc/passes/passes.h"

namespace mindcore::passes {
namespace {

// About as many simple ops as a processor does while it waits for one element from memory.
constexpr size_t kMostRepeatedOps = 8;
// An operand that is broadcast this many times costs no traffic to speak of.
constexpr int64_t kFewestRepeats = 8;

bool is_cheap(const Node& node) {
  constexpr std::array kCheap = {
      MC_CAST,    MC_NEG,           MC_ABS,         MC_RELU,       MC_ADD,       MC_SUB,
      MC_MUL,     MC_MAXIMUM,       MC_MINIMUM,     MC_EQUAL,      MC_NOT_EQUAL, MC_LESS,
      MC_GREATER, MC_GREATER_EQUAL, MC_BITWISE_AND, MC_BITWISE_OR, MC_WHERE,     MC_LESS_EQUAL};
  return std::ranges::count(kCheap, node.op->opcode) > 0;
}

// Plans the nodes that one group repeats.
class Repeats {
 public:
  Repeats(const Graph& graph, const std::vector<int32_t>& producers, const Dims& shape,
          const std::vector<int32_t>& members)
      : graph_(graph), producers_(producers), shape_(shape) {
    for (const int32_t member : members)
      loaded_.insert(graph.nodes[member].inputs.begin(), graph.nodes[member].inputs.end());
    for (const int32_t member : members) loaded_.erase(graph.nodes[member].outputs[0]);
    for (const ValueId value : loaded_) {
      std::set<int32_t> needed;
      if (gather(value, needed) &&
          members.size() + positions.size() + needed.size() <= Grouping::kLargestGroup) {
        positions.merge(needed);
      }
    }
  }

  std::set<int32_t> positions;

 private:
  // Adds the nodes that make a value from loaded and small ones. The limit bounds the recursion.
  bool gather(ValueId value, std::set<int32_t>& needed) const {
    const int32_t position = producers_[value];
    if (position < 0 || graph_.shape(value) != shape_) return false;
    if (!needed.insert(position).second) return true;
    const Node& node = graph_.nodes[position];
    if (!is_cheap(node) || needed.size() > kMostRepeatedOps) return false;
    return std::ranges::all_of(node.inputs, [&](ValueId input) {
      const bool is_small =
          element_count(graph_.shape(input)) <= element_count(shape_) / kFewestRepeats;
      if (is_small && graph_.values[input].channel_block == 1) return true;
      return graph_.values[input].channel_block == graph_.values[value].channel_block &&
             (loaded_.contains(input) || gather(input, needed));
    });
  }

  const Graph& graph_;
  const std::vector<int32_t>& producers_;
  const Dims& shape_;
  std::set<ValueId> loaded_;
};

}  // namespace

void repeat_cheap_work(Graph& graph) {
  if (!graph.device->has(MC_FUSION)) return;
  Grouping grouping(graph);
  const std::vector<int32_t> producers = graph.producers();
  const std::vector<std::vector<int32_t>> members = grouping.members();
  std::map<int32_t, std::set<int32_t>> repeated;  // for each group
  for (int32_t group = 0; group < std::ssize(members); ++group) {
    const std::optional<Domain>& domain = grouping.domain(group);
    if (members[group].empty() || !domain) continue;
    Repeats repeats(graph, producers, domain->shape, members[group]);
    if (!repeats.positions.empty()) repeated[group] = std::move(repeats.positions);
  }
  if (repeated.empty()) return;

  // A copy goes just before the first node of its group that reads it.
  const std::vector<Node> nodes = std::exchange(graph.nodes, {});
  std::map<std::pair<int32_t, ValueId>, ValueId> copies;
  const auto append = [&](const auto& append, Node node, int32_t group) -> void {
    const auto plan = repeated.find(group);
    for (ValueId& input : node.inputs) {
      if (plan == repeated.end() || !plan->second.contains(producers[input])) continue;
      const auto [copy, is_new] = copies.try_emplace({group, input});
      if (is_new) {
        const Value original = graph.values[input];
        Node again = nodes[producers[input]];
        again.outputs[0] = copy->second = graph.add_value(original.type, original.channel_block);
        append(append, std::move(again), group);
      }
      input = copy->second;
    }
    graph.nodes.push_back(std::move(node));
  };
  for (int32_t position = 0; position < std::ssize(nodes); ++position)
    append(append, nodes[position], grouping.group_of(position));
  remove_dead_code(graph);
}

}  // namespace mindcore::passes
