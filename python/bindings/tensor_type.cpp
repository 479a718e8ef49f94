// The native base of mindcore.Tensor: the handle, its shape and dtype, and the arithmetic slots.
#include <array>

#include "ops/ops.h"
#include "python/bindings/op_call.h"
#include "python/bindings/sources.h"

namespace mindcore::python {

PyTypeObject* tensor_base_type = nullptr;
PyTypeObject* tensor_class = nullptr;

namespace {

PyObject* dtype_objects = nullptr;  // a tuple, by code

PyObject* create(PyTypeObject* type, PyObject* /*args*/, PyObject* /*keywords*/) {
  return guarded([&] { return wrap({}, type); });
}

void destroy(PyObject* self) {
  PyTypeObject* type = Py_TYPE(self);
  PyObject_GC_UnTrack(self);
  reinterpret_cast<TensorObject*>(self)->handle.~Handle();
  type->tp_free(self);
  Py_DECREF(type);
}

int traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  Py_VISIT(reinterpret_cast<TensorObject*>(self)->handle.base.ptr());
  return 0;
}

PyObject* apply_to_pair(McOpcode opcode, PyObject* a, PyObject* b) {
  return guarded([&] {
    Tensors inputs(2);
    const std::array operands = {a, b};
    inputs[0] = to_operand(a, operands);
    inputs[1] = to_operand(b, operands);
    if (!inputs[0] || !inputs[1]) return py::reinterpret_borrow<py::object>(Py_NotImplemented);
    return wrap(std::move(run_op(ops::elementwise_op(opcode), std::move(inputs))[0]));
  });
}

template <McOpcode opcode>
PyObject* binary(PyObject* a, PyObject* b) {
  return apply_to_pair(opcode, a, b);
}

template <McOpcode opcode>
PyObject* unary(PyObject* self) {
  return guarded([&] { return wrap(run_op(ops::elementwise_op(opcode), {read(self)})[0]); });
}

PyObject* power(PyObject* base, PyObject* exponent, PyObject* modulus) {
  return modulus == Py_None ? apply_to_pair(MC_POW, base, exponent) : Py_NewRef(Py_NotImplemented);
}

PyObject* compare(PyObject* a, PyObject* b, int relation) {
  // In the order of Py_LT, Py_LE, Py_EQ, Py_NE, Py_GT and Py_GE.
  constexpr std::array kOpcodes = {MC_LESS,      MC_LESS_EQUAL, MC_EQUAL,
                                   MC_NOT_EQUAL, MC_GREATER,    MC_GREATER_EQUAL};
  return apply_to_pair(kOpcodes[relation], a, b);
}

template <auto describe>
PyGetSetDef property(const char* name, const char* doc) {
  const getter get = [](PyObject* self, void*) {
    return guarded([&] { return describe(last_value(self)); });
  };
  return {name, get, nullptr, doc, nullptr};
}

py::object shape_of(const Tensor& tensor) { return to_tuple(tensor.shape()); }
py::object rank_of(const Tensor& tensor) { return py::int_(tensor.rank()); }
py::object size_of(const Tensor& tensor) { return py::int_(tensor.size()); }
py::object dtype_of(const Tensor& tensor) {
  return owned(PySequence_GetItem(dtype_objects, to_abi(tensor.dtype())));
}

PyObject* device_name(PyObject* self, void* /*closure*/) {
  return guarded([&] { return py::str(device_of(self).name()); });
}

template <typename Function>
PyType_Slot slot(int id, Function* function) {
  return {id, reinterpret_cast<void*>(function)};
}

PyTypeObject* make_type() {
  static std::array properties = {property<shape_of>("shape", "The size of each axis."),
                                  property<dtype_of>("dtype", "The type of the elements."),
                                  property<rank_of>("ndim", "The number of axes."),
                                  property<size_of>("size", "The number of elements."),
                                  PyGetSetDef{"device", device_name, nullptr,
                                              "Where the elements are, such as 'CPU:0'.", nullptr},
                                  PyGetSetDef{}};
  // There are no in-place slots: as in MindSpore on the CPU, `x += y` rebinds the name x.
  std::array slots = {slot(Py_tp_new, create),
                      slot(Py_tp_dealloc, destroy),
                      slot(Py_tp_traverse, traverse),
                      slot(Py_tp_getset, properties.data()),
                      slot(Py_tp_hash, PyBaseObject_Type.tp_hash),
                      slot(Py_tp_richcompare, compare),
                      slot(Py_nb_add, binary<MC_ADD>),
                      slot(Py_nb_subtract, binary<MC_SUB>),
                      slot(Py_nb_multiply, binary<MC_MUL>),
                      slot(Py_nb_true_divide, binary<MC_DIV>),
                      slot(Py_nb_floor_divide, binary<MC_FLOOR_DIV>),
                      slot(Py_nb_remainder, binary<MC_MOD>),
                      slot(Py_nb_power, power),
                      slot(Py_nb_and, binary<MC_BITWISE_AND>),
                      slot(Py_nb_or, binary<MC_BITWISE_OR>),
                      slot(Py_nb_xor, binary<MC_BITWISE_XOR>),
                      slot(Py_nb_lshift, binary<MC_SHIFT_LEFT>),
                      slot(Py_nb_rshift, binary<MC_SHIFT_RIGHT>),
                      slot(Py_nb_negative, unary<MC_NEG>),
                      slot(Py_nb_absolute, unary<MC_ABS>),
                      PyType_Slot{}};
  PyType_Spec spec{"mindcore._C.TensorBase", sizeof(TensorObject), 0,
                   Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots.data()};
  return reinterpret_cast<PyTypeObject*>(owned(PyType_FromSpec(&spec)).release().ptr());
}

}  // namespace

void bind_tensor(py::module_& module) {
  tensor_class = tensor_base_type = make_type();
  dtype_objects = to_tuple({}).release().ptr();
  module.attr("TensorBase") = py::handle(reinterpret_cast<PyObject*>(tensor_base_type));

  module.def("register_types", [](py::type tensor, py::tuple dtypes) {
    auto* type = reinterpret_cast<PyTypeObject*>(tensor.ptr());
    require_type(PyType_IsSubtype(type, tensor_base_type) != 0,
                 "Tensor must derive from TensorBase");
    tensor_class = reinterpret_cast<PyTypeObject*>(tensor.release().ptr());
    dtype_objects = dtypes.release().ptr();
  });
  module.def("initialize", [](py::handle tensor, py::handle source) {
    Handle& handle = handle_of(tensor);
    require(!handle.value, "a Tensor cannot be initialised twice");
    handle.value = apply_one(kIdentity, {read(source)});
  });
  module.def("assign", [](py::handle tensor, py::handle source) {
    const auto caller = scope_of_caller();
    write(tensor, apply_one(kIdentity, {read(source)}));
  });
  module.def("proxy", make_proxy);
}

}  // namespace mindcore::python
