#include "ccsrc/whole_graph.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <ostream>

#include "ccsrc/routines.h"
#include "mindcore/error.h"
#include "mindcore/substitutes.h"

namespace mindcore {
namespace {

std::mutex back_ends_mutex;
auto* const back_ends = new std::map<const Plugin*, GraphBackEnd>;

const GraphBackEnd* back_end_of(const Device& device) {
  const std::lock_guard lock(back_ends_mutex);
  const auto found = back_ends->find(&device.plugin());
  return found == back_ends->end() ? nullptr : &found->second;
}

// What of the node the back end cannot compile, or "".
std::string lack_of(const GraphBackEnd& back_end, const Graph& graph, const Node& node) {
  if (node.constant || back_end.host_ops.contains(node.op->name)) return "";
  const auto dtypes = back_end.ops.find(node.op->name);
  if (dtypes == back_end.ops.end()) return node.op->name;
  for (const auto* values : {&node.inputs, &node.outputs}) {
    for (const TensorType& type : graph.types(*values)) {
      if (!dtypes->second.contains(type.dtype)) return str(node.op->name, " for ", type.dtype);
    }
  }
  return "";
}

void require_fallback(const Graph& graph, const Node& node, const std::string& lack) {
  if (substitutes::has_fallback()) return;
  fail(MC_UNSUPPORTED, node.origin->name, ": ", graph.device->api().name, " cannot compile ", lack,
       "; call it outside the compiled function, or set_context(cpu_fallback=True)");
}

// A graph that a back end runs, or without one the host, op by op.
class Part : public Routine {
 public:
  Part(Graph graph, const GraphBackEnd* back_end, std::string lack)
      : Routine(graph.types(graph.inputs), graph.types(graph.outputs)),
        graph_(std::move(graph)),
        back_end_(back_end),
        lack_(std::move(lack)) {}

  Tensors run(const Tensors& inputs) const override {
    if (back_end_ != nullptr) return (*compiled())(inputs);
    if (!lack_.empty()) {
      require_fallback(graph_, graph_.nodes[0], lack_);  // It may have been turned off since.
      substitutes::count_fallback(graph_.nodes[0].op->name);
    }
    return replay(graph_, inputs);
  }
  bool same_as(const Routine& other) const override { return this == &other; }
  void print(std::ostream& out) const override { out << "part {\n" << graph_ << "  }"; }

  // Threads that meet here both compile. One that waited might hold a lock that the other needs.
  std::shared_ptr<const GraphBackEnd::Runner> compiled() const {
    std::unique_lock lock(mutex_);
    if (runner_ || back_end_ == nullptr) return runner_;
    lock.unlock();
    auto made = std::make_shared<const GraphBackEnd::Runner>(back_end_->compile(graph_));
    lock.lock();
    if (!runner_) runner_ = made;
    lock.unlock();
    return made;
  }

 private:
  Graph graph_;
  const GraphBackEnd* back_end_;
  std::string lack_;  // if the host stands in for the back end, in the one node
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const GraphBackEnd::Runner> runner_;
};

Node as_part(const Graph& graph, std::vector<Node> nodes, const std::vector<ValueId>& outputs,
             const GraphBackEnd* back_end, std::string lack = "") {
  Node node{.op = &kRoutine, .outputs = outputs};
  Graph part = excerpt(graph, std::move(nodes), node.inputs, outputs);
  node.attrs = Attrs(std::make_shared<Part>(std::move(part), back_end, std::move(lack)));
  return node;
}

// The nodes that `values` depend on, and with `with_checks` all that check data too.
std::vector<Node> needed_for(const Graph& graph, const std::vector<Node>& nodes,
                             const std::vector<ValueId>& values, bool with_checks) {
  std::vector<bool> is_needed(graph.values.size());
  for (const ValueId value : values) is_needed[value] = true;
  std::vector<Node> needed;
  std::for_each(nodes.rbegin(), nodes.rend(), [&](const Node& node) {
    const bool is_read =
        std::ranges::any_of(node.outputs, [&](ValueId output) { return is_needed[output]; });
    if (!is_read && !(with_checks && node.op->checks_data)) return;
    for (const ValueId input : node.inputs) is_needed[input] = true;
    needed.push_back(node);
  });
  std::ranges::reverse(needed);
  return needed;
}

// Leaves to the host what the back end cannot compile. False if there is no such node.
bool cut_at_lacks(Graph& graph, const GraphBackEnd& back_end) {
  bool is_cut = false;
  for (Node& node : graph.nodes) {
    std::string lack = lack_of(back_end, graph, node);
    if (lack.empty()) continue;
    require_fallback(graph, node, lack);
    node = as_part(graph, {node}, node.outputs, nullptr, std::move(lack));
    is_cut = true;
  }
  return is_cut;
}

// Large constants become inputs of the back end's part, and so stay in its memory like weights.
void gather_work(Graph& graph, const GraphBackEnd& back_end) {
  std::vector<Node> outside;
  std::vector<Node> work;
  std::vector<ValueId> from_host;
  std::vector<bool> is_computed(graph.values.size());
  for (const Node& node : graph.nodes) {
    if (back_end.host_ops.contains(node.op->name)) {
      from_host.insert(from_host.end(), node.outputs.begin(), node.outputs.end());
      continue;
    }
    if (node.constant) outside.push_back(node);
    if (!node.constant || node.constant.size() == 1) work.push_back(node);
    for (const ValueId output : node.outputs) is_computed[output] = !node.constant;
  }
  if (!from_host.empty()) {
    outside.push_back(
        as_part(graph, needed_for(graph, graph.nodes, from_host, false), from_host, nullptr));
  }
  std::vector<ValueId> results;
  for (const ValueId output : graph.outputs) {
    if (is_computed[output]) results.push_back(output);
    is_computed[output] = false;
  }
  work = needed_for(graph, work, results, true);
  if (!work.empty()) outside.push_back(as_part(graph, std::move(work), results, &back_end));
  graph.nodes = std::move(outside);
}

}  // namespace

void GraphBackEnd::add(const Plugin& plugin, GraphBackEnd back_end) {
  const std::lock_guard lock(back_ends_mutex);
  back_ends->emplace(&plugin, std::move(back_end));
}

std::optional<Graph> hand_over(const Graph& graph, const CompileOptions& options) {
  const GraphBackEnd* back_end = back_end_of(*graph.device);
  const auto is_work = [](const Node& node) { return !node.constant; };
  if (back_end == nullptr || std::ranges::none_of(graph.nodes, is_work)) return std::nullopt;
  Graph handed = graph;
  const auto communicates = [](const Node& node) { return node.op->communicates; };
  if (std::ranges::none_of(graph.nodes, communicates)) {
    optimize_for(*back_end, handed, options);
    if (!cut_at_lacks(handed, *back_end)) gather_work(handed, *back_end);
    return handed;
  }
  for (Node& node : handed.nodes) {
    if (communicates(node)) node = as_part(graph, {node}, node.outputs, nullptr);
  }
  return handed;
}

void compile_if_handed_over(const Routine& routine) {
  if (const auto* part = dynamic_cast<const Part*>(&routine)) part->compiled();
}

}  // namespace mindcore
