// Runs a fused region by stepping through its tile program. Single elementwise ops and reductions
// are regions too, so eager and compiled code share every loop.
#include <algorithm>
#include <bit>
#include <cstring>
#include <memory>

#include "device/cpu/native/native_code.h"
#include "device/cpu/threads.h"
#include "device/cpu/tile_program.h"

namespace mindcore::cpu {
namespace {

// With fewer groups than this, each is reduced in chunks, which threads can share.
constexpr int64_t kEnoughGroups = 64;
constexpr int64_t kMostChunks = 64;
constexpr int64_t kFewestElementsPerChunk = 8192;
// Each thread reads every chunk's partial results, so these must be few beside its elements.
constexpr int64_t kFewestElementsPerLane = 64;
// A workspace up to this size is on the stack, which saves a small op an allocation.
constexpr int64_t kStackWorkspace = 8192;

struct Plan {
  explicit Plan(const Node& node) : nest(node), program(node, nest) {
    const int64_t lanes = nest.lanes(nest.tile_rows, nest.tile_columns);
    if (nest.groups < kEnoughGroups) {
      const int64_t fewest = std::max(kFewestElementsPerChunk, kFewestElementsPerLane * lanes);
      const int64_t most =
          std::min({nest.tiles * nest.tile_capacity() / fewest, nest.tiles, kMostChunks});
      chunks = static_cast<int64_t>(std::bit_floor<uint64_t>(std::max<int64_t>(most, 1)));
    }
    int64_t steps = 0;
    int64_t accumulators = 0;
    for (const Phase& phase : program.phases) {
      for (const Step& step : phase.per_tile) steps += step.per_lane ? 0 : step.cost;
      accumulators = std::max(accumulators, std::ssize(phase.accumulators));
    }
    parallel = nest.groups * nest.tiles > 1 && nest.capacity() >= kParallelWork / (steps + 1);
    partial_bytes = aligned(lanes * 8);
    WorkspaceLayout layout;
    layout.reserve(std::ssize(program.register_offsets) * static_cast<int64_t>(sizeof(void*)));
    registers_at = layout.reserve(program.register_bytes);
    partials_at = layout.reserve(chunks > 1 ? accumulators * chunks * partial_bytes : 0);
    bytes_per_thread = layout.size();
  }

  LoopNest nest;
  TileProgram program;
  int64_t chunks = 1;
  bool parallel;
  int64_t partial_bytes;
  int64_t registers_at;
  int64_t partials_at;
  int64_t bytes_per_thread;
};

// One thread's registers and its place in the loops.
class Worker {
 public:
  Worker(const Plan& plan, void* const* operands, std::byte* scratch)
      : plan_(plan),
        nest_(plan.nest),
        operands_(operands),
        contents_(reinterpret_cast<void**>(scratch)),
        registers_(scratch + plan.registers_at),
        rows_(nest_.tile_rows),
        columns_(nest_.tile_columns) {
    run(plan.program.setup);
  }

  // The threads of `team` take the group's chunks between them. Chunks are combined in order, so
  // the result is the same for any team.
  void run_group(int64_t group, Share team, std::byte* partials) {
    seek(group, 0, nest_.group_loops);
    bool backward = false;
    for (const Phase& phase : plan_.program.phases) {
      // Each phase starts with the chunks that were touched last, which a cache may still hold.
      backward = !backward;
      seek_tile(0);
      run(phase.per_group);
      if (phase.per_tile.empty()) continue;
      const int64_t first = team.first(plan_.chunks);
      const int64_t last = team.last(plan_.chunks);
      for (int64_t turn = 0; turn < last - first; ++turn) {
        const int64_t chunk = backward ? last - 1 - turn : first + turn;
        run_chunk(phase, chunk);
        if (plan_.chunks > 1) save_partials(phase, chunk, partials);
      }
      if (plan_.chunks == 1 || phase.accumulators.empty()) continue;
      wait_for(team);
      combine_partials(phase, partials);
      wait_for(team);
    }
    if (team.thread == 0) run(plan_.program.lane_stores);
  }

 private:
  static void wait_for(Share team) {
    if (team.threads > 1) {
#pragma omp barrier
    }
  }

