// A row is done in blocks of kRowLanes elements, then in vectors of 8, then in one masked vector.
// Only the blocks use AVX-512, so the rest is the same for both, and reaches just 16 registers.
#include "device/cpu/native/x86_emitter.h"

#include <xbyak/xbyak.h>

#include <algorithm>
#include <climits>
#include <memory>
#include <set>

#include "device/cpu/loops.h"

namespace mindcore::cpu {
namespace {

using enum VectorOp;
using Xbyak::Operand;
using Xbyak::Reg64;
using Xbyak::Xmm;
using Xbyak::Ymm;

constexpr int kValueRegisters = 13;
constexpr int kUpperRegisters = 16;  // AVX-512's, from number 16 on
constexpr int kMostCopies = 4;
constexpr int kSlotBytes = 64;
constexpr int kLanesPerLine = 16;  // of the cache
constexpr uint8_t kOrdered = 7;    // a predicate: neither side is NaN

// Where a value lives: in a register, or else on the stack.
struct Place {
  int reg = -1;
  int offset = 0;

  bool in_memory() const { return reg < 0; }
  bool operator==(const Place&) const = default;
};
// These hold nothing from one instruction to the next.
constexpr Place kFirstScratch{15};
constexpr Place kSecondScratch{14};
constexpr Place kSharedScratch{13};

bool is_invariant(const VectorInstruction& instruction) {
  return instruction.op == kConstant || instruction.op == kBroadcast;
}

bool varies(const VectorInstruction& instruction) {
  return !is_invariant(instruction) && instruction.op != kStore && instruction.op != kPrefetch &&
         instruction.op != kFoldRow;
}

// Gives each value its places. Several vectors go through the body in step, each with a copy of
// the values, because the chains of an exp are longer than the processor looks ahead.
struct Allocation {
  Allocation(const VectorLoop& loop, int lanes)
      : places(loop.size()), free_upper_registers(lanes > kTailLanes ? kUpperRegisters : 0) {
    const auto count = [&](VectorOp op) {
      return static_cast<int>(std::ranges::count(loop, op, &VectorInstruction::op));
    };
    // Only a polynomial's chain is long enough to pay for values that live on the stack.
    const int needed = std::ranges::max(share_slots(loop, INT_MAX)) + 1;
    if (count(kMultiplyAdd) == 0 && needed + count(kFoldRow) > values_that_fit()) copies = 2;

    const std::vector<int> slots = share_slots(loop, values_that_fit());
    std::vector<std::vector<Place>> of_slot(std::ranges::max(slots) + 1);
    for (std::vector<Place>& slot : of_slot) slot = take(copies);
    for (size_t i = 0; i < loop.size(); ++i) {
      if (slots[i] >= 0) places[i] = of_slot[slots[i]];
      if (loop[i].op == kFoldRow) places[i] = take(kRowLanes / lanes);
    }
    for (size_t i = 0; i < loop.size(); ++i) {
      if (is_invariant(loop[i])) places[i].assign(copies, take(1)[0]);
      if (varies(loop[i]) && slots[i] < 0) places[i] = take(copies);
    }
  }

  // Gives each value that varies a number below `limit`, which no other live value has. Where they
  // run out, the value that lives longest gets none: -1.
  static std::vector<int> share_slots(const VectorLoop& loop, int limit) {
    std::vector<size_t> last_use(loop.size());
    for (size_t i = 0; i < loop.size(); ++i) {
      for (const int32_t arg : loop[i].args) {
        if (arg >= 0) last_use[arg] = i;
      }
    }
    std::vector<int> slots(loop.size(), -1);
    std::vector<size_t> holders;  // for each slot
    for (size_t i = 0; i < loop.size(); ++i) {
      if (!varies(loop[i])) continue;
      const auto end_of = [&](size_t value) { return last_use[value]; };
      // An argument that ends here is best, as a multiply-add overwrites one.
      auto taken = std::ranges::find(holders, i, end_of);
      if (taken == holders.end())
        taken = std::ranges::find_if(holders, [&](size_t value) { return end_of(value) < i; });
      if (taken == holders.end() && std::ssize(holders) < limit)
        taken = holders.insert(holders.end(), i);
      if (taken == holders.end()) {
        taken = std::ranges::max_element(holders, {}, end_of);
        if (end_of(*taken) <= end_of(i)) continue;
        slots[*taken] = -1;
      }
      *taken = i;
      slots[i] = static_cast<int>(taken - holders.begin());
    }
    return slots;
  }

