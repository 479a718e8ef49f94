#include "ccsrc/attention_patterns.h"

#include <algorithm>
#include <array>
#include <string_view>
#include <utility>

#include "ops/contraction.h"
#include "ops/ops.h"

namespace mindcore::attention {
namespace {

// An attribute lists no more.
constexpr size_t kMostSteps = MC_MAX_RANK;

class Matcher {
 public:
  explicit Matcher(const Graph& graph)
      : graph_(graph), producers_(graph.producers()), readers_(graph.values.size()) {
    for (const Node& node : graph.nodes) {
      if (node.op == &ops::kTranspose) continue;
      for (const ValueId input : node.inputs) readers_[source_of(input).value].push_back(&node);
    }
    for (const ValueId output : graph.outputs)
      readers_[source_of(output).value].push_back(&outside_);
  }

  // The attention whose scores the node computes.
  std::optional<Attention> match(const Node& node) const {
    if (!is_product(node)) return std::nullopt;
    // An einsum may give the scores transposed.
    const auto& readers = readers_[node.outputs[0]];
    if (readers.size() != 1) return std::nullopt;
    const auto scores = std::ranges::find(readers[0]->inputs, node.outputs[0],
                                          [&](ValueId input) { return source_of(input).value; });
    if (scores == readers[0]->inputs.end()) return std::nullopt;
    const std::optional<Product> product = as_product(node, *scores);
    if (!product) return std::nullopt;

    Attention found{.scores = *product};
    const ValueId logits = follow_steps(*scores, found.score_steps, nullptr);
    found.softmax = only_reader(logits);
    if (!is_along_keys(found.softmax, "softmax") || found.softmax->inputs[0] != logits)
      return std::nullopt;
    const ValueId chances = found.softmax->outputs[0];
    for (const Node* reader : readers_[chances]) {
      if (is_along_keys(reader, "softmax_grad") && reader->inputs[1] == chances)
        found.softmax_grad = reader;
    }
    const ValueId weights = follow_steps(chances, found.weight_steps, found.softmax_grad);
    if (found.score_steps.size() + found.weight_steps.size() > kMostSteps ||
        !match_readers_of_weights(weights, found) ||
        (found.softmax_grad != nullptr && !match_backward(found)) || !is_computable(found)) {
      return std::nullopt;
    }
    return found;
  }

 private:
  static bool is_product(const Node& node) {
    return (node.op == &ops::kMatmul || node.op == &ops::kContract) && node.inputs.size() == 2;
  }

  bool is_along_keys(const Node* node, std::string_view op) const {
    return node != nullptr && node->op->name == op &&
           node->attrs.integer("axis") == graph_.shape(node->outputs[0]).size() - 1;
  }

  const Node* producer(ValueId value) const {
    return producers_[value] < 0 ? &outside_ : &graph_.nodes[producers_[value]];
  }

  // simplify() has merged transposes of transposes.
  Transposed source_of(ValueId value) const {
    const Node* node = producer(value);
    if (node->op == &ops::kTranspose) return {node->inputs[0], node->attrs.integers("permutation")};
    return {value, Dims::range(0, graph_.shape(value).size())};
  }

  const Node* only_reader(ValueId value, const Node* ignored = nullptr) const {
    const Node* found = nullptr;
    for (const Node* reader : readers_[source_of(value).value]) {
      if (reader != ignored && std::exchange(found, reader) != nullptr) return nullptr;
    }
    return found;
  }

