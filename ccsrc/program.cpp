#include "ccsrc/program.h"

#include <ostream>

#include "ccsrc/regions.h"
#include "ccsrc/rewriter.h"
#include "mindcore/apply.h"
#include "mindcore/error.h"

namespace mindcore {
namespace {

std::unique_ptr<Kernel> prepare(const Graph& graph, const Locations& locations, const Node& node) {
  if (node.op->view != nullptr || node.constant || has_only_empty_outputs(graph, node))
    return nullptr;
  KernelRequest request = request_for(graph, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    request.inputs[i].strides = locations.placement(node.inputs[i]).strides;
  }
  if (node.region) {
    for (Operand& operand : request.inputs) operand = spread_over(*node.region, operand);
    for (Operand& operand : request.outputs) operand = spread_over(*node.region, operand);
  }
  try {
    return std::make_unique<Kernel>(request);
  } catch (Error& error) {
    error.blame(node.origin->name);
    throw;
  }
}

}  // namespace

Program::Program(const Graph& graph, const std::vector<Update>& updates) : device_(*graph.device) {
  const Locations locations = Locations::of(graph);
  std::vector<std::unique_ptr<Kernel>> kernels;
  std::vector<int64_t> workspace_bytes;
  for (const Node& node : graph.nodes) {
    kernels.push_back(prepare(graph, locations, node));
    workspace_bytes.push_back(
        kernels.back() ? static_cast<int64_t>(kernels.back()->workspace_bytes()) : 0);
  }
  const MemoryPlan plan(graph, locations, workspace_bytes, updates);
  arena_bytes_ = plan.arena_bytes;

  std::vector<size_t> buffer_of(graph.values.size(), 0);  // for each root
  size_t buffers = 1;
  for (const ValueId input : graph.inputs) {
    buffer_of[input] = buffers++;
    input_types_.push_back(graph.type(input));
  }
  for (const Node& node : graph.nodes) {
    if (!node.constant) continue;
    buffer_of[node.outputs[0]] = buffers++;
    constants_.push_back(node.constant);
  }
  const size_t first_result = buffers;
  for (const ValueId output : graph.outputs) {
    const ValueId root = locations.root(output);
    if (buffer_of[root] == 0) {
      buffer_of[root] = buffers++;
      results_.push_back({graph.type(root).bytes(), std::nullopt});
    }
    outputs_.push_back({buffer_of[root], graph.type(output), locations.placement(output)});
  }
  for (const Update& update : plan.in_place) {
    results_[outputs_[update.output].buffer - first_result].replaces = update.input;
  }

  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    if (!kernels[position]) continue;
    const Node& node = graph.nodes[position];
    Launch launch{
        std::move(kernels[position]), node.op, node.origin, {}, plan.workspace_offsets[position]};
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        const ValueId root = locations.root(value);
        const int64_t within =
            locations.placement(value).offset * item_size(graph.type(value).dtype);
        launch.operands.push_back(
            {buffer_of[root], std::max<int64_t>(plan.offsets[root], 0) + within});
      }
    }
    launches_.push_back(std::move(launch));
  }
}

Tensors Program::run(const Tensors& inputs, const std::vector<bool>& given_up) const {
  require(inputs.size() == input_types_.size(), "the graph takes ", input_types_.size(),
          " tensors, but got ", inputs.size());
  const ScopedRecorders unrecorded;
  struct Buffer {
    std::shared_ptr<Storage> storage;
    int64_t offset = 0;  // in bytes
  };
  std::vector<Buffer> buffers;
  buffers.reserve(1 + inputs.size() + constants_.size() + results_.size());
  const auto add_tensor = [&](const Tensor& tensor) {
    buffers.push_back({tensor.storage(), tensor.placement().offset * item_size(tensor.dtype())});
  };
  buffers.push_back({std::make_shared<Storage>(device_, arena_bytes_)});
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].is_concrete() && inputs[i].type() == input_types_[i] &&
                &inputs[i].device() == &device_,
            "input ", i, " of the graph must be ", input_types_[i], " on its device, but is ",
            inputs[i].type());
    add_tensor(make_dense(inputs[i]));
  }
  for (const Tensor& constant : constants_) add_tensor(constant);
  for (const Result& result : results_) {
    const bool in_place = result.replaces && !given_up.empty() && given_up[*result.replaces];
    buffers.push_back(in_place ? buffers[1 + *result.replaces]
                               : Buffer{std::make_shared<Storage>(device_, result.bytes)});
  }

  std::vector<void*> operands;
  for (const Launch& launch : launches_) {
    operands.clear();
    for (const Address& address : launch.operands) {
      const Buffer& buffer = buffers[address.buffer];
      operands.push_back(buffer.storage->data() + buffer.offset + address.offset);
    }
    try {
      launch.kernel->launch(operands.data(), buffers[0].storage->data() + launch.workspace_offset);
    } catch (Error& error) {
      error.blame(launch.origin->name);
      throw;
    }
  }

  Tensors outputs;
  outputs.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    const Buffer& buffer = buffers[output.buffer];
    const int64_t offset = buffer.offset / item_size(output.type.dtype) + output.placement.offset;
    outputs.emplace_back(device_, output.type, buffer.storage,
                         Placement{output.placement.strides, offset});
    // The passes drop copies, but another library's memory can change under us.
    if (buffer.storage->is_borrowed()) outputs.back() = apply_one(kCopy, {outputs.back()});
  }
  return outputs;
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  const size_t first_constant = 1 + program.input_types_.size();
  const size_t first_result = first_constant + program.constants_.size();
  const auto name = [&](size_t buffer) {
    if (buffer >= first_result) return str("result", buffer - first_result);
    if (buffer >= first_constant) return str("constant", buffer - first_constant);
    return buffer == 0 ? str("arena") : str("input", buffer - 1);
  };
  out << program.launches_.size() << " launches, arena of " << program.arena_bytes_ << " bytes\n";
  for (const Program::Launch& launch : program.launches_) {
    out << "  " << launch.op->name;
    for (const Program::Address& address : launch.operands)
      out << ' ' << name(address.buffer) << '+' << address.offset;
    out << '\n';
  }
  for (size_t i = 0; i < program.results_.size(); ++i) {
    if (const auto& input = program.results_[i].replaces)
      out << "result" << i << " may overwrite input" << *input << '\n';
  }
  return out;
}

}  // namespace mindcore