  Place take_memory() { return {.offset = (frame_bytes += kSlotBytes) - kSlotBytes}; }

  int values_that_fit() const {
    return std::min(kValueRegisters, (kValueRegisters + free_upper_registers) / copies);
  }

  // The end of a row uses the first place, which so cannot be an upper register.
  std::vector<Place> take(int count) {
    std::vector<Place> taken;
    while (std::ssize(taken) < count) {
      if (!taken.empty() && free_upper_registers > 0) {
        taken.push_back({kUpperRegisters + --free_upper_registers});
      } else {
        taken.push_back(registers < kValueRegisters ? Place{registers++} : take_memory());
      }
    }
    return taken;
  }

  std::vector<std::vector<Place>> places;  // for each copy; a fold's are its partial results
  int copies = kMostCopies;
  int free_upper_registers;
  int registers = 0;
  int frame_bytes = 0;
};

class Emitter : public Xbyak::CodeGenerator {
 public:
  Emitter(const VectorLoop& loop, int lanes, uint8_t* buffer, size_t capacity)
      : CodeGenerator(capacity, buffer),
        loop_(loop),
        lanes_(lanes),
        allocation_(loop, lanes),
        tail_mask_(allocation_.take_memory()) {
    const Place caller_stack = allocation_.take_memory();
    for (const Reg64& reg : pointer_registers_) push(reg);
    mov(rax, rsp);
    sub(rsp, allocation_.frame_bytes);
    and_(rsp, -kSlotBytes);
    mov(ptr[rsp + caller_stack.offset], rax);
    prepare();
    Xbyak::Label next_row;
    L(next_row);
    emit_row();
    dec(rows_);
    jnz(next_row, T_NEAR);
    mov(rsp, ptr[rsp + caller_stack.offset]);
    std::for_each(pointer_registers_.rbegin(), pointer_registers_.rend(),
                  [this](const Reg64& reg) { pop(reg); });
    vzeroupper();
    ret();
  }

 private:
  // A place as an operand that may be a register or memory.
  struct Source {
    Xmm reg;
    Xbyak::Address address;
    bool in_memory;
    // NOLINTNEXTLINE(*-explicit-*)
    operator const Operand&() const {
      return in_memory ? static_cast<const Operand&>(address) : reg;
    }
  };

  bool is_wide() const { return lanes_ > kTailLanes; }
  Xmm vector(Place place) const {
    return {is_wide() ? Operand::ZMM : Operand::YMM, std::max(place.reg, 0)};
  }
  Source source(Place place) const {
    return {vector(place), ptr[rsp + place.offset], place.in_memory()};
  }

  // `from` and `to` are not both in memory.
  void move(Place to, Place from) {
    if (to == from) return;
    if (to.in_memory()) return vmovaps(ptr[rsp + to.offset], vector(from));
    vmovaps(vector(to), source(from));
  }

  Place in_register(Place place, Place scratch) {
    if (!place.in_memory()) return place;
    move(scratch, place);
    return scratch;
  }

  static Place register_for(Place result) { return result.in_memory() ? kFirstScratch : result; }

  Xbyak::Address cursor(int32_t stream, size_t member = offsetof(StreamCursor, row)) const {
    return ptr[cursors_ + stream * sizeof(StreamCursor) + member];
  }

  // The first streams have registers. The others go through rax.
  Reg64 row_of(int32_t stream) {
    const auto found = std::ranges::find(held_streams_, stream);
    if (found != held_streams_.end()) return pointer_registers_.at(found - held_streams_.begin());
    mov(rax, cursor(stream));
    return rax;
  }

  void broadcast_eax(Place to) {
    vmovd(Xmm(kFirstScratch.reg), eax);
    vpbroadcastd(vector(register_for(to)), Xmm(kFirstScratch.reg));
    move(to, register_for(to));
  }