  // Axes are matched by their modes, so it does not matter how the operands are transposed.
  std::optional<Product> as_product(const Node& node, ValueId scores) const {
    const int64_t rank = graph_.shape(scores).size();
    if (!is_product(node) || rank < 2) return std::nullopt;
    const Dims plain = Dims::range(0, rank);
    std::array modes = {plain.with(-1, rank), plain.with(-2, rank), plain};
    if (node.op == &ops::kContract) {
      modes = {node.attrs.integers("a_modes"), node.attrs.integers("b_modes"),
               node.attrs.integers("out_modes")};
    }
    const std::array terms = {source_of(node.inputs[0]), source_of(node.inputs[1]),
                              source_of(node.outputs[0])};
    const Transposed source = source_of(scores);
    const auto own = std::ranges::find(terms, source.value, &Transposed::value) - terms.begin();
    const auto has_rank = [&](const Transposed& term) { return term.axes.size() == rank; };
    if (own == std::ssize(terms) || !std::ranges::all_of(terms, has_rank)) return std::nullopt;
    Dims score_modes;
    for (const int64_t axis : source.axes)
      score_modes.push_back(modes[own][position_in(terms[own].axes, axis)]);

    // The term with the scores' batch, their mode at `axis`, and a mode that they lack.
    const auto along = [&](int64_t axis) -> std::optional<Transposed> {
      for (size_t i = 0; i < terms.size(); ++i) {
        const auto* feature = std::ranges::find_if(
            modes[i], [&](int64_t mode) { return !score_modes.contains(mode); });
        if (feature == modes[i].end()) continue;
        Transposed term{terms[i].value, {}};
        for (const int64_t mode : score_modes.with(-2, score_modes[axis]).with(-1, *feature)) {
          if (modes[i].contains(mode))
            term.axes.push_back(terms[i].axes[position_in(modes[i], mode)]);
        }
        if (has_rank(term)) return term;
      }
      return std::nullopt;
    };
    const std::optional<Transposed> by_query = along(-2);
    const std::optional<Transposed> by_key = along(-1);
    if (!by_query || !by_key) return std::nullopt;
    return Product{&node, *by_query, *by_key};
  }

  static int64_t position_in(const Dims& list, int64_t item) {
    return std::ranges::find(list, item) - list.begin();
  }

  static bool makes(const Product& product, const Transposed& term) {
    return product.node->outputs[0] == term.value;
  }

  // Only ops whose derivative does not read the scores.
  std::optional<Step> as_step(const Node* node, ValueId running) const {
    if (node == nullptr || !node->op->is_elementwise() ||
        graph_.type(node->outputs[0]) != graph_.type(running)) {
      return std::nullopt;
    }
    const Step step{node, std::ranges::find(node->inputs, running) - node->inputs.begin()};
    const McOpcode opcode = step.opcode();
    const bool fits = opcode == MC_ADD || opcode == MC_MUL || opcode == MC_WHERE ||
                      ((opcode == MC_SUB || opcode == MC_DIV) && step.place == 0);
    return fits && step.place < std::ssize(node->inputs) ? std::optional(step) : std::nullopt;
  }

  // Gives the value after the last step.
  ValueId follow_steps(ValueId running, Steps& steps, const Node* ignored) const {
    while (steps.size() <= kMostSteps) {
      const std::optional<Step> step = as_step(only_reader(running, ignored), running);
      if (!step) break;
      steps.push_back(*step);
      running = step->node->outputs[0];
    }
    return running;
  }

  bool match_readers_of_weights(ValueId weights, Attention& found) const {
    for (const Node* reader : readers_[weights]) {
      if (reader == found.softmax_grad) continue;
      const std::optional<Product> product = as_product(*reader, weights);
      if (!product) return false;
      auto& role = makes(*product, product->by_query) ? found.output : found.d_value;
      if (std::exchange(role, product)) return false;
    }
    return found.softmax_grad != nullptr || (found.output && !found.d_value);
  }

  // Whether the node is the step's derivative. It takes the cotangent where the step took scores.
  bool undoes(const Node& node, const Step& step) const {
    if (node.op != step.node->op) return false;
    const auto& operands = step.node->inputs;
    if (step.opcode() != MC_WHERE) return node.inputs[1] == operands[1 - step.place];
    const Tensor& fill = producer(node.inputs[3 - step.place])->constant;
    return node.inputs[0] == operands[0] && fill && fill.size() == 1 && element_bits(fill) == 0;
  }

