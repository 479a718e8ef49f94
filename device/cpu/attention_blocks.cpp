#include "device/cpu/attention_blocks.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <memory>

#include "device/cpu/simd/scores.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

constexpr int64_t kMostBlockRows = 8 * kTileRows;
// Heads are cut into parts until there are this many tasks. It is not the thread count, because
// the parts decide how the sums for the keys and the values round.
constexpr int64_t kEnoughTasks = 16;
// The floats of packed keys or values that one product reads from the second-level cache.
constexpr int64_t kCachedFloats = 32 * 1024;

// Keys whose weights are all zero are skipped, but only if they would have added exact zeros:
// 0 x NaN and 0 x inf must show. Within these bounds, nothing that meets such a zero overflows.
constexpr float kLargestMagnitude = 1e12F;
constexpr float kLargestGain = 1e9F;

Sizes multiples(int64_t count, int64_t stride) {
  Sizes offsets(count);
  for (int64_t i = 0; i < count; ++i) offsets[i] = i * stride;
  return offsets;
}

TabledMatrix transposed(TabledMatrix matrix) { return {matrix.data, matrix.columns, matrix.rows}; }

// An operand with one matrix for each head.
struct Matrices {
  Matrices(const Node& node, size_t position)
      : position(position),
        layout(node.operands()[position]),
        rows(multiples(layout.shape.end()[-2], layout.strides.end()[-2])),
        columns(multiples(layout.shape.back(), layout.strides.back())) {}

  int64_t width() const { return std::ssize(columns); }

  size_t position;
  Operand layout;
  Sizes rows;
  Sizes columns;
};

// What is the same in every launch.
struct Plan {
  Plan(const Node& node, const AttentionForm& form);

  AttentionForm form;
  Matrices query, key, value;
  Matrices mixed;  // the output, or its cotangent
  size_t first_output;
  size_t output_count;
  std::vector<Operand> spread_inputs;  // with the scores' batch

  int64_t queries = std::ssize(query.rows);
  int64_t keys = std::ssize(key.rows);
  int64_t heads = query.layout.size() / (queries * query.width());
  int64_t blocks = ceil_div(queries, kMostBlockRows);
  int64_t block_rows = std::min(queries, ceil_div(queries, blocks* kTileRows) * kTileRows);
  int64_t parts;  // of a head; each takes every parts-th block
  int64_t tasks;

  // An odd number of cache lines, so that the elements of a column fall into different sets.
  int64_t pitch = (ceil_div(keys, 16) | 1) * 16;
  Sizes score_rows = multiples(block_rows, pitch);
  Sizes score_columns = multiples(keys, 1);
  // For the cotangents, which are dense.
  Sizes key_rows = multiples(std::max(keys, block_rows), key.width());
  Sizes value_rows = multiples(keys, value.width());

  // Offsets into a thread's workspace.
  int64_t weights, key_columns, values;
  int64_t cotangents = 0, keys_by_row = 0, block_queries = 0, block_cotangents = 0;
  int64_t thread_bytes;
  int64_t slots;  // of that size; the parts' own sums follow them

  int64_t sums_size() const { return keys * (key.width() + value.width()); }
  int64_t workspace_bytes() const {
    const int64_t own_sums = form.is_backward ? heads * (parts - 1) : 0;
    return slots * thread_bytes + own_sums * sums_size() * int64_t{sizeof(float)};
  }
};

Plan::Plan(const Node& node, const AttentionForm& form)
    : form(form),
      query(node, form.query),
      key(node, form.query + 1),
      value(node, form.query + 2),
      mixed(node, form.is_backward ? 0 : node.inputs.size()),
      first_output(node.inputs.size()),
      output_count(node.outputs.size()) {
  const Sizes& shape = query.layout.shape;
  for (const Operand& input : node.inputs) {
    Operand& spread = spread_inputs.emplace_back(input.expanded(std::ssize(shape)));
    std::copy(shape.begin(), shape.end() - 2, spread.shape.begin());
  }
  // In the backward pass a part has sums of its own, which cost about a tenth of a block.
  const int64_t affordable = form.is_backward && blocks > 3 ? blocks / 2 : blocks;
  const int64_t most = std::min(affordable, ceil_div(kEnoughTasks, heads));
  parts = static_cast<int64_t>(std::bit_floor(static_cast<uint64_t>(most)));
  tasks = heads * parts;
  slots = std::min<int64_t>(tasks, thread_count());

  WorkspaceLayout layout;
  const auto reserve = [&](int64_t rows, int64_t columns) {
    const int64_t panel = tile_kernels().panel_width;
    return layout.reserve(rows * ceil_div(columns, panel) * panel * int64_t{sizeof(float)});
  };
  weights = reserve(block_rows, pitch);
  key_columns = reserve(key.width(), keys);
  values = form.is_backward ? reserve(value.width(), keys) : reserve(keys, value.width());
  if (form.is_backward) {
    cotangents = reserve(block_rows, pitch);
    keys_by_row = reserve(keys, key.width());
    block_queries = reserve(block_rows, key.width());
    block_cotangents = reserve(block_rows, value.width());
  }
  thread_bytes = layout.size();
}

