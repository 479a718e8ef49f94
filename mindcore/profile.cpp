#include "mindcore/profile.h"

#include <pthread.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <mutex>
#include <utility>

#include "mindcore/error.h"
#include "mindcore/stopwatch.h"

namespace mindcore {
namespace {

struct Recording {
  std::mutex mutex;  // guards the rest
  Profile profile;
  size_t most_spans = 0;
  std::map<std::pair<const KernelSummary*, const Source*>, int32_t> row_of;
};

Recording& recording() {
  static auto& recording = *new Recording;  // Daemon threads may launch while the process exits.
  return recording;
}

int64_t distinct_bytes(const Operand& operand) {
  Dims shape = operand.type.shape;
  for (int64_t axis = 0; axis < shape.size(); ++axis) {
    if (operand.strides[axis] == 0) shape[axis] = std::min<int64_t>(shape[axis], 1);
  }
  return TensorType{operand.type.dtype, shape}.bytes();
}

}  // namespace

KernelSummary::KernelSummary(const KernelRequest& request, const Op& origin)
    : device(request.device), op(request.op), origin(origin), attrs(request.attrs) {
  const auto note = [this](const std::vector<Operand>& operands, TensorTypes& types) {
    types.reserve(operands.size());
    for (const Operand& operand : operands) {
      types.push_back(operand.type);
      bytes += distinct_bytes(operand);
    }
  };
  note(request.inputs, inputs);
  note(request.outputs, outputs);
  if (request.region == nullptr) return;
  for (const McInstruction& instruction : request.region->instructions) {
    if (std::ranges::count(opcodes, instruction.opcode) == 0) opcodes.push_back(instruction.opcode);
  }
}

void Profile::start(size_t most_spans) {
  // Nobody would read a forked worker's profile.
  [[maybe_unused]] static const int status =
      pthread_atfork(nullptr, nullptr, [] { active = false; });
  Recording& open = recording();
  const std::lock_guard lock(open.mutex);
  if (active) fail(MC_RUNTIME_ERROR, "Profiler: another one is running; stop that first");
  open.profile = {};
  open.row_of.clear();
  open.most_spans = most_spans;
  active = true;
}

Profile Profile::stop() {
  if (!active.exchange(false)) return {};
  Recording& open = recording();
  const std::lock_guard lock(open.mutex);
  return std::exchange(open.profile, {});
}

void Profile::time(const std::shared_ptr<const KernelSummary>& kernel, const Source* source,
                   const std::function<void()>& launch) {
  thread_local const int32_t thread = gettid();
  const std::chrono::duration<double> start = std::chrono::steady_clock::now().time_since_epoch();
  const double seconds = time_on(kernel->device, launch);
  if (source == nullptr) source = current_source();

  Recording& open = recording();
  const std::lock_guard lock(open.mutex);
  if (!active) return;
  auto& [rows, spans] = open.profile;
  const auto [place, is_new] = open.row_of.try_emplace({kernel.get(), source}, rows.size());
  if (is_new) rows.push_back({kernel, source});
  ++rows[place->second].calls;
  rows[place->second].seconds += seconds;
  if (spans.size() < open.most_spans)
    spans.push_back({place->second, thread, start.count(), seconds});
}

}  // namespace mindcore