  void prepare() {
    for (size_t i = 0; i < loop_.size(); ++i) {
      const VectorInstruction& instruction = loop_[i];
      if (instruction.op == kConstant) {
        mov(eax, instruction.immediate);
        broadcast_eax(allocation_.places[i][0]);
      }
      if (instruction.stream < 0 || !streams_.insert(instruction.stream).second) continue;
      if ((instruction.op == kLoad || instruction.op == kStore) &&
          held_streams_.size() < pointer_registers_.size()) {
        mov(pointer_registers_.at(held_streams_.size()), cursor(instruction.stream));
        held_streams_.push_back(instruction.stream);
      }
    }
    // The tail's lanes are those whose position is below columns % 8.
    mov(eax, columns_.cvt32());
    and_(eax, kTailLanes - 1);
    broadcast_eax(kFirstScratch);
    const Ymm mask(kSecondScratch.reg);
    mov(rax, 0x0706050403020100);
    vmovq(Xmm(mask.getIdx()), rax);
    vpmovzxbd(mask, Xmm(mask.getIdx()));
    vpcmpgtd(mask, Ymm(kFirstScratch.reg), mask);
    move(tail_mask_, kSecondScratch);
  }

  void emit_row() {
    const int block_lanes = lanes_;
    start_row();
    xor_(column_, column_);
    if (allocation_.copies * lanes_ > kRowLanes) emit_loop(allocation_.copies * lanes_);
    emit_loop(kRowLanes);
    for_each_fold([this](VectorOp op, const std::vector<Place>& partials, int32_t) {
      for (size_t half = partials.size() / 2; half >= 1; half /= 2) {
        for (size_t i = 0; i < half; ++i)
          compute({op}, partials[i], {partials[i], partials[i + half]});
      }
      if (!is_wide()) return;
      const Xmm whole = vector(in_register(partials[0], kFirstScratch));
      vshuff32x4(Xbyak::Zmm(kSharedScratch.reg), Xbyak::Zmm(whole.getIdx()), whole, 0x4E);
      compute({op}, partials[0], {partials[0], kSharedScratch});
    });
    lanes_ = kTailLanes;
    emit_loop(kTailLanes);
    Xbyak::Label done;
    cmp(column_, columns_);
    je(done, T_NEAR);
    emit_body(0, 1, true);
    L(done);
    finish_row();
    lanes_ = block_lanes;
  }

  template <typename Visit>
  void for_each_fold(const Visit& visit) {
    for (size_t i = 0; i < loop_.size(); ++i) {
      if (loop_[i].op == kFoldRow)
        visit(static_cast<VectorOp>(loop_[i].immediate), allocation_.places[i], loop_[i].stream);
    }
  }

  void start_row() {
    for (size_t i = 0; i < loop_.size(); ++i) {
      const VectorInstruction& instruction = loop_[i];
      const std::vector<Place>& places = allocation_.places[i];
      if (instruction.op == kFoldRow) {
        const Place neutral = allocation_.places[instruction.args[1]][0];
        const Place loaded = in_register(neutral, kFirstScratch);
        for (const Place partial : places) move(partial, loaded);
      } else if (instruction.op == kBroadcast && instruction.bytes) {
        movzx(eax, byte[row_of(instruction.stream)]);
        broadcast_eax(places[0]);
      } else if (instruction.op == kBroadcast) {
        vbroadcastss(vector(register_for(places[0])), ptr[row_of(instruction.stream)]);
        move(places[0], register_for(places[0]));
      }
    }
  }

  void finish_row() {
    for_each_fold([this](VectorOp op, const std::vector<Place>& partials, int32_t stream) {
      const Ymm upper(kSharedScratch.reg);
      const Ymm total(in_register(partials[0], kFirstScratch).reg);
      const Place place{total.getIdx()};
      vperm2f128(upper, total, total, 1);
      compute({op}, place, {place, kSharedScratch});
      for (const uint8_t order : {0x4E, 0xB1}) {  // swaps pairs, then neighbours
        vpermilps(upper, total, order);
        compute({op}, place, {place, kSharedScratch});
      }
      vmovss(ptr[row_of(stream)], Xmm(place.reg));
    });
    for (const int32_t stream : streams_) {
      const Reg64 row = row_of(stream);
      add(row, cursor(stream, offsetof(StreamCursor, row_bytes)));
      if (row == rax) mov(cursor(stream), rax);
    }
  }

  // Takes `step` columns at a time, while the row has that many left.
  void emit_loop(int step) {
    Xbyak::Label body;
    Xbyak::Label condition;
    jmp(condition, T_NEAR);
    L(body);
    const int vectors = step / lanes_;
    const int copies = std::min(vectors, allocation_.copies);
    for (int first = 0; first < vectors; first += copies) emit_body(first, copies, false);
    add(column_, step);
    L(condition);
    lea(rax, ptr[column_ + step]);
    cmp(rax, columns_);
    jbe(body, T_NEAR);
  }

