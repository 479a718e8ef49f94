// Checks, before each compiled call, that the Python state which a trace could read is unchanged.
// mindcore/capture/guards.py collects the guards.
#include <bit>

#include "python/bindings/bindings.h"

namespace mindcore::python {
namespace {

// A guard is the tuple (kind, subject, key, expected).
enum class Kind : uint8_t {
  kItem,      // subject[key] is expected; an absent item counts as the key itself
  kCell,      // the closure cell holds expected; an empty one counts as the key
  kSequence,  // the list has the items of the tuple expected
  kMapping,   // the dict has the keys and values that alternate in the tuple expected
  kLength,    // len(subject) is expected
  kCall,      // subject(key, expected) is true
};

// Identity, except for immutable values that Python makes anew all the time.
bool same(PyObject* a, PyObject* b, int depth = 0) {
  constexpr int kDeepestTuple = 32;
  if (a == b) return true;
  if (Py_TYPE(a) != Py_TYPE(b)) return false;
  if (PyFloat_Check(a))
    return std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(a)) ==
           std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(b));
  if (PyLong_CheckExact(a) || PyUnicode_CheckExact(a))
    return PyObject_RichCompareBool(a, b, Py_EQ) == 1;
  if (!PyTuple_CheckExact(a) || PyTuple_GET_SIZE(a) != PyTuple_GET_SIZE(b) ||
      depth == kDeepestTuple)
    return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(a); ++i) {
    if (!same(PyTuple_GET_ITEM(a, i), PyTuple_GET_ITEM(b, i), depth + 1)) return false;
  }
  return true;
}

bool holds_item(py::handle mapping, py::handle key, py::handle expected) {
  if (PyDict_Check(mapping.ptr())) {
    PyObject* item = PyDict_GetItem(mapping.ptr(), key.ptr());
    return same(item == nullptr ? key.ptr() : item, expected.ptr());
  }
  return same(mapping.attr("get")(key, key).ptr(), expected.ptr());
}

bool holds_sequence(const py::list& list, const py::tuple& expected) {
  if (list.size() != expected.size()) return false;
  for (size_t i = 0; i < list.size(); ++i) {
    if (!same(PyList_GET_ITEM(list.ptr(), i), PyTuple_GET_ITEM(expected.ptr(), i))) return false;
  }
  return true;
}

bool holds_mapping(const py::dict& dict, const py::tuple& expected) {
  if (dict.size() * 2 != expected.size()) return false;
  Py_ssize_t i = 0;
  for (const auto& [key, value] : dict) {
    if (!same(key.ptr(), PyTuple_GET_ITEM(expected.ptr(), i)) ||
        !same(value.ptr(), PyTuple_GET_ITEM(expected.ptr(), i + 1)))
      return false;
    i += 2;
  }
  return true;
}

bool holds(py::handle guard) {
  require_type(PyTuple_Check(guard.ptr()) && PyTuple_GET_SIZE(guard.ptr()) >= 4,
               "a guard must be a tuple");
  const auto field = [&](int i) {
    return py::reinterpret_borrow<py::object>(PyTuple_GET_ITEM(guard.ptr(), i));
  };
  const py::object subject = field(1);
  const py::object key = field(2);
  const py::object expected = field(3);
  switch (static_cast<Kind>(PyLong_AsLong(field(0).ptr()))) {
    case Kind::kItem:
      return holds_item(subject, key, expected);
    case Kind::kCell: {
      require_type(PyCell_Check(subject.ptr()), "a cell guard needs a cell");
      PyObject* content = PyCell_GET(subject.ptr());
      return same(content == nullptr ? key.ptr() : content, expected.ptr());
    }
    case Kind::kSequence:
      return holds_sequence(subject, expected);
    case Kind::kMapping:
      return holds_mapping(subject, expected);
    case Kind::kLength:
      return py::len(subject) == expected.cast<size_t>();
    default:
      return py::bool_(subject(key, expected));
  }
}

}  // namespace

void bind_guards(py::module_& module) {
  module.def("first_failed_guard", [](const py::list& guards) -> py::object {
    for (const py::handle guard : guards) {
      if (!holds(guard)) return py::reinterpret_borrow<py::object>(guard);
    }
    return py::none();
  });
}

}  // namespace mindcore::python
