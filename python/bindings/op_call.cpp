#include "python/bindings/op_call.h"

#include <structmember.h>

#include <array>
#include <optional>

#include "mindcore/apply.h"
#include "ops/registry.h"
#include "python/bindings/sources.h"

namespace mindcore::python {
namespace {

// Below this many elements an op takes less time than handing the GIL to another thread.
constexpr int64_t kLargeOp = int64_t{1} << 14;

Scalar to_integer_scalar(py::handle number) {
  int overflow = 0;
  const int64_t value = PyLong_AsLongLongAndOverflow(number.ptr(), &overflow);
  if (overflow == 0) return value;
  const uint64_t large = PyLong_AsUnsignedLongLong(number.ptr());
  if (PyErr_Occurred() == nullptr) return large;
  PyErr_Clear();
  fail(MC_VALUE_ERROR, "an int does not fit in 64 bits");
}

int64_t to_integer(py::handle object, const char* name) {
  if (PyIndex_Check(object.ptr()) == 0)
    fail(MC_TYPE_ERROR, "'", name, "' takes ints, but got ", type_name(object));
  const Scalar scalar = to_integer_scalar(owned(PyNumber_Index(object.ptr())));
  require(std::holds_alternative<int64_t>(scalar), "'", name, "' is too large");
  return std::get<int64_t>(scalar);
}

Attr to_attr(const Op& op, py::handle keyword, py::handle value) {
  const auto known = std::ranges::find_if(op.attr_names, [&](const char* name) {
    return PyUnicode_CompareWithASCIIString(keyword.ptr(), name) == 0;
  });
  if (known == op.attr_names.end())
    fail(MC_TYPE_ERROR, "has no argument ", std::string(py::repr(keyword)));
  if (PyFloat_Check(value.ptr())) return {*known, PyFloat_AS_DOUBLE(value.ptr())};
  if (!PyTuple_Check(value.ptr()) && !PyList_Check(value.ptr()))
    return {*known, to_integer(value, *known)};
  Dims integers;
  for (const py::handle item : value) integers.push_back(to_integer(item, *known));
  return {*known, integers};
}

std::optional<ReleasedGil> release_gil_if_slow(const Op& op, const Tensors& inputs) {
  const bool large = std::ranges::any_of(
      inputs, [](const Tensor& input) { return input.is_concrete() && input.size() >= kLargeOp; });
  return large || op.communicates ? std::optional<ReleasedGil>(std::in_place) : std::nullopt;
}

struct OpObject {
  PyObject head;
  vectorcallfunc vectorcall;
  const Op* op;
};

Call parse_call(const Op& op, PyObject* const* args, size_t flagged_count, PyObject* keywords) {
  try {
    Call call;
    const Py_ssize_t count = PyVectorcall_NARGS(flagged_count);
    for (Py_ssize_t i = 0; keywords != nullptr && i < PyTuple_GET_SIZE(keywords); ++i) {
      call.attrs.set(to_attr(op, PyTuple_GET_ITEM(keywords, i), args[count + i]));
    }
    call.inputs.reserve(count);
    for (Py_ssize_t i = 0; i < count; ++i) {
      call.inputs.push_back(to_operand(args[i], {args, args + count}));
      if (!call.inputs.back()) fail(MC_TYPE_ERROR, "needs a Tensor, but got ", type_name(args[i]));
    }
    if (std::ranges::all_of(call.inputs, [](const Tensor& x) { return x.scalar().has_value(); }))
      creation_device();  // The result is created there, so a capture must admit it.
    return call;
  } catch (Error& error) {
    error.blame(op.name);
    throw;
  }
}

// op(*tensors, **attributes)
PyObject* call_op(PyObject* self, PyObject* const* args, size_t count, PyObject* keywords) {
  return guarded([&]() -> py::object {
    const Op& op = *reinterpret_cast<OpObject*>(self)->op;
    Call call = parse_call(op, args, count, keywords);
    // identity and stop_gradient, which have no attributes, give tensors of their own.
    if (op.view != nullptr && !op.attr_names.empty() && call.inputs.size() == 1 &&
        is_tensor(args[0])) {
      Tensor view = run_op(op, std::move(call.inputs), call.attrs)[0];
      return wrap_view(std::move(view), args[0], op, std::move(call.attrs));
    }
    Tensors outputs = run_op(op, std::move(call.inputs), std::move(call.attrs));
    if (outputs.size() == 1) return wrap(std::move(outputs[0]));
    return py::tuple(wrap_all(outputs));
  });
}

// The same, with the result stored in the first tensor.
PyObject* call_op_in_place(PyObject* self, PyObject* const* args, size_t count,
                           PyObject* keywords) {
  return guarded([&] {
    const Op& op = *reinterpret_cast<OpObject*>(self)->op;
    Call call = parse_call(op, args, count, keywords);
    require_type(!call.inputs.empty(), op.name, ": needs a Tensor to write to");
    const auto source = scope_of_caller();
    update(args[0], op, std::move(call));
    return py::none();
  });
}

PyTypeObject* make_op_type() {
  static std::array<PyMemberDef, 2> members = {
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(OpObject, vectorcall), READONLY, nullptr}}};
  const reprfunc describe = [](PyObject* self) {
    return PyUnicode_FromFormat("<op %s>", reinterpret_cast<OpObject*>(self)->op->name);
  };
  std::array<PyType_Slot, 4> slots = {{{Py_tp_call, reinterpret_cast<void*>(PyVectorcall_Call)},
                                       {Py_tp_repr, reinterpret_cast<void*>(describe)},
                                       {Py_tp_members, members.data()}}};
  PyType_Spec spec{
      "mindcore._C.Op", sizeof(OpObject), 0,
      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_DISALLOW_INSTANTIATION,
      slots.data()};
  return reinterpret_cast<PyTypeObject*>(owned(PyType_FromSpec(&spec)).release().ptr());
}

}  // namespace

