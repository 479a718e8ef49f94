// The key of the usual call under jit, which passes only tensors. mindcore/capture/arguments.py
// handles every other call, and defines what the key must tell apart.
#include <unordered_map>

#include "python/bindings/handle.h"

namespace mindcore::python {
namespace {

constexpr int kDeepestContainer = 8;

class PlainArguments {
 public:
  // False unless the object is a Tensor without attributes, or a tuple or list of such objects.
  bool add(py::handle object, int depth) {
    if (Py_IS_TYPE(object.ptr(), tensor_class)) return add_tensor(object);
    const bool is_tuple = PyTuple_CheckExact(object.ptr());
    if ((!is_tuple && !PyList_CheckExact(object.ptr())) || depth == kDeepestContainer) return false;
    key_.push_back(is_tuple ? kTuple : kList);
    // A collection can run finalisers, which may change a list under us.
    const py::object items = owned(PySequence_Tuple(object.ptr()));
    key_.push_back(PyTuple_GET_SIZE(items.ptr()));
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(items.ptr()); ++i) {
      if (!add(PyTuple_GET_ITEM(items.ptr(), i), depth + 1)) return false;
    }
    return true;
  }

  py::object key_and_tensors() const {
    const py::bytes key(reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(int64_t));
    return owned(PyTuple_Pack(2, key.ptr(), tensors_.ptr()));
  }

 private:
  static constexpr int64_t kTuple = -1;
  static constexpr int64_t kList = -2;

  bool add_tensor(py::handle tensor) {
    if (PyDict_GET_SIZE(owned(PyObject_GenericGetDict(tensor.ptr(), nullptr)).ptr()) > 0)
      return false;
    const auto [place, is_new] = places_.try_emplace(tensor.ptr(), std::ssize(places_));
    if (is_new) tensors_.append(tensor);
    const auto device = reinterpret_cast<intptr_t>(&device_of(tensor));
    const TensorType& type = last_value(tensor).type();
    key_.insert(key_.end(), {place->second, device, to_abi(type.dtype), type.shape.size()});
    key_.insert(key_.end(), type.shape.begin(), type.shape.end());
    return true;
  }

  std::vector<int64_t> key_;
  py::list tensors_;
  std::unordered_map<PyObject*, int64_t> places_;  // One that is passed twice is one.
};

PyObject* split_plain(PyObject* /*module*/, PyObject* args) {
  return guarded([&]() -> py::object {
    PlainArguments plain;
    return plain.add(args, 0) ? plain.key_and_tensors() : py::none();
  });
}

}  // namespace

void bind_arguments(py::module_& module) {
  static PyMethodDef split{"split_plain", split_plain, METH_O, nullptr};
  module.attr("split_plain") = owned(PyCFunction_New(&split, module.ptr()));
}

}  // namespace mindcore::python