// The right operand of products.
struct Packed {
  Panels panels;
  int64_t rows;
  int64_t columns;

  bool is_moderate() const {
    return score_kernels().sum_of_magnitudes(panels, rows, columns) < kLargestMagnitude;
  }
};

// How many keys a product takes at a time: whole panels.
int64_t keys_at_once(int64_t features) {
  const int64_t panel = tile_kernels().panel_width;
  return ceil_div(kCachedFloats / panel, features) * panel;
}

// What one thread does with one head.
class Head {
 public:
  Head(const Plan& plan, void* const* operands, std::byte* workspace, int64_t head)
      : plan_(plan), operands_(operands), workspace_(workspace), head_(head) {
    const bool is_backward = plan.form.is_backward;
    key_columns_ = pack(plan.key_columns, plan.key, true);
    values_ = pack(plan.values, plan.value, is_backward);
    if (is_backward) keys_ = pack(plan.keys_by_row, plan.key, false);
    may_trim_ =
        steps_keep_zeros() && values_.is_moderate() && (!is_backward || keys_.is_moderate());
  }

  void forward(int64_t part) {
    for_each_block(part, [&] {
      const ScoreBlock weights =
          weigh(may_trim_, plan_.output_count > 1 ? output_rows(1, 1) : nullptr);
      apply(plan_.form.weight_steps, weights);
      mix(output_rows(0, values_.columns), plan_.mixed.rows, weights, values_);
    });
  }

  // The cotangents of the keys and the values are this part's share.
  void backward(int64_t part, float* d_keys, float* d_values) {
    std::fill_n(d_keys, plan_.keys * plan_.key.width(), 0.0F);
    std::fill_n(d_values, plan_.keys * plan_.value.width(), 0.0F);
    for_each_block(part, [&] {
      const Packed queries = pack_block(plan_.block_queries, plan_.query);
      const Packed d_output = pack_block(plan_.block_cotangents, plan_.mixed);
      const ScoreBlock weights =
          weigh(may_trim_ && queries.is_moderate() && d_output.is_moderate(), nullptr);
      const ScoreBlock cotangent = score(plan_.cotangents, plan_.mixed, values_, weights.columns);
      undo(plan_.form.weight_steps, cotangent);
      score_kernels().softmax_grad(cotangent, weights.data);
      if (plan_.output_count > 3) hand_out(cotangent, output_rows(3, plan_.keys));
      undo(plan_.form.score_steps, cotangent);
      apply(plan_.form.weight_steps, weights);
      add_by_key(d_values, plan_.value_rows, weights, d_output);
      add_by_key(d_keys, plan_.key_rows, cotangent, queries);
      mix(output_rows(0, keys_.columns), plan_.key_rows, cotangent, keys_);
    });
  }

 private:
  void for_each_block(int64_t part, const auto& body) {
    // With its bits reversed, so that a thread's neighbouring parts spread evenly over the head.
    int64_t block = 0;
    for (int64_t bit = 1; bit < plan_.parts; bit *= 2) block = 2 * block + part / bit % 2;
    const int64_t step = plan_.parts * plan_.block_rows;
    for (first_ = block * plan_.block_rows; first_ < plan_.queries; first_ += step) {
      rows_ = std::min(plan_.block_rows, plan_.queries - first_);
      body();
    }
  }

  float* scratch(int64_t offset) const { return reinterpret_cast<float*>(workspace_ + offset); }

  float* output_rows(size_t output, int64_t width) const {
    return static_cast<float*>(operands_[plan_.first_output + output]) +
           (head_ * plan_.queries + first_) * width;
  }

  TabledMatrix matrix(const Matrices& of, int64_t first_row) const {
    const auto* data = static_cast<const float*>(operands_[of.position]);
    return {data + of.layout.offset_of(head_, of.layout.rank() - 2), &of.rows[first_row],
            of.columns.data()};
  }

  Packed pack(int64_t offset, TabledMatrix from, int64_t rows, int64_t columns) const {
    const Panels panels{scratch(offset), rows * tile_kernels().panel_width};
    tile_kernels().pack_panels(panels, from, rows, columns);
    return {panels, rows, columns};
  }

