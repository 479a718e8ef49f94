#include "python/bindings/sources.h"

#include <map>
#include <tuple>
#include <utility>

#include "mindcore/numerics_check.h"
#include "mindcore/profile.h"
#include "python/bindings/capture.h"

namespace mindcore::python {
namespace {

// A called Cell may lie this many containers below its caller, as in `self.stages[0][1](x)`.
constexpr int kDeepestChild = 3;

// The bytes of the text, so that a name which is no valid Unicode comes back as it was.
std::string bytes_of(py::handle text) {
  return py::bytes(owned(PyUnicode_AsEncodedString(text.ptr(), "utf-8", "surrogatepass")));
}

py::object children_of(py::handle cell) {
  const py::object attributes = owned(PyObject_GenericGetDict(cell.ptr(), nullptr));
  PyObject* children = PyDict_GetItemString(attributes.ptr(), "_child_cells");
  const bool has_some = children != nullptr && PyDict_Check(children);
  return has_some ? py::reinterpret_borrow<py::object>(children) : py::dict();
}

std::optional<std::string> path_between(py::handle parent, py::handle cell, int depth) {
  const py::dict children = children_of(parent);
  for (const auto& [name, child] : children) {
    if (child.is(cell)) return bytes_of(py::str(name));
  }
  if (depth == 1) return std::nullopt;
  for (const auto& [name, child] : children) {
    if (const auto rest = path_between(child, cell, depth - 1))
      return bytes_of(py::str(name)) + '.' + *rest;
  }
  return std::nullopt;
}

// The GIL guards it.
class Locator {
 public:
  py::object package;    // the folder of mindcore's own files, once Cell has been defined
  py::object cell_call;  // the code of Cell.__call__

  const Source* locate() {
    std::string file;
    int line = 0;
    std::vector<py::object> cells;
    auto frame = py::reinterpret_borrow<py::object>(as_object(PyEval_GetFrame()));
    while (frame) {
      auto* raw = reinterpret_cast<PyFrameObject*>(frame.ptr());
      const py::object code = owned(as_object(PyFrame_GetCode(raw)));
      PyObject* name = reinterpret_cast<PyCodeObject*>(code.ptr())->co_filename;
      if (code.is(cell_call)) {
        cells.emplace_back(frame.attr(locals_)[self_]);
      } else if (file.empty() && !is_ours(name)) {
        file = bytes_of(name);
        line = PyFrame_GetLineNumber(raw);
      }
      frame = py::reinterpret_steal<py::object>(as_object(PyFrame_GetBack(raw)));
    }
    std::ranges::reverse(cells);
    return interned(std::move(file), line, describe(cells));
  }

 private:
  struct NamedCell {
    py::weakref cell;
    std::string path;
  };

  static PyObject* as_object(auto* pointer) { return reinterpret_cast<PyObject*>(pointer); }

  bool is_ours(PyObject* file) const {
    return PyUnicode_Tailmatch(file, package.ptr(), 0, PY_SSIZE_T_MAX, -1) == 1;
  }

  // As "Net.blocks.0 (Dense)". A Cell that is not its caller's descendant starts a new path.
  std::string describe(const std::vector<py::object>& cells) {
    if (cells.empty()) return {};
    // Taken out, because a collection may run Python code that comes here again.
    std::vector<NamedCell> named = std::exchange(named_, {});
    for (size_t i = 0; i < cells.size(); ++i) {
      if (i < named.size() && named[i].cell().is(cells[i])) continue;
      named.resize(i);
      const auto step = i > 0 ? path_between(cells[i - 1], cells[i], kDeepestChild) : std::nullopt;
      named.push_back({py::weakref(py::handle(cells[i])),
                       step ? named.back().path + '.' + *step : type_name(cells[i])});
    }
    std::string path = named[cells.size() - 1].path;
    named_ = std::move(named);
    const char* type = type_name(cells.back());
    if (path != type) path += std::string(" (") + type + ')';
    return path;
  }

  const Source* interned(std::string file, int line, std::string cell) {
    const auto [place, is_new] = sources_.try_emplace({line, std::move(cell), std::move(file)});
    auto& [forward, backward] = place->second;
    if (is_new) {
      const auto& key = place->first;
      forward = backward = {std::get<2>(key), line, std::get<1>(key), &backward};
    }
    return &forward;
  }

  py::str locals_{"f_locals"};
  py::str self_{"self"};
  std::vector<NamedCell> named_;  // the last stack of Cells, since most ops follow a sibling
  std::map<std::tuple<int, std::string, std::string>, std::pair<Source, Source>> sources_;
};

Locator& locator() {
  static auto& locator = *new Locator;  // Never destroyed: graphs point into it.
  return locator;
}

}  // namespace

std::optional<SourceScope> scope_of_caller() {
  const bool is_wanted =
      Profile::is_active() || numerics_check::is_on || Capture::current() != nullptr;
  if (!is_wanted || !locator().package) return std::nullopt;
  const Source* source = locator().locate();
  const Source* outer = current_source();  // of a backward pass that has called a bprop
  const bool is_backward = outer != nullptr && outer->is_backward();
  return std::optional<SourceScope>(std::in_place, is_backward ? source->backward : source);
}

void bind_sources(py::module_& module) {
  module.def("set_check_numerics", [](bool is_on) { numerics_check::is_on = is_on; });
  module.def("register_cell_call", [](py::object code, py::str package) {
    locator().cell_call = std::move(code);
    locator().package = std::move(package);
  });
}

}  // namespace mindcore::python
