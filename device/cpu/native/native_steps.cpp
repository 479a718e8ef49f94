#include "device/cpu/native/native_steps.h"

#include <algorithm>
#include <map>

#include "device/cpu/native/native_code.h"

namespace mindcore::cpu {
namespace {

using Kind = Step::Kind;

// A smaller region is done sooner than its loops are called.
constexpr int64_t kFewestElements = 128;
// In steps, so that a loop fits the instruction cache.
constexpr size_t kLongestRun = 48;
// Each takes one of a loop's streams.
constexpr size_t kMostPrefetches = 8;

bool is_source(const Step& step) {
  return step.kind == Kind::kFill || step.kind == Kind::kLoad || step.kind == Kind::kBorrow ||
         step.kind == Kind::kExpand;
}

// What is known of the whole program.
struct Survey {
  Survey(const LoopNest& nest, TileProgram& program, std::vector<TileValue>& values)
      : nest(nest), values(values), readers(values.size()) {
    for (Steps* steps : program.in_order()) {
      for (Step& step : *steps) {
        if (is_source(step)) sources.emplace(step.result, step);
        for (const int32_t* value : step.reads()) ++readers[*value];
      }
    }
  }

  // Narrow rows would waste lanes. Their tiles are run as one long row, which must be packed.
  bool is_native(const Step& step) const {
    if (step.kind == Kind::kMap) {
      const int32_t last =
          *std::find_if(step.args.rbegin(), step.args.rend(), [](int32_t arg) { return arg >= 0; });
      return has_vector_formula(step.opcode, values[last].dtype, values[step.result].dtype);
    }
    if (is_source(step)) return false;
    const McDType dtype = values[step.args[0]].dtype;
    if (step.kind == Kind::kReduce) return dtype == MC_FLOAT32 && nest.has_wide_rows();
    return has_vector_formula(MC_CAST, dtype, dtype) &&
           (nest.accesses[step.operand].packed ||
            (nest.has_wide_rows() && step.column_stride == 1));
  }

  const LoopNest& nest;
  std::vector<TileValue>& values;
  std::vector<int32_t> readers;     // for each value, how many times steps read it
  std::map<int32_t, Step> sources;  // the steps that only fetch a value
};

// Writes the loop for one run of steps.
class RunCompiler {
 public:
  RunCompiler(Survey& survey, const Steps& run, const Steps& coming)
      : survey_(survey), values_(survey.values) {
    for (const Step& step : run) {
      if (step.kind == Kind::kMap) map(step);
      if (step.kind == Kind::kReduce) reduce(step);
      if (step.kind == Kind::kStore) stores_.emplace_back(symbol(step.args[0]), &step);
    }
    // All is read before anything is written, because an output may lie where an input does.
    for (const Step& step : run) {
      if (step.kind != Kind::kMap || reads_[step.result] == survey.readers[step.result]) continue;
      write(symbols_.at(step.result), {.value = step.result, .packed = true}, step.result);
    }
    for (const auto& [value, step] : stores_) write(value, stream_of(*step), step->args[0]);
    const bool is_slow =
        std::ranges::count(loop_, VectorOp::kMultiplyAdd, &VectorInstruction::op) > 0;
    for (const Step& transfer : coming) {
      Stream stream = stream_of(transfer);
      stream.of_next_tile = transfer.kind != Kind::kStore;
      if (stream.of_next_tile && !is_slow) continue;  // Only a polynomial hides that much.
      loop_.push_back({.op = VectorOp::kPrefetch, .stream = add_stream(stream, MC_FLOAT32)});
    }
  }

  // Appends the steps that do the run's work. False if there is no code for it.
  bool append_to(Steps& steps) {
    Step step{.kind = Kind::kNative, .code = NativeCode::of(loop_), .streams = streams_};
    if (step.code == nullptr || streams_.size() > kMostStreams) return false;
    step.as_one_row = after_.empty() && std::ranges::all_of(streams_, [](const Stream& stream) {
                        return stream.packed || stream.uniform;
                      });
    step.cost = 1 + std::ssize(loop_) / 4;
    steps.insert(steps.end(), before_.begin(), before_.end());
    steps.push_back(step);
    steps.insert(steps.end(), after_.begin(), after_.end());
    return true;
  }

 private:
  Stream stream_of(const Step& transfer) const {
    const bool expands = transfer.kind == Kind::kExpand;
    return {.value = expands ? transfer.args[0] : -1,
            .operand = transfer.operand,
            .row_stride = transfer.row_stride,
            .packed = !expands && survey_.nest.accesses[transfer.operand].packed,
            .uniform = transfer.row_stride == 0 && transfer.column_stride == 0};
  }

  int32_t add_stream(Stream stream, McDType dtype) {
    stream.item_size = mc_item_size(dtype);
    streams_.push_back(stream);
    return static_cast<int32_t>(streams_.size() - 1);
  }

  void write(Symbol symbol, Stream stream, int32_t value) {
    stream.written = true;
    write_stream(symbol, add_stream(stream, values_[value].dtype), values_[value].dtype);
  }

  // A value from outside the run: from where it lies if the loop can step through that.
  Symbol fetch(int32_t value) {
    const McDType dtype = values_[value].dtype;
    if (const auto found = survey_.sources.find(value); found != survey_.sources.end()) {
      const Step& source = found->second;
      if (source.kind == Kind::kFill) return constant_symbol(loop_, source.bits, dtype);
      const Stream stream = stream_of(source);
      const bool loads = stream.packed || source.column_stride == 1;
      if (stream.packed || stream.uniform ||
          (survey_.nest.has_wide_rows() && (loads || source.column_stride == 0))) {
        return read_stream(loop_, loads ? VectorOp::kLoad : VectorOp::kBroadcast,
                           add_stream(stream, dtype), dtype);
      }
    }
    return read_stream(loop_, VectorOp::kLoad, add_stream({.value = value, .packed = true}, dtype),
                       dtype);
  }