  Packed pack(int64_t offset, const Matrices& by_key, bool transposes) const {
    const TabledMatrix from = matrix(by_key, 0);
    return transposes ? pack(offset, transposed(from), by_key.width(), plan_.keys)
                      : pack(offset, from, plan_.keys, by_key.width());
  }

  Packed pack_block(int64_t offset, const Matrices& by_query) const {
    return pack(offset, matrix(by_query, first_), rows_, by_query.width());
  }

  // The block's rows of `by_query`, times the first `keys` columns.
  ScoreBlock score(int64_t offset, const Matrices& by_query, const Packed& columns,
                   int64_t keys) const {
    const ScoreBlock scores{scratch(offset), plan_.pitch, rows_, keys};
    const int64_t step = keys_at_once(columns.rows);
    for (int64_t key = 0; key < keys; key += step) {
      const Panels panels{columns.panels.data + key * columns.rows, columns.panels.pitch};
      tile_kernels().multiply({rows_, std::min(step, keys - key), columns.rows,
                               matrix(by_query, first_), panels, scores.data + key,
                               plan_.score_rows.data()});
    }
    return scores;
  }

  // out = weights by_key
  void mix(float* out, const Sizes& out_rows, ScoreBlock weights, const Packed& by_key) const {
    const int64_t step = keys_at_once(by_key.columns);
    for (int64_t key = 0; key < weights.columns; key += step) {
      const Panels panels{by_key.panels.data + key * tile_kernels().panel_width,
                          by_key.panels.pitch};
      tile_kernels().multiply({rows_,
                               by_key.columns,
                               std::min(step, weights.columns - key),
                               {weights.data, plan_.score_rows.data(), &plan_.score_columns[key]},
                               panels,
                               out,
                               out_rows.data(),
                               key > 0});
    }
  }

  // out += transpose(weights) by_query
  void add_by_key(float* out, const Sizes& out_rows, ScoreBlock weights,
                  const Packed& by_query) const {
    tile_kernels().multiply({weights.columns,
                             by_query.columns,
                             rows_,
                             {weights.data, plan_.score_columns.data(), plan_.score_rows.data()},
                             by_query.panels,
                             out,
                             out_rows.data(),
                             true});
  }

  // The keys from this number on need no scores, because the last step sets them all to -inf.
  int64_t unmasked_keys() const {
    const auto& steps = plan_.form.score_steps;
    if (steps.empty() || steps.back().opcode != MC_WHERE ||
        fill_of(steps.back()) != -std::numeric_limits<float>::infinity()) {
      return plan_.keys;
    }
    const Spread<uint8_t> flags = spread<uint8_t>(steps.back().operand.value());
    if (!flags.has_columns) return plan_.keys;
    const int unmasked = steps.back().fills_where ? 0 : 1;
    const int64_t panel = tile_kernels().panel_width;
    int64_t count = panel;
    for (int64_t i = 0; i < rows_; ++i) {
      const uint8_t* row = flags.data + i * flags.pitch;
      while (count < plan_.keys &&
             std::memchr(row + count, unmasked, plan_.keys - count) != nullptr)
        count += panel;
    }
    return std::min(count, plan_.keys);
  }

  ScoreBlock weigh(bool may_trim, float* log_sum_exp) const {
    const AttentionForm& form = plan_.form;
    const int64_t first_row_keys = form.is_causal ? first_ + 1 : plan_.keys;
    ScoreBlock scores = score(plan_.weights, plan_.query, key_columns_,
                              std::min(unmasked_keys(), first_row_keys + rows_ - 1));
    apply(form.score_steps, scores);
    scores.columns = score_kernels().softmax(
        scores, {first_row_keys, form.zeroes_blind_rows, plan_.keys, may_trim, log_sum_exp});
    return scores;
  }

  void hand_out(ScoreBlock scores, float* out) const {
    for (int64_t i = 0; i < rows_; ++i, out += plan_.keys)
      std::fill(std::copy_n(scores.row(i), scores.columns, out), out + plan_.keys, 0.0F);
  }

  template <typename T>
  Spread<T> spread(size_t input) const {
    const Operand& layout = plan_.spread_inputs[input];
    const int64_t pitch = layout.strides.end()[-2];
    const int64_t offset = layout.offset_of(head_, layout.rank() - 2) + first_ * pitch;
    return {static_cast<const T*>(operands_[input]) + offset, pitch, layout.strides.back() != 0};
  }

