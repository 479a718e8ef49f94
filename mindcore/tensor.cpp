#include "mindcore/tensor.h"

#include <atomic>
#include <ostream>

namespace mindcore {
namespace {

std::atomic<uint64_t> next_id = 1;

}  // namespace

std::ostream& operator<<(std::ostream& out, const TensorType& type) {
  return out << type.dtype << type.shape;
}

Tensor::State::State(const Device* device, const TensorType& type, std::shared_ptr<Storage> storage,
                     const Placement& placement)
    : id(next_id.fetch_add(1, std::memory_order_relaxed)),
      device(device),
      type(type),
      storage(std::move(storage)),
      placement(placement) {}

Tensor::Tensor(const Device& device, const TensorType& type, std::shared_ptr<Storage> storage,
               const Placement& placement)
    : state_(std::make_shared<State>(&device, type, std::move(storage), placement)) {}

Tensor::Tensor(const Scalar& scalar)
    : state_(std::make_shared<State>(nullptr, TensorType{default_dtype(scalar), {}}, nullptr,
                                     Placement{})) {
  state_->scalar = scalar;
}

Tensor Tensor::allocate(const Device& device, const TensorType& type) {
  auto storage = std::make_shared<Storage>(device, type.bytes());
  return {device, type, std::move(storage), {dense_strides(type.shape)}};
}

Tensor Tensor::from_host(const Device& device, const TensorType& type, const void* dense_data) {
  Tensor tensor = allocate(device, type);
  if (const int64_t bytes = type.bytes(); bytes > 0) {
    device.check(device.api().copy_from_host(device.index(), device.stream(), tensor.data(),
                                             dense_data, bytes));
  }
  return tensor;
}

Tensor Tensor::placeholder(const Device& device, const TensorType& type) {
  return {device, type, nullptr, {}};
}

Tensor Tensor::stack() const {
  Tensor stack;
  stack.state_ = state_->stack;
  return stack;
}

bool Tensor::may_be_overwritten(int64_t holders) const {
  return is_concrete() && state_.use_count() == 1 && storage().use_count() == holders &&
         !storage()->is_borrowed() && is_dense();
}

void Tensor::copy_to_host(void* destination) const {
  if (const int64_t bytes = type().bytes(); bytes > 0) {
    device().check(device().api().copy_to_host(device().index(), device().stream(), destination,
                                               data(), bytes));
  }
}

}  // namespace mindcore
