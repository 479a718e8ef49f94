// Tensors in an NPU's memory, and the two-phase call of an aclnn operator on them.
#pragma once

#include <memory>
#include <tuple>

#include "device/ascend/npu.h"

namespace mindcore::ascend {

// While it lives, this thread's operators are queued on its stream. Without a stream it is a
// rehearsal: they only check that CANN has them for their operands, and throw MC_UNSUPPORTED if
// not. So the code that runs an op also answers whether it is supported.
class Queue {
 public:
  Queue(Npu& npu, Stream* stream);
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  ~Queue();

  static const Queue& current();

  Npu& npu;
  Stream* const stream;
};

inline Generation generation() { return Queue::current().npu.generation(); }

// A view. Operators do not take negative strides.
struct Array : Operand {
  // Dense and not initialised. Its memory is given back with its last view.
  static Array temporary(McDType dtype, const Sizes& shape);

  Array slice(int64_t axis, int64_t start, int64_t count, int64_t step = 1) const;
  Array broadcast_to(const Sizes& wanted) const;
  // The same bits as another dtype of the same size.
  Array viewed_as(McDType other) const;

  Address address = 0;  // of the first element
  std::shared_ptr<void> owner = {};
};

// A number for an operand of that dtype. A long double holds every int64 and every double.
struct Scalar {
  McDType dtype;
  long double value;
};
struct NoTensor {};
using OutputMask = std::array<bool, 3>;

using DTypes = uint32_t;  // bit i is dtype i
template <McDType... dtypes>
constexpr DTypes kSetOf = ((1U << dtypes) | ...);
inline bool contains(DTypes set, McDType dtype) { return (set >> dtype & 1U) != 0; }

struct OperatorInfo {
  const char* name;           // after "aclnn"
  DTypes dtypes;              // that its first tensor may have
  bool takes_images = false;  // Its tensors' format is NCL, NCHW or NCDHW in place of ND.
};

// Owns the arguments of one call.
class Call {
 public:
  explicit Call(const OperatorInfo& info);
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;
  ~Call();

  Handle pass(const Array& array);
  Handle pass(const Scalar& scalar);
  Handle pass(const Sizes& integers);
  Handle pass(const OutputMask& flags);
  static Handle pass(NoTensor /*none*/) { return nullptr; }
  static int pass(McDType dtype);
  static const char* pass(const char* word) { return word; }
  template <typename Number>
  static std::enable_if_t<std::is_arithmetic_v<Number>, Number> pass(Number number) {
    return number;
  }

  template <typename... Passed>
  void run(Passed... arguments) {
    if (queue_.stream == nullptr) return;
    uint64_t workspace_bytes = 0;
    Handle executor = nullptr;
    const auto plan = reinterpret_cast<int (*)(Passed..., uint64_t*, Handle*)>(phases_.plan);
    check_phase(plan(arguments..., &workspace_bytes, &executor), "GetWorkspaceSize");
    execute(workspace_bytes, executor);
  }

 private:
  struct Phases {
    void* plan;
    void* execute;
  };
  static Phases phases_of(const char* name);
  Handle own(Handle argument, int (*destroy)(Handle));
  void check_phase(int result, const char* suffix) const;
  void execute(uint64_t workspace_bytes, Handle executor);

  const OperatorInfo& info_;
  const Queue& queue_ = Queue::current();
  Phases phases_;
  bool has_tensor_ = false;
  std::vector<std::pair<Handle, int (*)(Handle)>> owned_;
};

// The parameters are those of the first phase, less the last two.
template <typename... Parameters>
struct Operator : OperatorInfo {
  void operator()(const Parameters&... arguments) const {
    Call call(*this);
    // Braces evaluate from the left, so the first tensor is passed first.
    std::apply([&](auto... passed) { call.run(passed...); }, std::tuple{call.pass(arguments)...});
  }
};

}  // namespace mindcore::ascend
