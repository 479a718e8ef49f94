#include "mindcore/eager.h"

#include <algorithm>
#include <atomic>

#include "mindcore/apply.h"
#include "mindcore/collective.h"
#include "mindcore/error.h"
#include "mindcore/profile.h"
#include "mindcore/recorders.h"
#include "mindcore/signature.h"
#include "mindcore/tuning.h"

namespace mindcore {
namespace {

constexpr size_t kPlansPerGeneration = 2048;

std::atomic<CompositeCompiler> composite_compiler = nullptr;

// How to run one op on one set of types and strides. With no member, the outputs are empty.
struct Plan {
  std::optional<TunedKernel> kernel;
  std::shared_ptr<const KernelSummary> summary;  // of the kernel
  CompiledComposite composite;
};

// Each thread has its own, so that the hot path takes no lock.
struct Dispatcher {
  // Inlined, it would look the thread up again for each use.
  [[gnu::noinline]] static Dispatcher& of_this_thread() {
    thread_local Dispatcher dispatcher;
    return dispatcher;
  }

  SignatureCache<std::shared_ptr<const Plan>> plans{kPlansPerGeneration};
  Signature signature;
  std::vector<void*> operands;
};

CompiledComposite compile_composite(const Op& op, const Call& call) {
  if (const CompositeCompiler compiler = composite_compiler) return compiler(op, call);
  return [&op, attrs = call.attrs](const Tensors& inputs) {
    const ScopedRecorders unrecorded;
    Tensors outputs = op.decompose({inputs, attrs});
    for (Tensor& output : outputs) output = output.alias();
    return outputs;
  };
}

std::shared_ptr<const Plan> make_plan(const Device& device, const Op& op, const Call& call,
                                      const TensorTypes& types) {
  auto plan = std::make_shared<Plan>();
  const auto is_empty = [](const TensorType& type) { return type.bytes() == 0; };
  if (!op.communicates && std::ranges::all_of(types, is_empty)) return plan;
  KernelRequest request{device, op, call.attrs};
  for (const Tensor& input : call.inputs) {
    request.inputs.push_back({input.type(), input.placement().strides});
  }
  for (const TensorType& type : types) request.outputs.push_back(Operand::dense(type));
  if (op.decompose != nullptr && !request.is_supported()) {
    plan->composite = compile_composite(op, call);
  } else {
    plan->kernel.emplace(request);
    plan->summary = std::make_shared<const KernelSummary>(request, op);
  }
  return plan;
}

Tensor make_view(const Op& op, const Call& call, Tensor base, const TensorType& type) {
  element_count(type.shape);  // Refuses shapes that are too large.
  auto placement = op.view(base.shape(), base.placement(), call.attrs);
  if (!placement) {
    const ScopedRecorders unrecorded;
    base = apply_one(kCopy, {base});
    placement = op.view(base.shape(), base.placement(), call.attrs);
  }
  return {base.device(), type, base.storage(), placement.value()};
}

Tensor communicate(const Device& device, const Op& op, const Call& call, const TensorType& type) {
  const ScopedRecorders unrecorded;
  TensorTypes input_types;
  for (const Tensor& input : call.inputs) input_types.push_back(input.type());
  const Tensor input = call.inputs.empty() ? Tensor() : make_dense(call.inputs[0]);
  Tensor output = Tensor::allocate(device, type);
  const Collective collective = op.collective(call.attrs, input_types);
  Transfers transfers(device);
  transfers.start(collective, input ? input.data() : nullptr, output.data(), false);
  transfers.finish();
  return output;
}

}  // namespace

void set_composite_compiler(CompositeCompiler compiler) { composite_compiler = compiler; }

Tensors run_eagerly(const Device& device, const Op& op, const Call& call, const TensorTypes& types,
                    bool overwrite) {
  for (const Tensor& input : call.inputs) {
    if (!input.is_concrete()) {
      fail(MC_RUNTIME_ERROR, "an input has no value yet: another thread is tracing it under jit");
    }
  }
  if (op.view != nullptr) {
    Tensors views(types.size());
    for (size_t i = 0; i < views.size(); ++i)
      views[i] = make_view(op, call, call.inputs[i], types[i]);
    return views;
  }

  if (op.collective != nullptr) return {communicate(device, op, call, types[0])};

  Dispatcher& dispatcher = Dispatcher::of_this_thread();
  Signature& signature = dispatcher.signature;
  signature.clear();
  signature.add(&op);
  signature.add(&device);
  signature.add(tuning::kernels_version(device));
  for (const Tensor& input : call.inputs) {
    signature.add(input.type());
    signature.add(input.placement().strides);
  }
  signature.add(call.attrs);
  const auto plan =
      dispatcher.plans.find_or_make(signature, [&] { return make_plan(device, op, call, types); });
  if (plan->composite) return plan->composite(call.inputs);

  Tensors outputs;
  outputs.reserve(types.size());
  if (overwrite) {
    const Tensor& given_up = call.inputs[op.overwritable_input.value()];
    if (given_up.type() == types[0]) outputs.push_back(given_up.alias());
  }
  while (outputs.size() < types.size()) {
    outputs.push_back(Tensor::allocate(device, types[outputs.size()]));
  }
  if (plan->kernel) {
    dispatcher.operands.clear();
    for (const Tensor& input : call.inputs) dispatcher.operands.push_back(input.data());
    for (const Tensor& output : outputs) dispatcher.operands.push_back(output.data());
    const Storage workspace(device, plan->kernel->workspace_bytes());
    const auto launch = [&] { plan->kernel->launch(dispatcher.operands.data(), workspace.data()); };
    Profile::is_active() ? Profile::time(plan->summary, nullptr, launch) : launch();
    if (op.checks_data) device.note_unconfirmed_check();
  }
  return outputs;
}

}  // namespace mindcore
