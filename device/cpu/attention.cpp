// Brings the four attention ops into the one form that attention_blocks.h runs.
#include "device/cpu/attention.h"

#include <algorithm>
#include <array>

#include "device/cpu/attention_blocks.h"

namespace mindcore::cpu {
namespace {

bool is_chain(const Node& node) { return node.op.starts_with("attention_chain"); }

AttentionForm form_of_chain(const Node& node) {
  const bool is_backward = node.op.ends_with("_grad");
  AttentionForm form{is_backward, is_backward ? 1U : 0U};
  size_t next = form.query + 3;
  const Sizes& opcodes = node.integers("opcodes");
  for (int64_t i = 0; i < std::ssize(opcodes); ++i) {
    AttentionStep step{static_cast<McOpcode>(opcodes[i]), next++};
    if (step.opcode == MC_WHERE) {
      step.fill = next++;
      step.fills_where = node.integers("places")[i] == 2;
    }
    (i < node.integer("score_steps") ? form.score_steps : form.weight_steps).push_back(step);
  }
  return form;
}

AttentionForm form_of(const Node& node) {
  if (is_chain(node)) return form_of_chain(node);
  const bool is_backward = node.op.ends_with("_grad");
  AttentionForm form{is_backward, is_backward ? 3U : 0U};
  form.score_steps.push_back({MC_MUL, std::nullopt, static_cast<float>(node.real("scale"))});
  form.is_causal = node.integer("causal") != 0;
  if (const size_t mask = form.query + 3; mask < node.inputs.size()) {
    form.score_steps.push_back({MC_ADD, mask});
    form.zeroes_blind_rows = true;
  }
  return form;
}

// The cotangent of a mask that broadcasts is a sum over that of the scores.
Kernel make_with_mask_cotangent(const Node& node, const AttentionForm& form) {
  Sizes shape = node.inputs[form.query].shape;
  shape.back() = node.inputs[form.query + 1].shape[shape.size() - 2];
  Node whole = node;
  const Operand& scores = whole.outputs[3] = Operand::dense(MC_FLOAT32, shape);
  Kernel backward = make_blocked_attention(whole, form);
  if (scores.size() == node.outputs[3].size()) return backward;

  Node reduction;
  reduction.op = "reduce_sum";
  reduction.inputs = {scores};
  reduction.outputs = {node.outputs[3].expanded(scores.rank())};
  for (int64_t axis = 0; axis < scores.rank(); ++axis) {
    if (reduction.outputs[0].shape[axis] != shape[axis]) reduction.attrs["axes"].push_back(axis);
  }
  const Kernel sum = make_region(as_region(reduction));
  const int64_t scratch = aligned(scores.bytes());
  const size_t last = node.inputs.size() + 3;
  return {[=](void* const* operands, std::byte* workspace) {
            std::vector<void*> redirected(operands, operands + last);
            redirected.push_back(workspace);
            backward.run(redirected.data(), workspace + scratch);
            sum.run(std::array{redirected[last], operands[last]}.data(), workspace + scratch);
          },
          scratch + std::max(backward.workspace_bytes, sum.workspace_bytes)};
}

// Where one length is short beside the size of a head, the scores take no more memory than the
// operands, and plain products are faster: they pack less, and a chain's need not be repeated.
bool is_long_enough(const Node& node, const AttentionForm& form) {
  const Sizes& query = node.inputs[form.query].shape;
  const Sizes& value = node.inputs[form.query + 2].shape;
  const int64_t length = std::min(query.end()[-2], value.end()[-2]);
  const int64_t features = (query.back() + value.back()) / 2;
  if (!is_chain(node)) return 8 * length >= features;
  return length >= (form.is_backward ? 2 : 1) * features;
}

}  // namespace

bool suits_attention(const Node& node) {
  if (!node.op.starts_with("attention") || node.has_empty_input()) return false;
  const AttentionForm form = form_of(node);
  if (!is_long_enough(node, form)) return false;
  const McDType dtype = node.inputs[0].dtype;
  if (!is_chain(node)) return dtype == MC_FLOAT32 || is_half(dtype);
  const auto is_known = [&](const AttentionStep& step) {
    return step.opcode != MC_WHERE || node.inputs[step.fill].size() == 1;
  };
  // In a half type, a chain rounds its scores after every step.
  return dtype == MC_FLOAT32 && std::ranges::all_of(form.score_steps, is_known) &&
         std::ranges::all_of(form.weight_steps, is_known);
}

Kernel make_attention(const Node& node) {
  const AttentionForm form = form_of(node);
  Node wanted = node;
  const auto make_dense = [](Operand& operand) {
    operand = Operand::dense(is_half(operand.dtype) ? MC_FLOAT32 : operand.dtype, operand.shape);
  };
  std::ranges::for_each(wanted.outputs, make_dense);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    if (i > 0 && i < form.query) continue;  // The forward pass's results are not read.
    Operand& input = wanted.inputs[i];
    const int64_t stride = input.expanded(node.inputs[0].rank()).strides.back();
    if (is_half(input.dtype) || (i >= form.query + 3 && stride != 0 && stride != 1))
      make_dense(input);
  }
  return make_staged(node, wanted, [&](const Node& staged) {
    return !is_chain(node) && node.outputs.size() == 4 ? make_with_mask_cotangent(staged, form)
                                                       : make_blocked_attention(staged, form);
  });
}

}  // namespace mindcore::cpu
