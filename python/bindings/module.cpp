// mindcore._C. Its interface is described in mindcore/_C/__init__.pyi.
#include <array>

#include "ccsrc/compile.h"
#include "python/bindings/bindings.h"
#include "python/bindings/custom_kernel.h"
#include "python/bindings/graph_back_ends.h"

namespace mindcore::python {

void set_python_error(const Error& error) {
  // In the order of McStatus.
  const std::array types = {PyExc_RuntimeError, PyExc_ValueError,  PyExc_TypeError,
                            PyExc_IndexError,   PyExc_MemoryError, PyExc_NotImplementedError,
                            PyExc_RuntimeError};
  const auto status = static_cast<size_t>(error.status());
  PyErr_SetString(status < types.size() ? types[status] : PyExc_RuntimeError, error.what());
}

}  // namespace mindcore::python

PYBIND11_MODULE(_C, module) {
  using namespace mindcore;          // NOLINT(google-build-using-namespace)
  using namespace mindcore::python;  // NOLINT(google-build-using-namespace)
  py::register_local_exception_translator([](std::exception_ptr thrown) {  // NOLINT(performance-*)
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      set_python_error(error);
    }
  });
  compile_eager_composites();

  bind_devices(module);
  bind_streams(module);
  bind_placement(module);
  bind_tensor(module);
  bind_ops(module);
  bind_contraction(module);
  bind_host_memory(module);
  bind_dlpack(module);
  bind_tape(module);
  bind_custom_gradient(module);
  bind_custom_kernel(module);
  bind_batch(module);
  bind_capture(module);
  bind_bodies(module);
  bind_arguments(module);
  bind_guards(module);
  bind_stored_graphs(module);
  bind_graph_back_ends(module);
  bind_tuning(module);
  bind_world(module);
  bind_sources(module);
  bind_profile(module);
}
