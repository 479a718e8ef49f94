#include "device/cpu/tile_program.h"

#include <algorithm>
#include <bit>
#include <limits>

#include "device/cpu/native/native_steps.h"

namespace mindcore::cpu {
namespace {

using Kind = Step::Kind;

template <typename T, typename Bits>
uint64_t neutral_bits(McOpcode reduction) {
  using Limits = std::numeric_limits<T>;
  const T top = Limits::has_infinity ? Limits::infinity() : Limits::max();
  const T bottom = Limits::has_infinity ? -top : Limits::min();
  return std::bit_cast<Bits>(std::array<T, 4>{0, 1, bottom, top}.at(reduction - MC_REDUCE_SUM));
}

uint64_t neutral_element(McOpcode reduction, McDType dtype) {
  if (dtype == MC_FLOAT32) return neutral_bits<float, uint32_t>(reduction);
  if (dtype == MC_FLOAT64) return neutral_bits<double, uint64_t>(reduction);
  if (dtype == MC_INT32) return neutral_bits<int32_t, uint32_t>(reduction);
  if (dtype == MC_INT64) return neutral_bits<int64_t, uint64_t>(reduction);
  return neutral_bits<uint64_t, uint64_t>(reduction);
}

// Emits steps on demand, from the stores backward. Each step makes a new value; registers are
// assigned at the end.
class Builder {
 public:
  Builder(const Node& node, const LoopNest& nest, TileProgram& program)
      : code_(node.region.value().instructions),
        nest_(nest),
        program_(program),
        facts_(code_.size()) {
    program.phases.resize(classify() + 1);
    for (; phase_ < program.phases.size(); ++phase_) {
      for (int32_t i = 0; i < std::ssize(code_); ++i) {
        if (reduces(i) && facts_[i].phase == phase_ + 1) accumulate(i);
      }
      if (phase_ + 1 == program.phases.size()) store(node);
      if (nest.tiles == 1) continue;
      for (Facts& facts : facts_) {
        if (facts.tile >= 0 && !values_[facts.tile].pinned) facts.tile = -1;
      }
    }
    use_native_loops(nest, program, values_);
    write_directly();
    assign_registers();
  }

 private:
  struct Facts {
    bool per_lane = false;
    size_t phase = 0;   // the first in which the value is known
    int32_t tile = -1;  // the value that holds it as a tile, once emitted
    int32_t lanes = -1;
    int32_t accumulator = -1;
  };

  bool reduces(int32_t i) const {
    return is_reduction(code_[i].opcode) && nest_.kind != LoopNest::Kind::kMap;
  }
  Phase& phase() { return program_.phases[phase_]; }

  // Returns the last phase.
  size_t classify() {
    size_t last = 0;
    for (int32_t i = 0; i < std::ssize(code_); ++i) {
      Facts& facts = facts_[i];
      facts.per_lane = nest_.kind != LoopNest::Kind::kMap;
      if (code_[i].opcode == MC_LOAD) {
        facts.per_lane = nest_.accesses[code_[i].args[0]].per_lane;
        continue;
      }
      for (const int32_t arg : code_[i].args) {
        if (arg < 0) continue;
        facts.per_lane = facts.per_lane && (facts_[arg].per_lane || reduces(i));
        facts.phase = std::max(facts.phase, facts_[arg].phase + (reduces(i) ? 1 : 0));
      }
      last = std::max(last, facts.phase);
    }
    return last;
  }

  int32_t emit(Steps& steps, Step step, McDType dtype) {
    step.result = static_cast<int32_t>(values_.size());
    values_.push_back({dtype, &steps != &phase().per_tile, step.per_lane});
    steps.push_back(step);
    return step.result;
  }

  int32_t emit_map(McOpcode opcode, MapLoop loop, std::array<int32_t, 3> args, McDType dtype,
                   bool per_lane) {
    const Step step{
        .kind = Kind::kMap, .per_lane = per_lane, .args = args, .opcode = opcode, .map = loop};
    return emit(per_lane ? phase().per_group : phase().per_tile, step, dtype);
  }

  int32_t converted(int32_t value, McDType dtype, bool per_lane) {
    const McDType from = values_[value].dtype;
    return from == dtype
               ? value
               : emit_map(MC_CAST, loops().cast(from, dtype), {value, -1, -1}, dtype, per_lane);
  }

  // The step that moves an operand's part of the tile, or of the lanes, to or from a register.
  Step transfer(Kind kind, int32_t operand, McDType dtype, bool per_lane) const {
    const LoopNest::Access& access = nest_.accesses[operand];
    const auto find_loop = kind == Kind::kStore ? loops().unpack : loops().pack;
    return {.kind = kind,
            .per_lane = per_lane,
            .operand = operand,
            .row_stride = access.row_stride,
            .column_stride = per_lane ? nest_.lanes(access.row_stride, access.column_stride)
                                      : access.column_stride,
            .move = find_loop(mc_item_size(dtype))};
  }

