#include "mindcore/op.h"

namespace mindcore {
namespace {

TensorTypes infer_same(Call& call) { return {call.inputs[0].type()}; }
Tensors pass_cotangent(const Backward& backward) { return backward.cotangents; }

}  // namespace

const Op kIdentity{
    .name = "identity",
    .infer = infer_same,
    .vjp = pass_cotangent,
    .saves = Saves::kNothing,
    .view = [](const Dims&, const Placement& placement, const Attrs&) -> std::optional<Placement> {
      return placement;
    },
};

const Op kCopy{
    .name = "copy",
    .infer = infer_same,
    .vjp = pass_cotangent,
    .saves = Saves::kNothing,
    .opcode = MC_CAST,
};

const Op kConstant{.name = "constant", .min_inputs = 0};
const Op kFused{.name = "fused", .min_inputs = 0, .max_inputs = Op::kAnyNumber};

}  // namespace mindcore
