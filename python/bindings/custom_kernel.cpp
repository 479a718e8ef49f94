#include "python/bindings/custom_kernel.h"

#include "ops/custom_kernel.h"
#include "python/bindings/dims.h"
#include "python/bindings/handle.h"
#include "python/bindings/sources.h"

namespace mindcore::python {
namespace {

struct CustomKernel {
  std::string name;
  std::string source;
  McCustomKernel described{};
};

// Never freed, since graphs and plugins know it by its address.
const CustomKernel* make_kernel(std::string name, uintptr_t function, uintptr_t extra,
                                std::string source) {
  auto* kernel = new CustomKernel{std::move(name), std::move(source)};
  // NOLINTBEGIN(performance-no-int-to-ptr)
  kernel->described = {.struct_size = sizeof(McCustomKernel),
                       .name = kernel->name.c_str(),
                       .function = reinterpret_cast<McCustomFunction>(function),
                       .extra = reinterpret_cast<void*>(extra),
                       .source = function == 0 ? kernel->source.c_str() : nullptr};
  // NOLINTEND(performance-no-int-to-ptr)
  return kernel;
}

py::list run(const CustomKernel& kernel, const py::sequence& tensors, const py::sequence& outputs,
             const py::dict& launch) {
  Tensors inputs = read_all(tensors);
  if (inputs.empty())
    creation_device();  // The result is created there, so a capture must admit it.
  TensorTypes types;
  for (const py::handle output : outputs) {
    const auto [code, shape] = output.cast<std::pair<int64_t, py::tuple>>();
    types.push_back({dtype_from_code(code), to_dims(shape)});
  }
  Attrs attrs;
  for (const char* name : {"grid", "block", "arguments", "argument_dtypes"}) {
    if (launch.contains(name)) attrs.set({name, to_dims(launch[name])});
  }
  const auto source = scope_of_caller();
  Tensors results;
  {
    const ReleasedGil released;  // The kernel may be slow, or have yet to be compiled.
    results = ops::run_custom_kernel(kernel.described, std::move(inputs), types, std::move(attrs));
  }
  return wrap_all(results);
}

}  // namespace

void bind_custom_kernel(py::module_& module) {
  py::class_<CustomKernel>(module, "CustomKernel")
      .def_static("make", make_kernel, py::return_value_policy::reference)
      .def("run", run);
}

}  // namespace mindcore::python
