// Checks, before each compiled call, that the Python state which a trace could read is unchanged.
// mindcore/capture/guards.py collects the guards.
#include <algorithm>
#include <bit>
#include <unordered_map>
#include <vector>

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

// The dict that the mapping is, or that it shows, as a class's `__dict__` does. Else null.
PyObject* dict_behind(PyObject* mapping) {
  if (Py_IS_TYPE(mapping, &PyDictProxy_Type)) {
    const visitproc note = [](PyObject* shown, void* result) {
      if (PyDict_CheckExact(shown)) *static_cast<PyObject**>(result) = shown;
      return 0;
    };
    PyDictProxy_Type.tp_traverse(mapping, note, static_cast<void*>(&mapping));
  }
  return PyDict_Check(mapping) ? mapping : nullptr;
}

bool holds_item(PyObject* mapping, PyObject* key, PyObject* expected) {
  PyObject* dict = dict_behind(mapping);
  if (dict == nullptr)
    return same(owned(PyObject_CallMethod(mapping, "get", "OO", key, key)).ptr(), expected);
  PyObject* item = PyDict_GetItemWithError(dict, key);
  if (item == nullptr && PyErr_Occurred() != nullptr) throw py::error_already_set();
  return same(item == nullptr ? key : item, expected);
}

bool holds_sequence(PyObject* list, PyObject* expected) {
  require_type(PyList_Check(list) && PyTuple_Check(expected), "a sequence guard needs a list");
  if (PyList_GET_SIZE(list) != PyTuple_GET_SIZE(expected)) return false;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(list); ++i) {
    if (!same(PyList_GET_ITEM(list, i), PyTuple_GET_ITEM(expected, i))) return false;
  }
  return true;
}

bool holds_mapping(PyObject* dict, PyObject* expected) {
  require_type(PyDict_Check(dict) && PyTuple_Check(expected), "a mapping guard needs a dict");
  if (PyDict_GET_SIZE(dict) * 2 != PyTuple_GET_SIZE(expected)) return false;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t i = 0, position = 0; PyDict_Next(dict, &position, &key, &value) != 0; i += 2) {
    if (!same(key, PyTuple_GET_ITEM(expected, i)) ||
        !same(value, PyTuple_GET_ITEM(expected, i + 1)))
      return false;
  }
  return true;
}

// Borrowed from a guard.
struct Fields {
  explicit Fields(PyObject* guard) {
    require_type(PyTuple_Check(guard) && PyTuple_GET_SIZE(guard) >= 4, "a guard must be a tuple");
    kind = static_cast<Kind>(PyLong_AsLong(PyTuple_GET_ITEM(guard, 0)));
    subject = PyTuple_GET_ITEM(guard, 1);
    key = PyTuple_GET_ITEM(guard, 2);
    expected = PyTuple_GET_ITEM(guard, 3);
  }

  Kind kind;
  PyObject* subject;
  PyObject* key;
  PyObject* expected;
};

bool holds(const Fields& guard) {
  const auto [kind, subject, key, expected] = guard;
  switch (kind) {
    case Kind::kItem:
      return holds_item(subject, key, expected);
    case Kind::kCell: {
      require_type(PyCell_Check(subject), "a cell guard needs a cell");
      PyObject* content = PyCell_GET(subject);
      return same(content == nullptr ? key : content, expected);
    }
    case Kind::kSequence:
      return holds_sequence(subject, expected);
    case Kind::kMapping:
      return holds_mapping(subject, expected);
    case Kind::kLength:
      return py::len(subject) == PyLong_AsSize_t(expected);
    default:
      return py::bool_(owned(PyObject_CallFunctionObjArgs(subject, key, expected, nullptr)));
  }
}

// A number that changes with the dict's items, in the Pythons that keep one. Else 0.
uint64_t version_of([[maybe_unused]] PyObject* dict) {
#if PY_VERSION_HEX < 0x030C0000
  return reinterpret_cast<PyDictObject*>(dict)->ma_version_tag;
#else
  return 0;
#endif
}

// The guards of one graph. A step checks hundreds, after its kernels have emptied the processor's
// caches, so they are arranged to touch little memory: an unchanged dict vouches for all of its
// own.
class GuardSet {
 public:
  explicit GuardSet(const py::list& guards) : guards_(guards) {
    std::unordered_map<PyObject*, size_t> group_of;
    for (const py::handle guard : guards) {
      const Fields fields(guard.ptr());
      PyObject* dict = fields.kind == Kind::kCall ? nullptr : dict_behind(fields.subject);
      if (dict != nullptr && PyDict_CheckExact(dict)) {
        const auto [group, is_new] = group_of.try_emplace(dict, groups_.size());
        if (is_new) groups_.push_back({dict});
        groups_[group->second].members.push_back(fields);
      } else {
        others_.push_back(fields);
      }
    }
  }

  bool hold(py::handle guards) {
    require(guards.is(guards_), "a GuardSet needs the list that it was made from");
    for (Group& group : groups_) {
      const uint64_t version = version_of(group.dict);
      if (version != 0 && version == group.checked_version) continue;
      if (!std::ranges::all_of(group.members, holds)) return false;
      group.checked_version = version;
    }
    return std::ranges::all_of(others_, holds);
  }

 private:
  struct Group {
    PyObject* dict;
    uint64_t checked_version = 0;
    std::vector<Fields> members = {};
  };

  // Borrowed, because guards can lead back to the graph's owner, in a cycle that Python must see.
  py::handle guards_;
  std::vector<Group> groups_;
  std::vector<Fields> others_;
};

}  // namespace

void bind_guards(py::module_& module) {
  module.def("first_failed_guard", [](const py::list& guards) -> py::object {
    for (const py::handle guard : guards) {
      if (!holds(Fields(guard.ptr()))) return py::reinterpret_borrow<py::object>(guard);
    }
    return py::none();
  });
  py::class_<GuardSet>(module, "GuardSet")
      .def(py::init<const py::list&>())
      .def("hold", &GuardSet::hold);
}

}  // namespace mindcore::python