  int64_t lanes() const { return nest_.lanes(rows_, columns_); }

  void seek(int64_t position, size_t first_loop, size_t last_loop) {
    for (size_t loop = last_loop; loop-- > first_loop;) {
      const int64_t count = nest_.counts[loop];
      if (count <= 1) continue;
      index_[loop] = position % count;
      position /= count;
    }
  }

  void seek_tile(int64_t tile) {
    seek(tile, nest_.group_loops, nest_.counts.size());
    rows_ = std::min(nest_.tile_rows, nest_.rows - index_[nest_.row_loop] * nest_.tile_rows);
    columns_ = std::min(nest_.tile_columns,
                        nest_.columns - index_[nest_.column_loop] * nest_.tile_columns);
  }

  void run_chunk(const Phase& phase, int64_t chunk) {
    run(phase.reset);
    const int64_t last = nest_.tiles * (chunk + 1) / plan_.chunks;
    for (int64_t tile = nest_.tiles * chunk / plan_.chunks; tile < last; ++tile) {
      seek_tile(tile);
      run(phase.per_tile);
    }
  }

  std::byte* partial(std::byte* partials, size_t accumulator, int64_t chunk) const {
    return partials +
           (static_cast<int64_t>(accumulator) * plan_.chunks + chunk) * plan_.partial_bytes;
  }

  void save_partials(const Phase& phase, int64_t chunk, std::byte* partials) {
    for (size_t i = 0; i < phase.accumulators.size(); ++i) {
      const Accumulator& accumulator = phase.accumulators[i];
      std::memcpy(partial(partials, i, chunk), contents_[accumulator.reg],
                  lanes() * accumulator.item_size);
    }
  }

  void combine_partials(const Phase& phase, std::byte* partials) {
    run(phase.reset);
    for (size_t i = 0; i < phase.accumulators.size(); ++i) {
      void* total = contents_[phase.accumulators[i].reg];
      for (int64_t chunk = 0; chunk < plan_.chunks; ++chunk) {
        phase.accumulators[i].combine(total, total, partial(partials, i, chunk), nullptr, lanes());
      }
    }
  }

  void* address(int32_t operand) const {
    const Sizes& steps = nest_.accesses[operand].steps;
    auto* address = static_cast<std::byte*>(operands_[operand]);
    for (size_t loop = 0; loop < steps.size(); ++loop) address += index_[loop] * steps[loop];
    return address;
  }

  void* own_memory(int32_t reg) const { return registers_ + plan_.program.register_offsets[reg]; }

  void run_native(const Step& step) {
    std::array<StreamCursor, kMostStreams> cursors;  // NOLINT(*-member-init)
    StreamCursor* cursor = cursors.data();
    for (const Stream& stream : step.streams) {
      if (stream.written && stream.value >= 0) contents_[stream.value] = own_memory(stream.value);
      void* start = stream.value >= 0 ? contents_[stream.value] : address(stream.operand);
      const int64_t skipped = stream.of_next_tile ? rows_ * columns_ * stream.item_size : 0;
      *cursor++ = {static_cast<std::byte*>(start) + skipped,
                   (stream.packed ? columns_ : stream.row_stride) * stream.item_size};
    }
    const int64_t rows = step.as_one_row ? 1 : rows_;
    step.code->function()(cursors.data(), rows, step.as_one_row ? rows_ * columns_ : columns_);
  }

  void run(const Steps& steps) {
    for (const Step& step : steps) {
      const int64_t rows = step.per_lane ? 1 : rows_;
      const int64_t columns = step.per_lane ? lanes() : columns_;
      const auto arg = [&](size_t k) {
        return step.args[k] < 0 ? nullptr : contents_[step.args[k]];
      };
      const auto move = [&](void* to, const void* from) {
        step.move(to, from, rows, columns, step.row_stride, step.column_stride);
      };
      void* result = step.result < 0 ? nullptr : own_memory(step.result);
      switch (step.kind) {
        case Step::Kind::kFill:
          step.move(result, &step.bits, 1, rows * columns, 0, 0);
          break;
        case Step::Kind::kLoad:
          move(result, address(step.operand));
          break;
        case Step::Kind::kBorrow:
          result = address(step.operand);
          break;
        case Step::Kind::kExpand:
          move(result, arg(0));
          break;
        case Step::Kind::kMap:
          if (step.destination >= 0) result = address(step.destination);
          step.map(result, arg(0), arg(1), arg(2), rows * columns);
          break;
        case Step::Kind::kReduce:
          step.reduce(result, arg(0), rows, columns, nest_.has_wide_rows());
          break;
        case Step::Kind::kStore:
          move(address(step.operand), arg(0));
          continue;
        case Step::Kind::kNative:
          run_native(step);
          continue;
      }
      contents_[step.result] = result;
    }
  }