  void emit_body(int first_vector, int copies, bool is_tail) {
    for (size_t i = 0; i < loop_.size(); ++i) {
      const VectorInstruction& instruction = loop_[i];
      if (is_invariant(instruction)) continue;
      // Copies share one load of a constant.
      const auto* const shared = std::ranges::find_if(instruction.args, [&](int32_t arg) {
        return copies > 1 && instruction.stream < 0 && arg >= 0 && is_invariant(loop_[arg]) &&
               allocation_.places[arg][0].in_memory();
      });
      if (shared != instruction.args.end()) move(kSharedScratch, allocation_.places[*shared][0]);
      for (int copy = 0; copy < copies; ++copy) {
        std::array<Place, 3> args;
        std::ranges::transform(instruction.args, args.begin(), [&](const int32_t& arg) {
          if (arg < 0) return Place{};
          return &arg == shared ? kSharedScratch : allocation_.places[arg][copy];
        });
        const int position = first_vector + copy;
        if (instruction.op == kStore) {
          store(instruction, args[0], position, is_tail);
        } else if (instruction.op == kPrefetch) {
          if (copies > 1 && position * lanes_ % kLanesPerLine == 0)
            prefetcht0(element(instruction, position));
        } else if (instruction.op == kLoad) {
          load(instruction, allocation_.places[i][copy], position, is_tail);
        } else if (instruction.op == kFoldRow) {
          if (is_tail) compute({kSelect}, kSharedScratch, {tail_mask_, args[0], args[1]});
          const Place partial = allocation_.places[i][position % allocation_.places[i].size()];
          compute({static_cast<VectorOp>(instruction.immediate)}, partial,
                  {partial, is_tail ? kSharedScratch : args[0]});
        } else {
          compute(instruction, allocation_.places[i][copy], args);
        }
      }
    }
  }

  Xbyak::Address element(const VectorInstruction& instruction, int position) {
    const int size = instruction.bytes ? 1 : 4;
    return ptr[row_of(instruction.stream) + column_ * size + position * lanes_ * size];
  }

  // AVX2 has no masks for bytes, so a tail of them goes through r9, one by one.
  void load(const VectorInstruction& instruction, Place to, int position, bool is_tail) {
    const Xmm result = vector(register_for(to));
    if (is_tail && instruction.bytes) {
      const Reg64 row = row_of(instruction.stream);
      Xbyak::Label previous;
      xor_(r9, r9);
      mov(r8, columns_);
      L(previous);
      dec(r8);
      shl(r9, 8);
      mov(r9b, ptr[row + r8]);
      cmp(r8, column_);
      jne(previous);
      vmovq(Xmm(result.getIdx()), r9);
      vpmovzxbd(result, Xmm(result.getIdx()));
    } else if (is_tail) {
      move(kSecondScratch, tail_mask_);
      vmaskmovps(result, vector(kSecondScratch), element(instruction, position));
    } else if (instruction.bytes) {
      vpmovzxbd(result, element(instruction, position));
    } else {
      vmovups(result, element(instruction, position));
    }
    move(to, register_for(to));
  }

  void store(const VectorInstruction& instruction, Place from, int position, bool is_tail) {
    const Xmm value = vector(in_register(from, kFirstScratch));
    if (!instruction.bytes) {
      if (!is_tail) return vmovups(element(instruction, position), value);
      move(kSecondScratch, tail_mask_);
      return vmaskmovps(element(instruction, position), vector(kSecondScratch), value);
    }
    if (is_wide()) return vpmovdb(element(instruction, position), value);
    const Xmm packed(kSecondScratch.reg);
    vextracti128(packed, Ymm(value.getIdx()), 1);
    vpackssdw(packed, Xmm(value.getIdx()), packed);
    vpacksswb(packed, packed, packed);
    if (!is_tail) return vmovq(element(instruction, position), packed);
    const Reg64 row = row_of(instruction.stream);
    Xbyak::Label next;
    vmovq(r9, packed);
    mov(r8, column_);
    L(next);
    mov(ptr[row + r8], r9b);
    shr(r9, 8);
    inc(r8);
    cmp(r8, columns_);
    jne(next);
  }