  int32_t load(int32_t operand, McDType dtype, bool per_lane) {
    const LoopNest::Access& access = nest_.accesses[operand];
    if (per_lane)
      return emit(phase().per_group, transfer(Kind::kLoad, operand, dtype, true), dtype);
    const Step step = transfer(access.packed ? Kind::kBorrow : Kind::kLoad, operand, dtype, false);
    return emit(access.fixed && !access.packed ? program_.setup : phase().per_tile, step, dtype);
  }

  int32_t expand(int32_t lanes) {
    const McDType dtype = values_[lanes].dtype;
    const Step step{.kind = Kind::kExpand,
                    .args = {lanes, -1, -1},
                    .row_stride = nest_.lanes(1, 0),
                    .column_stride = nest_.lanes(0, 1),
                    .move = loops().pack(mc_item_size(dtype))};
    return emit(nest_.tiles == 1 ? phase().per_tile : phase().per_group, step, dtype);
  }

  // Narrow dtypes compute in a wide one and round after every instruction, as separate ops would.
  int32_t compute(const McInstruction& instruction, bool per_lane) {
    std::array<int32_t, 3> args = {-1, -1, -1};
    McDType operand_dtype = instruction.dtype;
    for (size_t k = 0; k < args.size() && instruction.args[k] >= 0; ++k) {
      args[k] = value(instruction.args[k], per_lane);
      operand_dtype = values_[args[k]].dtype;
    }
    // A reduction over no axis is a copy.
    if (instruction.opcode < MC_BEFORE_ELEMENTWISE)
      return converted(args[0], instruction.dtype, per_lane);
    if (const MapLoop loop = loops().map(instruction.opcode, operand_dtype)) {
      return emit_map(instruction.opcode, loop, args, instruction.dtype, per_lane);
    }
    const McDType wide = compute_dtype(operand_dtype);
    const MapLoop loop = loops().map(instruction.opcode, wide);
    if (loop == nullptr)
      fail(MC_UNSUPPORTED, "the CPU lacks opcode ", instruction.opcode, " for dtype ", wide);
    for (int32_t& arg : args) arg = arg < 0 ? arg : converted(arg, wide, per_lane);
    const bool compares = instruction.opcode >= MC_EQUAL && instruction.opcode <= MC_GREATER_EQUAL;
    return converted(emit_map(instruction.opcode, loop, args, compares ? MC_BOOL : wide, per_lane),
                     instruction.dtype, per_lane);
  }

  // The value of instruction i, as lanes or as a tile.
  int32_t value(int32_t i, bool per_lane) {
    const McInstruction& instruction = code_[i];
    int32_t& known = per_lane ? facts_[i].lanes : facts_[i].tile;
    if (known >= 0) return known;
    if (instruction.opcode == MC_CONSTANT)
      return known = emit(program_.setup, Step::fill(instruction.bits, instruction.dtype, per_lane),
                          instruction.dtype);
    if (!per_lane && facts_[i].per_lane) return known = expand(value(i, true));
    if (instruction.opcode == MC_LOAD)
      return known = load(instruction.args[0], instruction.dtype, per_lane);
    if (reduces(i)) return known = converted(facts_[i].accumulator, instruction.dtype, true);
    return known = compute(instruction, per_lane);
  }

  void accumulate(int32_t i) {
    const McOpcode opcode = code_[i].opcode;
    const McDType computed = compute_dtype(code_[i].dtype);
    const McDType dtype = accumulator_dtype(opcode, computed);
    const int32_t tile = converted(value(code_[i].args[0], false), computed, false);
    const int32_t total =
        emit(phase().reset, Step::fill(neutral_element(opcode, dtype), dtype, true), dtype);
    phase().per_tile.push_back(
        {.kind = Kind::kReduce,
         .result = total,
         .args = {tile, -1, -1},
         .opcode = opcode,
         .bits = neutral_element(opcode, computed),
         .reduce = loops().reduce(opcode, computed, nest_.kind == LoopNest::Kind::kReduceRows)});
    phase().accumulators.push_back(
        {total, mc_item_size(dtype), loops().map(fold_of(opcode), dtype)});
    facts_[i].accumulator = total;
  }

  // Stores come last, because an output may share its memory with an input.
  void store(const Node& node) {
    Steps tile_stores;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const auto operand = static_cast<int32_t>(node.inputs.size() + i);
      const bool per_lane = nest_.accesses[operand].per_lane;
      Step step = transfer(Kind::kStore, operand, node.outputs[i].dtype, per_lane);
      step.args[0] = value(node.region.value().results[i], per_lane);
      (per_lane ? program_.lane_stores : tile_stores).push_back(step);
    }
    // A borrowed tile must be copied out before another store can overwrite it.
    for (Step& step : tile_stores) {
      if (tile_stores.size() > 1 && is_borrowed(step.args[0]))
        step.args[0] = own_copy(step.args[0]);
    }
    phase().per_tile.insert(phase().per_tile.end(), tile_stores.begin(), tile_stores.end());
  }