  const Plan& plan_;
  const LoopNest& nest_;
  void* const* operands_;
  void** contents_;  // where each register's value is: in the register, or in an operand
  std::byte* registers_;
  std::array<int64_t, MC_MAX_RANK + 2> index_{};
  int64_t rows_;  // of the current tile
  int64_t columns_;
};

void run_region(const Plan& plan, void* const* operands, std::byte* workspace) {
  run_on_pool(plan.parallel, [&](Share share) {
    std::byte* scratch = workspace + share.thread * plan.bytes_per_thread;
    Worker worker(plan, operands, scratch);
    // Whole groups go to single threads while that keeps all of them busy. They share the rest.
    // Columns are shared if they can be, as a thread's cache has the rows that it has just made.
    const int64_t groups = plan.nest.groups;
    const bool shares_all = plan.nest.kind == LoopNest::Kind::kReduceColumns && share.threads > 1 &&
                            plan.chunks % share.threads == 0;
    const int64_t whole =
        plan.chunks == 1 ? groups : (shares_all ? 0 : groups - groups % share.threads);
    for (int64_t group = share.first(whole), last = share.last(whole); group < last; ++group) {
      worker.run_group(group, {}, scratch + plan.partials_at);
    }
    for (int64_t group = whole; group < groups; ++group) {
      worker.run_group(group, share, workspace + thread_count() * plan.bytes_per_thread);
    }
  });
}

// One op on one packed tile, as most small eager ops are, needs only a call of its loop.
std::optional<Kernel> as_single_call(const Plan& plan) {
  const Steps& steps = plan.program.phases[0].per_tile;
  if (plan.nest.kind != LoopNest::Kind::kMap || plan.nest.groups != 1 || steps.empty() ||
      steps.back().destination < 0 || !plan.program.setup.empty()) {
    return std::nullopt;
  }
  const Step& work = steps.back();
  std::array<int32_t, 3> inputs{};
  for (const Step& step : std::span(steps).first(steps.size() - 1)) {
    if (step.kind != Step::Kind::kBorrow) return std::nullopt;
    for (size_t k = 0; k < inputs.size(); ++k) {
      if (work.args[k] == step.result) inputs[k] = step.operand;
    }
  }
  return Kernel{[loop = work.map, inputs, output = work.destination,
                 count = plan.nest.tile_capacity()](void* const* operands, std::byte*) {
    loop(operands[output], operands[inputs[0]], operands[inputs[1]], operands[inputs[2]], count);
  }};
}

}  // namespace
}  // namespace mindcore::cpu

namespace mindcore::plugin {

Kernel make_region(const Node& node) {
  const auto plan = std::make_shared<const cpu::Plan>(node);
  if (std::optional<Kernel> kernel = as_single_call(*plan)) return *std::move(kernel);
  if (!plan->parallel && plan->bytes_per_thread <= cpu::kStackWorkspace) {
    return {[plan](void* const* operands, std::byte* /*workspace*/) {
      alignas(MC_ALIGNMENT) std::array<std::byte, cpu::kStackWorkspace>
          workspace;  // NOLINT(*-init)
      run_region(*plan, operands, workspace.data());
    }};
  }
  const int64_t shared_partials = plan->bytes_per_thread - plan->partials_at;
  return {[plan](void* const* operands, std::byte* workspace) {
            run_region(*plan, operands, workspace);
          },
          plan->parallel ? cpu::thread_count() * plan->bytes_per_thread + shared_partials
                         : plan->bytes_per_thread};
}

}  // namespace mindcore::plugin
