// A Python Tensor is a mutable handle to an immutable value. All mutation ends here: a write
// rebinds a handle, so a value that a tape or a graph has saved never changes.
#pragma once

#include <memory>
#include <optional>
#include <span>

#include "mindcore/batch.h"
#include "mindcore/op.h"
#include "python/bindings/bindings.h"

namespace mindcore::python {

// The view ops that lead from a base to a view, from the last.
struct ViewStep {
  ViewStep(const Op& op, Attrs attrs, std::shared_ptr<ViewStep> previous);
  ViewStep(const ViewStep&) = delete;
  ViewStep& operator=(const ViewStep&) = delete;
  ~ViewStep();

  const Op& op;
  Attrs attrs;
  std::shared_ptr<ViewStep> previous;
  bool broadcasts;  // this step or an earlier one
};

struct Claim;

struct Handle {
  Tensor value;
  // Views only. A write goes into the base, and a read redoes the steps if the base has changed
  // since. A view with no steps is a proxy: another name for its base.
  py::object base;
  std::shared_ptr<ViewStep> steps;
  uint64_t base_version = 0;
  bool maps_base = false;        // a proxy that shows each example of its base, under vmap
  std::shared_ptr<Claim> claim;  // while a compiled step is writing to it
};

struct TensorObject {
  PyObject head;
  Handle handle;
  uint64_t made_at;  // by the clock of batches
};

extern PyTypeObject* tensor_base_type;
extern PyTypeObject* tensor_class;  // mindcore.Tensor, the Python subclass that results get

inline bool is_tensor(py::handle object) {
  return Py_IS_TYPE(object.ptr(), tensor_class) ||
         PyObject_TypeCheck(object.ptr(), tensor_base_type);
}
// Raises TypeError for any other object.
Handle& handle_of(py::handle object);
// The last value that the handle held: good for its type, which never changes.
const Tensor& last_value(py::handle object);
// The handle that a view's writes end up in.
py::handle root_of(py::handle object);

// Under jit, both make the graph depend on the answer, and end a capture that is of another device.
const Device& device_of(py::handle object);
const Device& creation_device();
// Makes this thread create tensors on the device of the first Tensor among the objects, if any.
std::optional<DeviceScope> scope_beside(std::span<PyObject* const> objects);

py::object wrap(Tensor value, PyTypeObject* type = tensor_class);
py::list wrap_all(const Tensors& values);
// The result of a view op on `source`.
py::object wrap_view(Tensor value, py::handle source, const Op& op, Attrs attrs);
// A new value and handle for the same tensor.
py::object make_proxy(py::handle source);
// A batched view of the examples along the first axis of `source`.
py::object make_examples(Batch& batch, py::handle source);

// Both go through the current capture, if there is one.
Tensor read(py::handle object);
void write(py::handle object, const Tensor& value);
// A write of a value that cannot come from bad data, so that it never waits for the device.
void commit(py::handle object, const Tensor& value);

Tensors read_all(const py::sequence& objects);
// None gives an absent tensor.
Tensors read_all_or_none(const py::sequence& objects);
// A value for the host to look at. It ends the current capture, whose graph cannot depend on it.
Tensor read_for_host(py::handle object);
// True if writing to this handle may reuse its memory.
bool may_overwrite(py::handle object);
// Applies an op to a handle's value and further inputs, and writes the result to the handle. The
// first of the call's inputs is ignored.
void update(py::handle object, const Op& op, Call call);

// While it lives, this thread reads these tensors and their views through stop_gradient.
class Detached {
 public:
  explicit Detached(py::tuple tensors);
  Detached(const Detached&) = delete;
  Detached& operator=(const Detached&) = delete;
  ~Detached();

  static bool covers(py::handle object);
  // Of all that are detached now. A graph that is traced meanwhile is valid only with the same.
  static py::tuple ids();

 private:
  py::tuple tensors_;
  const Detached* outer_;
};

}  // namespace mindcore::python
