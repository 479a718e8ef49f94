#include "ccsrc/program.h"

#include <algorithm>
#include <ostream>

#include "ccsrc/kernel_cache.h"
#include "ccsrc/regions.h"
#include "ccsrc/rewriter.h"
#include "mindcore/apply.h"
#include "mindcore/error.h"

namespace mindcore {
namespace {

KernelRequest placed_request(const Graph& graph, const Locations& locations, const Node& node) {
  KernelRequest request = request_for(graph, node);
  for (size_t i = 0; i < node.inputs.size(); ++i) {
    request.inputs[i].strides = locations.placement(node.inputs[i]).strides;
  }
  return request;
}

SharedKernel prepare(KernelRequest request, const Node& node) {
  if (node.region) {
    for (Operand& operand : request.inputs) operand = spread_over(*node.region, operand);
    for (Operand& operand : request.outputs) operand = spread_over(*node.region, operand);
  }
  try {
    return find_or_prepare(request);
  } catch (Error& error) {
    error.blame(node.origin->name);
    throw;
  }
}

}  // namespace

Program::Program(const Graph& graph, const std::vector<Update>& updates)
    : device_(*graph.device), has_updates_(!updates.empty()) {
  const Locations locations = Locations::of(graph);
  std::vector<Launch> prepared(graph.nodes.size());
  std::vector<int64_t> workspace_bytes(graph.nodes.size());
  for (size_t position = 0; position < graph.nodes.size(); ++position) {
    const Node& node = graph.nodes[position];
    if (!needs_kernel(graph, node)) continue;
    KernelRequest request = placed_request(graph, locations, node);
    auto summary = std::make_shared<const KernelSummary>(request, *node.origin);
    auto [kernel, is_new] = prepare(std::move(request), node);
    new_kernels_ += is_new ? 1 : 0;
    workspace_bytes[position] = static_cast<int64_t>(kernel->workspace_bytes());
    prepared[position] = {std::move(kernel), std::move(summary), node.source};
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

  const auto addresses_of = [&](const Node& node) {
    std::vector<Address> addresses;
    for (const auto* values : {&node.inputs, &node.outputs}) {
      for (const ValueId value : *values) {
        const ValueId root = locations.root(value);
        const int64_t within =
            locations.placement(value).offset * item_size(graph.type(value).dtype);
        addresses.push_back({buffer_of[root], std::max<int64_t>(plan.offsets[root], 0) + within});
      }
    }
    return addresses;
  };
  for (int64_t position = 0;; ++position) {
    if (std::ranges::binary_search(plan.waits, position)) exchanges_.push_back({launches_.size()});
    if (position == std::ssize(graph.nodes)) break;
    const Node& node = graph.nodes[position];
    checks_data_ = checks_data_ || node.op->checks_data;
    if (node.op->communicates) {
      const std::vector<Address> ends = addresses_of(node);
      exchanges_.push_back({launches_.size(),
                            node.op->collective(node.attrs, graph.types(node.inputs)), ends.front(),
                            ends.back()});
    } else if (Launch& launch = prepared[position]; launch.kernel) {
      launch.operands = addresses_of(node);
      launch.workspace_offset = plan.workspace_offsets[position];
      launches_.push_back(std::move(launch));
    }
  }
  // What a pass has inserted, such as a change of layout, serves the kernel after it.
  for (size_t next = launches_.size(); next-- > 1;) {
    if (launches_[next - 1].source == nullptr) launches_[next - 1].source = launches_[next].source;
  }
  if (exchanges_.empty() && Replayer::suits(device_, launches_))
    replayer_ = std::make_unique<Replayer>(device_, launches_, arena_bytes_);
}

Tensors Program::run(const Tensors& inputs, const std::vector<bool>& given_up) const {
  require(inputs.size() == input_types_.size(), "the graph takes ", input_types_.size(),
          " tensors, but got ", inputs.size());
  const ScopedRecorders unrecorded;
  // With checks of its own, the graph guards its updates itself.
  if (has_updates_ && !checks_data_) device_.confirm_checks();

  const size_t count = 1 + inputs.size() + constants_.size() + results_.size();
  std::vector<std::shared_ptr<Storage>> storages(1);
  std::vector<RunBuffer> buffers(1);
  storages.reserve(count);
  buffers.reserve(count);
  const auto add_tensor = [&](const Tensor& tensor) {
    storages.push_back(tensor.storage());
    buffers.push_back({tensor.data(), tensor.type().bytes()});
  };
  for (size_t i = 0; i < inputs.size(); ++i) {
    require(inputs[i].is_concrete() && inputs[i].type() == input_types_[i], "input ", i,
            " of the graph must be ", input_types_[i], ", but is ", inputs[i].type());
    if (&inputs[i].device() != &device_) {
      fail(MC_VALUE_ERROR, "input ", i, " is on ", inputs[i].device().name(),
           ", but the graph runs on ", device_.name());
    }
    add_tensor(make_dense(inputs[i]));
  }
  for (const Tensor& constant : constants_) add_tensor(constant);
  for (const Result& result : results_) {
    if (result.replaces && !given_up.empty() && given_up[*result.replaces]) {
      const size_t input = 1 + *result.replaces;
      storages.push_back(storages[input]);
      buffers.push_back({buffers[input].data, result.bytes, true, input});
    } else {
      storages.push_back(std::make_shared<Storage>(device_, result.bytes));
      buffers.push_back({storages.back()->data(), result.bytes, true});
    }
  }
  launch(buffers);
  if (checks_data_) device_.note_unconfirmed_check();

  Tensors outputs;
  outputs.reserve(outputs_.size());
  for (const Output& output : outputs_) {
    const std::shared_ptr<Storage>& storage = storages[output.buffer];
    const int64_t start = buffers[output.buffer].data - storage->data();
    const int64_t offset = start / item_size(output.type.dtype) + output.placement.offset;
    outputs.emplace_back(device_, output.type, storage,
                         Placement{output.placement.strides, offset});
    // The passes drop copies, but another library's memory can change under us.
    if (storage->is_borrowed()) outputs.back() = apply_one(kCopy, {outputs.back()});
  }
  return outputs;
}

void Program::launch(const std::vector<RunBuffer>& buffers) const {
  const auto is_open = [](const Launch& launch) { return launch.kernel->settled() == nullptr; };
  if (is_tuning_ && std::ranges::none_of(launches_, is_open)) is_tuning_ = false;
  const bool is_timed = is_tuning_ || Profile::is_active();
  if (replayer_ && !is_timed) return replayer_->run(buffers);
  const Storage arena(device_, arena_bytes_);
  std::vector<std::byte*> addresses;
  addresses.reserve(buffers.size());
  for (const RunBuffer& buffer : buffers) addresses.push_back(buffer.data);
  addresses[0] = arena.data();
  size_t launched = 0;
  const auto launch_up_to = [&](size_t end) {
    if (end == launched) return;
    const BoundLaunches bound({&launches_[launched], end - launched}, addresses);
    is_timed ? bound.launch_singly() : bound.launch(device_);
    launched = end;
  };
  const auto at = [&](const Address& place) { return addresses[place.buffer] + place.offset; };
  Transfers transfers(device_);
  for (size_t i = 0; i < exchanges_.size(); ++i) {
    const auto& [next_launch, collective, input, output] = exchanges_[i];
    launch_up_to(next_launch);
    if (collective) {
      const Exchange& next = exchanges_[i + 1];  // The last is always a wait.
      const bool overlaps = next.collective || next.next_launch > next_launch;
      transfers.start(*collective, at(input), at(output), overlaps);
    } else {
      transfers.finish();
    }
  }
  launch_up_to(launches_.size());
}

std::ostream& operator<<(std::ostream& out, const Program& program) {
  const size_t first_constant = 1 + program.input_types_.size();
  const size_t first_result = first_constant + program.constants_.size();
  const auto name = [&](size_t buffer) {
    if (buffer >= first_result) return str("result", buffer - first_result);
    if (buffer >= first_constant) return str("constant", buffer - first_constant);
    return buffer == 0 ? str("arena") : str("input", buffer - 1);
  };
  out << program.launches_.size() << " launches, " << program.new_kernels_
      << " new kernels, arena of " << program.arena_bytes_ << " bytes\n";
  auto exchange = program.exchanges_.begin();
  for (size_t i = 0;; ++i) {
    for (; exchange != program.exchanges_.end() && exchange->next_launch == i; ++exchange) {
      const std::optional<Collective>& collective = exchange->collective;
      out << "  " << (collective ? "start " + collective->description : "wait") << '\n';
    }
    if (i == program.launches_.size()) break;
    const Launch& launch = program.launches_[i];
    out << "  " << launch.summary->op.name;
    for (const Address& address : launch.operands)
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
