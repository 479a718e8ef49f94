#include "ccsrc/grouping.h"

#include <algorithm>

namespace mindcore {
namespace {

// The loops that can run both, where one may work on the other's reduced results.
std::optional<Domain> unite(Domain a, Domain b) {
  if (a.reduced_axes == 0) std::swap(a, b);
  const bool same_loops =
      a.shape == b.shape && (b.reduced_axes == 0 || b.reduced_axes == a.reduced_axes);
  if (!same_loops && (b.reduced_axes != 0 || b.shape != a.reduced_shape())) return std::nullopt;
  if (a.channel_block == 1) a.channel_block = b.channel_block;
  if (b.channel_block != 1 && b.channel_block != a.channel_block) return std::nullopt;
  // A block does not fit channels that have been reduced away.
  if (b.channel_block > 1 && b.shape[1] != a.shape[1]) return std::nullopt;
  return a;
}

}  // namespace

Grouping::Grouping(const Graph& graph)
    : graph_(graph),
      groups_(graph.nodes.size()),
      consumers_(graph.values.size()),
      reduced_in_(graph.values.size()) {
  for (int32_t position = 0; position < std::ssize(graph.nodes); ++position) note_uses(position);
  for (auto position = static_cast<int32_t>(graph.nodes.size()); position-- > 0;) place(position);
}

int32_t Grouping::group_of(int32_t position) {
  while (groups_[position].leader != position) {
    position = groups_[position].leader = groups_[groups_[position].leader].leader;
  }
  return position;
}

std::vector<std::vector<int32_t>> Grouping::members() {
  std::vector<std::vector<int32_t>> members(groups_.size());
  for (int32_t position = 0; position < std::ssize(groups_); ++position)
    members[group_of(position)].push_back(position);
  return members;
}

bool Grouping::is_used_outside(ValueId value, int32_t group) {
  return std::ranges::any_of(consumers_[value],
                             [&](int32_t consumer) { return group_of(consumer) != group; });
}

void Grouping::note_uses(int32_t position) {
  const Node& node = graph_.nodes[position];
  const ValueId output = node.outputs[0];
  if (node.op->is_reduction()) reduced_in_[output] = &node;
  if (node.op->communicates) {  // It must follow the one before it, as a consumer would.
    if (last_collective_ >= 0) consumers_[last_collective_].push_back(position);
    last_collective_ = output;
  }
  for (const ValueId input : node.inputs) {
    consumers_[input].push_back(position);
    if (node.op->is_elementwise() && reduced_in_[output] == nullptr &&
        graph_.shape(input) == graph_.shape(output)) {
      reduced_in_[output] = reduced_in_[input];
    }
  }
}

void Grouping::place(int32_t position) {
  const Node& node = graph_.nodes[position];
  int32_t level = -1;
  std::vector<int32_t> earliest;
  for (const ValueId output : node.outputs) {
    for (const int32_t consumer : consumers_[output]) {
      const int32_t group = group_of(consumer);
      if (groups_[group].level > level) earliest.clear();
      level = std::max(level, groups_[group].level);
      if (groups_[group].level == level) earliest.push_back(group);
    }
  }
  groups_[position] = {.leader = position, .level = level + 1};
  if (!node.op->opcode) return;
  groups_[position].domain = Domain::of(graph_, node);
  std::ranges::sort(earliest);
  earliest.erase(std::unique(earliest.begin(), earliest.end()), earliest.end());
  if (earliest.empty() || join(position, groups_[position].domain, earliest)) return;

  // Arithmetic on a reduction's result, such as a norm's rsqrt, belongs in that reduction's loops
  // although the group has not met the reduction yet.
  if (const Node* reduction = reduced_in_[node.outputs[0]]) {
    join(position, unite(Domain::of(graph_, *reduction), Domain::of(graph_, node)), earliest);
  }
}

bool Grouping::join(int32_t position, std::optional<Domain> domain,
                    const std::vector<int32_t>& consumers) {
  int32_t size = 1;
  for (const int32_t consumer : consumers) {
    const Group& group = groups_[consumer];
    domain = domain && group.domain ? unite(*domain, *group.domain) : std::nullopt;
    size += group.size;
  }
  if (!domain || size > kLargestGroup) return false;
  groups_[position] = {position, groups_[consumers[0]].level, size, domain};
  for (const int32_t consumer : consumers) groups_[consumer].leader = position;
  return true;
}

}  // namespace mindcore