  static ValueId cotangent_in(const Node& derivative, const Step& step) {
    return derivative.inputs[step.opcode() == MC_WHERE ? step.place : 0];
  }

  // Goes up from the softmax's derivative to the product that begins the backward pass.
  bool match_backward(Attention& found) const {
    ValueId running = found.softmax_grad->inputs[0];
    for (const Step& step : found.weight_steps) {
      if (step.keeps_cotangent()) continue;
      const Node& node = *producer(running);
      if (only_reader(running) == nullptr || !undoes(node, step) ||
          !as_step(&node, cotangent_in(node, step))) {
        return false;
      }
      running = cotangent_in(node, step);
    }
    const auto d_weights = as_product(*producer(source_of(running).value), running);
    if (!d_weights || only_reader(running) == nullptr ||
        (found.output && found.output->by_key != d_weights->by_key) ||
        (found.d_value && found.d_value->by_query != d_weights->by_query)) {
      return false;
    }
    found.d_weights = d_weights;
    match_readers_of_d_scores(found);
    return true;
  }

  // Whatever does not match stays in the graph, and reads the cotangent of the softmax's input.
  void match_readers_of_d_scores(Attention& found) const {
    ValueId running = found.softmax_grad->outputs[0];
    for (auto step = found.score_steps.rbegin(); step != found.score_steps.rend(); ++step) {
      if (step->keeps_cotangent()) continue;
      const auto& readers = readers_[running];
      const auto next = std::ranges::find_if(readers, [&](const Node* node) {
        return undoes(*node, *step) && cotangent_in(*node, *step) == running &&
               as_step(node, running);
      });
      found.shares_d_scores |= readers.size() > 1 || next == readers.end();
      if (next == readers.end()) return;
      running = (*next)->outputs[0];
    }
    for (const Node* reader : readers_[running]) {
      const std::optional<Product> product = as_product(*reader, running);
      if (product && !found.d_query && makes(*product, product->by_query) &&
          product->by_key == found.scores.by_key) {
        found.d_query = product;
      } else if (product && !found.d_key && makes(*product, product->by_key) &&
                 product->by_query == found.scores.by_query) {
        found.d_key = product;
      } else {
        found.shares_d_scores = true;
      }
    }
  }

  // The scores must span the whole batch, and the backward node's inputs precede all its results.
  bool is_computable(const Attention& found) const {
    const Dims& shape = graph_.shape(found.softmax->outputs[0]);
    const auto fits = [&](const Transposed& term) {
      const Dims& sizes = graph_.shape(term.value);
      return !sizes.contains(0) &&
             std::ranges::all_of(Dims::range(0, shape.size() - 2), [&](int64_t axis) {
               return sizes[term.axes[axis]] == 1 || sizes[term.axes[axis]] == shape[axis];
             });
    };
    if (!fits(found.scores.by_query) || !fits(found.scores.by_key) || !fits(found.value()))
      return false;
    if (!found.d_weights) return true;
    const Node* first_result = found.softmax_grad;
    if (found.d_value) first_result = std::min(first_result, found.d_value->node);
    return producers_[found.value().value] < first_result - graph_.nodes.data() &&
           (found.weight_steps.empty() || found.weight_steps.back().node < first_result);
  }

  const Graph& graph_;
  const Node outside_{.op = &kIdentity};  // makes the graph's inputs, and reads its outputs
  std::vector<int32_t> producers_;
  std::vector<std::vector<const Node*>> readers_;  // directly or through a transpose
};

}  // namespace

std::vector<Attention> find_all(const Graph& graph) {
  const Matcher matcher(graph);
  std::vector<Attention> all;
  std::vector<bool> is_taken(graph.values.size());  // The scores may be a sum of two products.
  for (const Node& node : graph.nodes) {
    const std::optional<Attention> found = matcher.match(node);
    if (!found || is_taken[found->softmax->outputs[0]]) continue;
    is_taken[found->softmax->outputs[0]] = true;
    all.push_back(*found);
  }
  return all;
}

}  // namespace mindcore::attention
