// The parts of the extension module, and what code written against CPython's own API needs.
#pragma once

#include <pybind11/pybind11.h>
#include <unistd.h>

#include "mindcore/error.h"

namespace mindcore::python {

namespace py = pybind11;

void bind_devices(py::module_& module);
void bind_streams(py::module_& module);
void bind_placement(py::module_& module);
void bind_tensor(py::module_& module);
void bind_ops(py::module_& module);
void bind_contraction(py::module_& module);
void bind_host_memory(py::module_& module);
void bind_dlpack(py::module_& module);
void bind_tape(py::module_& module);
void bind_custom_gradient(py::module_& module);
void bind_batch(py::module_& module);
void bind_capture(py::module_& module);
void bind_bodies(py::module_& module);
void bind_arguments(py::module_& module);
void bind_guards(py::module_& module);
void bind_stored_graphs(py::module_& module);
void bind_tuning(py::module_& module);
void bind_world(py::module_& module);
void bind_sources(py::module_& module);
void bind_profile(py::module_& module);

void set_python_error(const Error& error);

// Runs the body of a slot or a vectorcall, where pybind11 does not translate exceptions.
template <typename Body>
PyObject* guarded(const Body& body) noexcept {
  try {
    return body().release().ptr();
  } catch (const Error& error) {
    set_python_error(error);
  } catch (py::error_already_set& error) {
    error.restore();
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

// Lets other Python threads run while it lives.
class ReleasedGil {
 public:
  ReleasedGil() : state_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil() {
    try {
      PyEval_RestoreThread(state_);
    } catch (...) {
      // Python is exiting, and ends a daemon thread by unwinding it, which here would abort.
      while (true) pause();
    }
  }

 private:
  PyThreadState* state_;
};

// Takes a new reference from CPython, or throws the error that a null stands for.
inline py::object owned(PyObject* object) {
  if (object == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(object);
}

inline const char* type_name(py::handle object) { return Py_TYPE(object.ptr())->tp_name; }

}  // namespace mindcore::python
