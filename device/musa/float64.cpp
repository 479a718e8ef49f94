#include "device/musa/float64.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdio>

#include "device/simt/kernels.h"
#include "device/simt/kernels/float64.cuh"
#include "device/simt/walk.h"

namespace mindcore::musa {
namespace {

std::atomic<bool> is_float32_allowed = false;

constexpr auto kIsWide = [](const auto& value) { return value.dtype == MC_FLOAT64; };

bool has_float64(const Node& node) {
  return std::ranges::any_of(node.operands(), kIsWide) ||
         (node.region && std::ranges::any_of(node.region->instructions, kIsWide));
}

// What a node does with float64 values, from the least to the most.
enum class Use : uint8_t {
  kMoves,
  kConverts,  // to or from other floats, for which a detour through float32 loses nothing
  kComputes
};

Use use_in_region(const Node& node, const std::vector<McInstruction>& code) {
  bool reads = false;
  bool converts = false;
  for (const McInstruction& step : code) {
    if (step.opcode == MC_LOAD || step.opcode == MC_CONSTANT) {
      reads = reads || kIsWide(step);
      continue;
    }
    const McInstruction& first = code[step.args[0]];
    if (step.opcode == MC_WHERE || (!kIsWide(step) && !kIsWide(first))) continue;
    if (step.opcode != MC_CAST || !is_float(step.dtype) || !is_float(first.dtype))
      return Use::kComputes;
    converts = converts || step.dtype != first.dtype;
  }
  if (!converts) return Use::kMoves;
  return reads && std::ranges::any_of(node.outputs, kIsWide) ? Use::kComputes : Use::kConverts;
}

Use use_in(const Node& node) {
  if (node.region) return use_in_region(node, node.region->instructions);
  const bool moves = node.op == "concat" || node.op == "update_slice" || node.op == "gather" ||
                     node.op == "checks_passed" ||
                     (node.op == "scatter" && node.integer("accumulate") == 0);
  return moves ? Use::kMoves : Use::kComputes;
}

// The shape without the axes along which the operand repeats.
Sizes distinct_shape(const Operand& operand) {
  Sizes shape = operand.shape;
  for (int64_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.strides[axis] == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return shape;
}

// The node with int64 or float32 for float64. The first takes the same memory. Of the second, the
// distinct elements are dense.
Node retyped(Node node, McDType dtype) {
  for (auto* operands : {&node.inputs, &node.outputs}) {
    for (Operand& operand : *operands) {
      if (operand.dtype != MC_FLOAT64) continue;
      operand.dtype = dtype;
      if (dtype != MC_FLOAT32) continue;
      const Sizes dense = Operand::dense(dtype, distinct_shape(operand)).strides;
      for (int64_t axis = 0; axis < operand.rank(); ++axis) {
        if (operand.strides[axis] != 0) operand.strides[axis] = dense[axis];
      }
    }
  }
  if (!node.region) return node;
  for (McInstruction& step : node.region->instructions) {
    if (step.dtype != MC_FLOAT64) continue;
    step.dtype = dtype;
    if (step.opcode == MC_CONSTANT && dtype == MC_FLOAT32)
      step.bits = std::bit_cast<uint32_t>(static_cast<float>(std::bit_cast<double>(step.bits)));
  }
  return node;
}

void require_consent(const std::string& op) {
  const std::string& card = Gpu::current().properties().name;
  if (!is_float32_allowed) {
    fail(MC_UNSUPPORTED, card, " has no float64, which ", op == "fused" ? "this computation" : op,
         " needs. Use float32, or let float32 stand in for it with "
         "set_context(musa_config={\"float64_as_float32\": True})");
  }
  static std::atomic<bool> is_announced = false;
  if (is_announced.exchange(true)) return;
  std::fprintf(stderr, "mindcore: %s has no float64, so it is computed in float32\n", card.c_str());
}

Kernel make_in_float32(const Node& node) {
  struct Stage {
    size_t operand;
    int64_t offset;
    Walk walk;
  };
  const Node narrowed = retyped(node, MC_FLOAT32);
  const Kernel inner = find_kernel(narrowed)(narrowed);
  WorkspaceLayout layout;
  layout.reserve(inner.workspace_bytes);
  const std::vector<Operand> wide = node.operands();
  const std::vector<Operand> narrow = narrowed.operands();
  std::vector<Stage> stages;
  for (size_t i = 0; i < wide.size(); ++i) {
    if (wide[i].dtype != MC_FLOAT64) continue;
    const Walk walk = make_walk(distinct_shape(wide[i]), {wide[i].strides, narrow[i].strides});
    stages.push_back({i, layout.reserve(walk.size * mc_item_size(MC_FLOAT32)), walk});
  }
  const Function to_float32({"walk", "float64"}, "to_float32", {});
  const Function to_float64({"walk", "float64"}, "to_float64", {});
  return {[=, count = wide.size(), inputs = node.inputs.size()](void* const* operands,
                                                                std::byte* workspace) {
            std::vector<void*> staged(operands, operands + count);
            const auto convert = [&](const Function& function, const Stage& stage) {
              function.launch(
                  Grid::striding(stage.walk.size),
                  Float64Parameters{stage.walk, static_cast<uint64_t*>(operands[stage.operand]),
                                    static_cast<uint32_t*>(staged[stage.operand])});
            };
            for (const Stage& stage : stages) {
              staged[stage.operand] = workspace + stage.offset;
              if (stage.operand < inputs) convert(to_float32, stage);
            }
            inner.run(staged.data(), workspace);
            for (const Stage& stage : stages) {
              if (stage.operand >= inputs) convert(to_float64, stage);
            }
          },
          layout.size()};
}

Kernel make_without_float64(const Node& given) {
  const Node node = opcode_of(given.op) ? as_region(given) : given;
  const Use use = use_in(node);
  if (use == Use::kMoves) {
    const Node as_bits = retyped(node, MC_INT64);
    return find_kernel(as_bits)(as_bits);
  }
  if (use == Use::kComputes) require_consent(given.op);
  return make_in_float32(node);
}

}  // namespace

KernelMaker find_float64_substitute(const Node& node) {
  // A user's kernel has its own idea of its operands' types.
  if (!is_before_s4000(Gpu::current().properties().architecture) || node.op == "custom") return {};
  if (!has_float64(node) || !find_kernel(retyped(node, MC_FLOAT32))) return {};
  return make_without_float64;
}

void allow_float64_as_float32(bool is_allowed) { is_float32_allowed = is_allowed; }

}  // namespace mindcore::musa