  Spread<float> numbers(const AttentionStep& step) const {
    return step.operand ? spread<float>(*step.operand) : Spread<float>{&step.constant, 0, false};
  }

  float fill_of(const AttentionStep& step) const { return *spread<float>(step.fill).data; }

  void run(const AttentionStep& step, ScoreBlock block, bool on_cotangent) const {
    if (step.opcode == MC_WHERE) {
      score_kernels().fill(block, spread<uint8_t>(step.operand.value()), step.fills_where,
                           on_cotangent ? 0 : fill_of(step));
    } else if (!on_cotangent || scales(step)) {
      score_kernels().combine(block, step.opcode, numbers(step));
    }
  }

  void apply(const std::vector<AttentionStep>& steps, ScoreBlock block) const {
    for (const AttentionStep& step : steps) run(step, block, false);
  }

  void undo(const std::vector<AttentionStep>& steps, ScoreBlock cotangent) const {
    std::for_each(steps.rbegin(), steps.rend(),
                  [&](const AttentionStep& step) { run(step, cotangent, true); });
  }

  static bool scales(const AttentionStep& step) {
    return step.opcode == MC_MUL || step.opcode == MC_DIV;
  }

  // Whether a weight of 0 stays 0, and so does its score's cotangent.
  bool steps_keep_zeros() const {
    float gain = 1;
    for (const auto* steps : {&plan_.form.score_steps, &plan_.form.weight_steps}) {
      for (const AttentionStep& step : *steps) {
        if (scales(step)) {
          const Spread<float> factor = numbers(step);
          if (factor.pitch != 0 || factor.has_columns) return false;
          gain *= std::abs(*factor.data) + 1 / std::abs(*factor.data);
        } else if (steps == &plan_.form.weight_steps) {
          if (step.opcode != MC_WHERE || fill_of(step) != 0) return false;
        }
      }
    }
    return gain < kLargestGain;
  }

  const Plan& plan_;
  void* const* operands_;
  std::byte* workspace_;
  int64_t head_;
  Packed key_columns_{};
  Packed keys_{};    // only in the backward pass
  Packed values_{};  // which there are transposed
  bool may_trim_ = false;
  int64_t first_ = 0;  // the block's first query
  int64_t rows_ = 0;
};

void launch(const Plan& plan, void* const* operands, std::byte* workspace) {
  // Where a part adds up the cotangent of the keys (0) or the values (1). The first has the output.
  const std::array sizes = {plan.keys * plan.key.width(), plan.keys * plan.value.width()};
  const auto sums = [&](int64_t head, int64_t part, size_t which) {
    if (part == 0)
      return static_cast<float*>(operands[plan.first_output + 1 + which]) + head * sizes[which];
    return reinterpret_cast<float*>(workspace + plan.slots * plan.thread_bytes) +
           (head * (plan.parts - 1) + part - 1) * plan.sums_size() + (which == 0 ? 0 : sizes[0]);
  };
  // A product takes about as long for eight pairs as a loop for one element.
  const int64_t work = plan.heads * plan.queries * plan.sums_size() / 8;
  run_on_pool(plan.slots > 1 && work >= kParallelWork, [&](Share share) {
    share.threads = std::min(share.threads, static_cast<int>(plan.slots));
    if (share.thread >= share.threads) return;
    std::byte* own = workspace + share.thread * plan.thread_bytes;
    for (int64_t task = share.first(plan.tasks), last = share.last(plan.tasks); task < last;) {
      const int64_t index = task / plan.parts;
      Head head(plan, operands, own, index);
      for (int64_t part = task % plan.parts; part < plan.parts && task < last; ++part, ++task) {
        if (plan.form.is_backward) {
          head.backward(part, sums(index, part, 0), sums(index, part, 1));
        } else {
          head.forward(part);
        }
      }
    }
  });
  if (!plan.form.is_backward || plan.parts == 1) return;
  parallel_for(2 * plan.heads, (plan.parts - 1) * plan.sums_size() / 2, [&](int64_t index, int) {
    const auto [head, which] = std::div(index, int64_t{2});
    for (int64_t part = 1; part < plan.parts; ++part) {
      score_kernels().combine({sums(head, 0, which), 0, 1, sizes[which]}, MC_ADD,
                              {sums(head, part, which), 0, true});
    }
  });
}

}  // namespace

Kernel make_blocked_attention(const Node& node, const AttentionForm& form) {
  const auto plan = std::make_shared<const Plan>(node, form);
  return {
      [plan](void* const* operands, std::byte* workspace) { launch(*plan, operands, workspace); },
      plan->workspace_bytes()};
}

}  // namespace mindcore::cpu