  // The result may have the place of any argument.
  void compute(const VectorInstruction& instruction, Place to, const std::array<Place, 3>& args) {
    const Place result = register_for(to);
    if (instruction.op == kMultiplyAdd) {
      multiply_add(result, args[0], args[1], args[2]);
    } else if (instruction.op == kSelect) {
      const Xmm mask = vector(in_register(args[0], kSecondScratch));
      select(vector(result), mask, source(args[1]), vector(in_register(args[2], kFirstScratch)));
    } else {
      operate(instruction, vector(result), vector(in_register(args[0], kFirstScratch)),
              source(args[1]));
    }
    move(to, result);
  }

  void multiply_add(Place result, Place a, Place b, Place c) {
    if (result == b || (result != a && b.in_memory())) std::swap(a, b);
    if (result != a && result == c)
      return vfmadd231ps(vector(result), vector(in_register(b, kSecondScratch)), source(a));
    move(result, a);
    vfmadd213ps(vector(result), vector(in_register(b, kSecondScratch)), source(c));
  }

  void select(const Xmm& result, const Xmm& mask, const Operand& chosen, const Xmm& otherwise) {
    if (!is_wide()) return vblendvps(result, otherwise, chosen, mask);
    vpmovd2m(k1, mask);
    vblendmps(result | k1, otherwise, chosen);
  }

  void compare(const Xmm& result, const Xmm& a, const Operand& b, uint8_t predicate) {
    if (!is_wide()) return vcmpps(result, a, b, predicate);
    vcmpps(k1, a, b, predicate);
    vpmovm2d(result, k1);
  }

  // b, or a where that is NaN. x86's maximum and minimum give their second operand for any NaN.
  Xmm keeping_nan(const Xmm& a, const Operand& b) {
    const Xmm kept = vector(kSecondScratch);
    if (is_wide()) {
      vcmpps(k1, a, a, kOrdered);
      vblendmps(kept | k1, a, b);
    } else {
      vcmpps(kept, a, a, kOrdered);
      vblendvps(kept, a, b, kept);
    }
    return kept;
  }

  void operate(const VectorInstruction& instruction, const Xmm& result, const Xmm& a,
               const Operand& b) {
    const auto immediate = static_cast<uint8_t>(instruction.immediate);
    // clang-format off
    switch (instruction.op) {
      case kAdd:          return vaddps(result, a, b);
      case kSubtract:     return vsubps(result, a, b);
      case kMultiply:     return vmulps(result, a, b);
      case kDivide:       return vdivps(result, a, b);
      case kSqrt:         return vsqrtps(result, a);
      case kLarger:       return vmaxps(result, a, b);
      case kSmaller:      return vminps(result, a, b);
      case kMaximum:      return vmaxps(result, a, keeping_nan(a, b));
      case kMinimum:      return vminps(result, a, keeping_nan(a, b));
      case kCompare:      return compare(result, a, b, immediate);
      case kAnd:          return vandps(result, a, b);
      case kAndNot:       return vandnps(result, a, b);
      case kOr:           return vorps(result, a, b);
      case kXor:          return vxorps(result, a, b);
      case kSubtractBits: return vpsubd(result, a, b);
      case kShiftLeft:    return vpslld(result, a, immediate);
      case kShiftRight:   return vpsrld(result, a, immediate);
      default:  // kRound
        return is_wide() ? vrndscaleps(result, a, immediate) : vroundps(result, a, immediate);
    }
    // clang-format on
  }

  const VectorLoop& loop_;
  int lanes_;  // of the code that is being emitted
  Allocation allocation_;
  Place tail_mask_;
  std::set<int32_t> streams_;
  std::vector<int32_t> held_streams_;

  const Reg64 cursors_ = rdi;  // the arguments, by the System V convention
  const Reg64 rows_ = rsi;
  const Reg64 columns_ = rdx;
  const Reg64 column_ = rcx;
  const std::array<Reg64, 8> pointer_registers_ = {r10, r11, rbx, rbp, r12, r13, r14, r15};
};

}  // namespace

std::vector<uint8_t> emit_x86(const VectorLoop& loop, int lanes) {
  constexpr size_t kMostBytesPerInstruction = 1024;
  const size_t capacity = (loop.size() + 1) * kMostBytesPerInstruction;
  // NOLINTNEXTLINE(*-c-arrays): most of it is never touched
  const auto buffer = std::make_unique_for_overwrite<uint8_t[]>(capacity);
  const Emitter emitter(loop, lanes, buffer.get(), capacity);
  return {buffer.get(), buffer.get() + emitter.getSize()};
}

}  // namespace mindcore::cpu