  bool is_borrowed(int32_t value) const {
    return std::ranges::any_of(program_.phases, [value](const Phase& phase) {
      return std::ranges::any_of(phase.per_tile, [value](const Step& step) {
        return step.kind == Kind::kBorrow && step.result == value;
      });
    });
  }

  int32_t own_copy(int32_t value) {
    const McDType dtype = values_[value].dtype;
    return emit_map(MC_CAST, loops().cast(dtype, dtype), {value, -1, -1}, dtype, false);
  }

  // Once no input remains to be read, a result can go straight into its output.
  void write_directly() {
    Steps& steps = program_.phases.back().per_tile;
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      const auto store = std::ranges::find_if(steps, [&](const Step& other) {
        return other.kind == Kind::kStore && other.args[0] == step->result &&
               nest_.accesses[other.operand].packed;
      });
      if (step->kind == Kind::kMap && store != steps.end()) step->destination = store->operand;
      const auto borrowed = [this](int32_t arg) { return arg >= 0 && is_borrowed(arg); };
      if (step->kind == Kind::kLoad || step->kind == Kind::kBorrow || step->kind == Kind::kNative ||
          std::ranges::any_of(step->args, borrowed))
        break;
    }
    std::erase_if(steps, [&, all = steps](const Step& store) {
      return store.kind == Kind::kStore &&
             std::ranges::count(all, store.operand, &Step::destination) > 0;
    });
  }

  int32_t add_register(const TileValue& value) {
    const int64_t count =
        value.per_lane ? nest_.lanes(nest_.tile_rows, nest_.tile_columns) : nest_.tile_capacity();
    program_.register_offsets.push_back(program_.register_bytes);
    // The odd line keeps registers from all starting in the same cache set.
    program_.register_bytes += aligned(count * mc_item_size(value.dtype)) + MC_ALIGNMENT;
    return static_cast<int32_t>(program_.register_offsets.size() - 1);
  }

  // Tiles that are done with share registers, so that the working set stays in the cache.
  void assign_registers() {
    std::vector<Step*> order;
    for (Steps* steps : program_.in_order()) {
      for (Step& step : *steps) order.push_back(&step);
    }
    std::vector<const Step*> last_use(values_.size());
    for (Step* step : order) {
      for (const int32_t* value : step->reads()) last_use[*value] = step;
    }
    std::vector<int32_t> registers(values_.size(), -1);
    std::array<std::vector<int32_t>, 9> idle;  // by item size, because a loop may work in place
    const auto idle_for = [&](int32_t value) -> auto& {
      return idle.at(mc_item_size(values_[value].dtype));
    };
    for (Step* step : order) {
      for (int32_t* value : step->reads()) {
        if (last_use[*value] == step && !values_[*value].pinned) {
          idle_for(*value).push_back(registers[*value]);
          last_use[*value] = nullptr;
        }
        *value = registers[*value];
      }
      for (int32_t* value : step->writes()) {
        int32_t& reg = registers[*value];
        if (auto& pool = idle_for(*value); reg < 0 && !values_[*value].pinned && !pool.empty()) {
          reg = pool.back();
          pool.pop_back();
        }
        if (reg < 0) reg = add_register(values_[*value]);
        *value = reg;
      }
    }
    for (Phase& phase : program_.phases) {
      for (Accumulator& accumulator : phase.accumulators)
        accumulator.reg = registers[accumulator.reg];
    }
  }

  const std::vector<McInstruction>& code_;
  const LoopNest& nest_;
  TileProgram& program_;
  std::vector<Facts> facts_;  // for each instruction
  std::vector<TileValue> values_;
  size_t phase_ = 0;
};

}  // namespace

Step Step::fill(uint64_t bits, McDType dtype, bool per_lane) {
  return {.kind = Kind::kFill,
          .per_lane = per_lane,
          .bits = bits,
          .move = loops().pack(mc_item_size(dtype))};
}

std::vector<int32_t*> Step::reads() {
  std::vector<int32_t*> values;
  for (int32_t& arg : args) {
    if (arg >= 0) values.push_back(&arg);
  }
  for (Stream& stream : streams) {
    if (stream.value >= 0 && !stream.written) values.push_back(&stream.value);
  }
  return values;
}

std::vector<int32_t*> Step::writes() {
  std::vector<int32_t*> values;
  if (result >= 0) values.push_back(&result);
  for (Stream& stream : streams) {
    if (stream.value >= 0 && stream.written) values.push_back(&stream.value);
  }
  return values;
}

McOpcode fold_of(McOpcode reduction) {
  constexpr std::array kFolds = {MC_ADD, MC_MUL, MC_MAXIMUM, MC_MINIMUM};
  return kFolds.at(reduction - MC_REDUCE_SUM);
}

std::vector<Steps*> TileProgram::in_order() {
  std::vector<Steps*> lists = {&setup};
  for (Phase& phase : phases)
    lists.insert(lists.end(), {&phase.per_group, &phase.reset, &phase.per_tile});
  lists.push_back(&lane_stores);
  return lists;
}

TileProgram::TileProgram(const Node& node, const LoopNest& nest) { Builder(node, nest, *this); }

}  // namespace mindcore::cpu
