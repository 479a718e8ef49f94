// A Tensor is a cheap reference to an immutable value. Python's mutable handles are built on it.
#pragma once

#include <concepts>
#include <iosfwd>
#include <memory>
#include <optional>
#include <vector>

#include "mindcore/device.h"
#include "mindcore/dims.h"
#include "mindcore/dtype.h"

namespace mindcore {

class Batch;
class Trace;

// The number of a value in a graph.
using ValueId = int32_t;

struct TensorType {
  DType dtype = DType::kFloat32;
  Dims shape;

  int64_t bytes() const { return element_count(shape) * item_size(dtype); }
  bool operator==(const TensorType&) const = default;
};
using TensorTypes = std::vector<TensorType>;
std::ostream& operator<<(std::ostream& out, const TensorType& type);

// Where a tensor's elements lie in its storage, in elements.
struct Placement {
  Dims strides;
  int64_t offset = 0;
};

// A tensor is concrete (it has storage), symbolic (it names a value of a running trace), batched
// (it stands for each example under vmap), or a scalar that has yet to meet an op and take its
// dtype. A default-constructed one is absent.
class Tensor {
 public:
  Tensor() = default;
  Tensor(const Device& device, const TensorType& type, std::shared_ptr<Storage> storage,
         const Placement& placement);
  explicit Tensor(const Scalar& scalar);
  // Implicit, so that rules can be written as `x * 0.5 + 1`.
  Tensor(double value) : Tensor(Scalar(value)) {}  // NOLINT(*-explicit-*)
  Tensor(std::signed_integral auto value)
      : Tensor(Scalar(int64_t{value})) {}  // NOLINT(*-explicit-*)

  // Dense and uninitialised.
  static Tensor allocate(const Device& device, const TensorType& type);
  static Tensor from_host(const Device& device, const TensorType& type, const void* dense_data);
  // A type without a value, for code that asks only for shapes.
  static Tensor placeholder(const Device& device, const TensorType& type);

  explicit operator bool() const { return state_ != nullptr; }

  // Tapes know a value by this number, which is never reused.
  uint64_t id() const { return state_->id; }
  const TensorType& type() const { return state_->type; }
  DType dtype() const { return state_->type.dtype; }
  const Dims& shape() const { return state_->type.shape; }
  int64_t rank() const { return shape().size(); }
  int64_t size() const { return element_count(shape()); }
  const Device& device() const { return *state_->device; }

  const std::optional<Scalar>& scalar() const { return state_->scalar; }
  bool is_symbolic() const {
    return state_->stack ? stack().is_symbolic() : state_->trace != nullptr;
  }
  bool is_concrete() const { return state_->storage != nullptr; }

  // Null unless it is batched. Its stack may in turn be batched, by an enclosing vmap.
  Batch* batch() const { return state_->batch.get(); }
  Tensor stack() const;

  // The rest is for concrete tensors.
  const std::shared_ptr<Storage>& storage() const { return state_->storage; }
  const Placement& placement() const { return state_->placement; }
  bool is_dense() const { return mindcore::is_dense(shape(), placement().strides); }
  std::byte* data() const { return storage()->data() + placement().offset * item_size(dtype()); }
  // The same elements as a new value, which no tape knows.
  Tensor alias() const { return {device(), type(), storage(), placement()}; }
  // True if this is the only reference to a dense value, and only `holders` values have its
  // storage.
  bool may_be_overwritten(int64_t holders = 1) const;
  // The tensor must be dense.
  void copy_to_host(void* destination) const;

 private:
  friend class Batch;
  friend class Trace;

  struct State {
    State(const Device* device, const TensorType& type, std::shared_ptr<Storage> storage,
          const Placement& placement);

    uint64_t id;
    const Device* device;
    TensorType type;
    std::shared_ptr<Storage> storage;
    Placement placement;
    std::optional<Scalar> scalar;
    const Trace* trace = nullptr;
    ValueId value = -1;
    std::shared_ptr<Batch> batch;
    std::shared_ptr<State> stack;
  };

  std::shared_ptr<State> state_;
};
using Tensors = std::vector<Tensor>;

}  // namespace mindcore
