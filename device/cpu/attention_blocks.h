// Float32 attention, one block of queries at a time against all keys. So its memory is linear in
// the lengths, and the softmax sees whole rows. The backward pass computes the weights again.
#pragma once

#include "device/cpu/kernel.h"

namespace mindcore::cpu {

// An elementwise op on the scores or the weights. Operands are named by their place in the node.
struct AttentionStep {
  McOpcode opcode;
  // A number, or Bool for MC_WHERE. The stride of its last axis is 0 or 1.
  std::optional<size_t> operand;
  float constant = 0;  // in place of an operand

  // For MC_WHERE: the one-element operand `fill` replaces the scores whose flag is `fills_where`.
  size_t fill = 0;
  bool fills_where = true;
};

// The forward pass gives the output, and the log-sum-exp if the node has a second output. The
// backward pass reads the cotangent from its first input. It gives those of the query, the key and
// the value, and that of the softmax's input if the node has a fourth output.
struct AttentionForm {
  bool is_backward;
  size_t query;  // The key and the value follow it.
  std::vector<AttentionStep> score_steps = {};
  std::vector<AttentionStep> weight_steps = {};
  bool is_causal = false;
  bool zeroes_blind_rows = false;
};

Kernel make_blocked_attention(const Node& node, const AttentionForm& form);

}  // namespace mindcore::cpu
