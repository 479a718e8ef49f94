#include "mindcore/numerics_check.h"

#include <algorithm>
#include <memory>

#include "mindcore/apply.h"
#include "mindcore/eager.h"
#include "mindcore/error.h"
#include "mindcore/recorders.h"
#include "mindcore/source.h"

namespace mindcore::numerics_check {
namespace {

enum class Worst : uint8_t { kFinite, kInfinite, kNan };

// Without its sign, a NaN's bits are greater than those of infinity.
template <typename Bits>
Worst worst_of(const Tensor& tensor, Bits infinity) {
  std::vector<Bits> elements(tensor.size());
  make_dense(tensor).copy_to_host(elements.data());
  Bits greatest = 0;
  for (const Bits bits : elements) greatest = std::max<Bits>(greatest, Bits(bits << 1) >> 1);
  if (greatest == infinity) return Worst::kInfinite;
  return greatest > infinity ? Worst::kNan : Worst::kFinite;
}

Worst worst_of(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return Worst::kFinite;
  if (tensor.dtype() == DType::kFloat16) return worst_of<uint16_t>(tensor, 0x7C00);
  if (tensor.dtype() == DType::kBFloat16) return worst_of<uint16_t>(tensor, 0x7F80);
  if (tensor.dtype() == DType::kFloat32) return worst_of<uint32_t>(tensor, 0x7F80'0000);
  return worst_of<uint64_t>(tensor, 0x7FF0'0000'0000'0000);
}

std::string place() {
  const Source* source = current_source();
  if (source == nullptr || source->file.empty()) return {};
  return str(source->is_backward() ? " in the backward pass of " : " at ", source->file, ':',
             source->line, source->cell.empty() ? "" : ", in ", source->cell);
}

}  // namespace

Tensors run(const Device& device, const Op& op, const Call& call, const TensorTypes& types) {
  // The ops inside this one, and our own copies, are not the user's.
  thread_local bool is_inside = false;
  if (is_inside || op.view != nullptr) return run_eagerly(device, op, call, types, false);
  is_inside = true;
  const auto leave = [](bool* flag) { *flag = false; };
  const std::unique_ptr<bool, decltype(leave)> scope(&is_inside);

  Tensors outputs = run_eagerly(device, op, call, types, false);
  const ScopedRecorders unrecorded;
  const Worst made = outputs.empty() ? Worst::kFinite : worst_of(outputs[0]);
  const auto explains = [&](const Tensor& input) { return worst_of(input) >= made; };
  // What other ranks send is checked there, and stopping here would leave them waiting.
  if (made == Worst::kFinite || op.communicates || std::ranges::any_of(call.inputs, explains))
    return outputs;
  fail(MC_RUNTIME_ERROR, "made ", made == Worst::kNan ? "a NaN" : "an infinity", place(),
       " (check_numerics is on)");
}

}  // namespace mindcore::numerics_check