  Symbol symbol(int32_t value) {
    ++reads_[value];
    const auto known = symbols_.find(value);
    return known != symbols_.end() ? known->second
                                   : symbols_.emplace(value, fetch(value)).first->second;
  }

  void map(const Step& step) {
    std::vector<Symbol> args;
    McDType dtype = MC_FLOAT32;
    for (const int32_t arg : step.args) {
      if (arg < 0) continue;
      args.push_back(symbol(arg));
      dtype = values_[arg].dtype;
    }
    symbols_.emplace(step.result,
                     vector_formula(step.opcode, dtype, values_[step.result].dtype, args));
  }

  // The loop leaves one partial result for each lane, and an interpreted step adds it to the total.
  void reduce(const Step& step) {
    const Symbol value = symbol(step.args[0]);
    const auto partial = static_cast<int32_t>(values_.size());
    values_.push_back({.dtype = MC_FLOAT32, .pinned = true, .per_lane = true});
    const bool per_row = survey_.nest.kind == LoopNest::Kind::kReduceRows;
    const int32_t stream =
        add_stream({.value = partial, .row_stride = per_row ? 1 : 0, .written = true}, MC_FLOAT32);
    const McOpcode fold = fold_of(step.opcode);
    if (per_row) {
      fold_row(fold, value, constant_symbol(loop_, step.bits, MC_FLOAT32), stream);
    } else {
      before_.push_back(Step::fill(step.bits, MC_FLOAT32, true));
      before_.back().result = partial;
      const Symbol earlier = read_stream(loop_, VectorOp::kLoad, stream, MC_FLOAT32);
      write_stream(vector_formula(fold, MC_FLOAT32, MC_FLOAT32, {earlier, value}), stream,
                   MC_FLOAT32);
    }
    after_.push_back({.kind = Kind::kReduce,
                      .per_lane = true,
                      .result = step.result,
                      .args = {partial, -1, -1},
                      .reduce = loops().reduce(step.opcode, MC_FLOAT32, false)});
  }

  Survey& survey_;
  std::vector<TileValue>& values_;
  VectorLoop loop_;
  std::vector<Stream> streams_;
  std::map<int32_t, Symbol> symbols_;
  std::map<int32_t, int32_t> reads_;  // by the run's steps, for each value
  std::vector<std::pair<Symbol, const Step*>> stores_;
  Steps before_;
  Steps after_;
};

Steps with_native_runs(Survey& survey, Steps steps, const Steps& coming) {
  // One loop does all the stores that it can, so that none precedes a loop's reading of an input.
  std::stable_partition(steps.begin(), steps.end(), [&](const Step& step) {
    return step.kind != Kind::kStore || survey.is_native(step);
  });
  Steps result;
  Steps run;
  const auto end_run = [&] {
    const bool gains = run.size() > 1 || (run.size() == 1 && run[0].kind != Kind::kMap);
    if (!gains || !RunCompiler(survey, run, coming).append_to(result))
      result.insert(result.end(), run.begin(), run.end());
    run.clear();
  };
  for (const Step& step : steps) {
    if (survey.is_native(step)) {
      if (run.size() >= kLongestRun && step.kind != Kind::kStore) end_run();
      run.push_back(step);
      continue;
    }
    // A step that needs nothing of the run goes ahead of it.
    const bool must_follow = std::ranges::any_of(run, [&](const Step& member) {
      return step.kind == Kind::kStore ||
             (member.result >= 0 && std::ranges::count(step.args, member.result) > 0);
    });
    if (must_follow) end_run();
    result.push_back(step);
  }
  end_run();
  return result;
}

// The last phase of a softmax or a norm does little but write, and the first reads. Both would wait
// for memory, so the last but one, which has arithmetic to hide that, fetches their lines.
Steps coming_transfers(const Survey& survey, const TileProgram& program) {
  Steps coming;
  if (survey.nest.tiles != 1 || program.phases.size() < 2) return coming;
  const auto is_float = [&](int32_t value) { return survey.values[value].dtype == MC_FLOAT32; };
  for (const Step& step : program.phases.back().per_tile) {
    if (step.kind == Kind::kStore && survey.is_native(step) && is_float(step.args[0]))
      coming.push_back(step);
  }
  if (program.phases.size() == 2) return coming;  // The first phase is the last but one.
  for (const Step& step : program.phases.front().per_tile) {
    if (step.kind == Kind::kBorrow && is_float(step.result) && coming.size() < kMostPrefetches)
      coming.push_back(step);
  }
  return coming;
}

}  // namespace

void use_native_loops(const LoopNest& nest, TileProgram& program, std::vector<TileValue>& values) {
  if (!has_native_code() || nest.capacity() < kFewestElements) return;
  Survey survey(nest, program, values);
  const Steps coming = coming_transfers(survey, program);
  for (size_t i = 0; i < program.phases.size(); ++i) {
    program.phases[i].per_tile = with_native_runs(
        survey, program.phases[i].per_tile, i + 2 == program.phases.size() ? coming : Steps{});
  }

  // What the loops read in place need not be fetched for them.
  const Survey remaining(nest, program, values);
  for (Steps* steps : program.in_order()) {
    std::erase_if(*steps, [&](const Step& step) {
      return is_source(step) && !step.per_lane && remaining.readers[step.result] == 0;
    });
  }
}

}  // namespace mindcore::cpu