Tensor to_operand(py::handle object, std::span<PyObject* const> operands) {
  PyObject* raw = object.ptr();
  if (is_tensor(object)) return read(object);
  if (PyFloat_Check(raw)) return {PyFloat_AS_DOUBLE(raw)};
  if (PyBool_Check(raw)) return Tensor(Scalar(raw == Py_True));
  if (PyLong_Check(raw)) return Tensor(to_integer_scalar(object));
  const auto scope = scope_beside(operands);
  const py::object converted =
      py::handle(reinterpret_cast<PyObject*>(tensor_class)).attr("_as_operand")(object);
  return converted.is_none() ? Tensor() : to_operand(converted, {});
}

Tensors run_op(const Op& op, Tensors inputs, Attrs attrs) {
  const auto source = scope_of_caller();
  const auto released = release_gil_if_slow(op, inputs);
  return apply(op, std::move(inputs), std::move(attrs));
}

py::tuple to_tuple(const Dims& dims) {
  py::tuple tuple(dims.size());
  for (int64_t i = 0; i < dims.size(); ++i)
    PyTuple_SET_ITEM(tuple.ptr(), i, py::int_(dims[i]).release().ptr());
  return tuple;
}

void bind_ops(py::module_& module) {
  PyTypeObject* type = make_op_type();
  const auto make_op = [type](const Op* op, vectorcallfunc function) {
    py::object object = owned(type->tp_alloc(type, 0));
    auto* fields = reinterpret_cast<OpObject*>(object.ptr());
    fields->vectorcall = function;
    fields->op = op;
    return object;
  };
  py::module_ plain = module.def_submodule("ops");
  py::module_ in_place = module.def_submodule("in_place");
  py::list names;
  for (const Op* op : ops::all_ops()) {
    names.append(op->name);
    plain.attr(op->name) = make_op(op, call_op);
    if (op->overwritable_input == 0) in_place.attr(op->name) = make_op(op, call_op_in_place);
  }
  module.attr("OP_NAMES") = py::tuple(names);
  py::module_ collectives = module.def_submodule("collectives");
  for (const Op* op : ops::collective_ops()) collectives.attr(op->name) = make_op(op, call_op);
}

}  // namespace mindcore::python
