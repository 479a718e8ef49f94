#include "python/bindings/graph_back_ends.h"

#include <pybind11/stl.h>

#include <cstring>

#include "ccsrc/mirrored_device.h"
#include "ccsrc/whole_graph.h"
#include "mindcore/apply.h"
#include "python/bindings/capture.h"

namespace mindcore::python {
namespace {

// Tracing can need values. What the back end does then, such as writing a file, is not the user's.
struct InBackEnd {
  py::gil_scoped_acquire gil;
  OutsideGraph outside;
};

// An object that may be dropped without the GIL.
std::shared_ptr<py::object> shared(py::object object) {
  return {new py::object(std::move(object)), [](py::object* held) {
            if (Py_IsInitialized() == 0) return;
            const InBackEnd inside;
            delete held;
          }};
}

class PythonTwin : public mirrored::Twin {
 public:
  explicit PythonTwin(py::handle object)
      : object_(shared(py::reinterpret_borrow<py::object>(object))) {}

  const py::object& object() const { return *object_; }

  void copy_to_host(void* destination, size_t bytes) const override {
    const InBackEnd inside;
    const py::bytes elements = object_->attr("read")();
    const auto view = static_cast<std::string_view>(elements);
    if (view.size() != bytes)
      fail(MC_RUNTIME_ERROR, "a back end gave ", view.size(), " bytes for a tensor of ", bytes);
    std::memcpy(destination, view.data(), bytes);
  }

 private:
  std::shared_ptr<py::object> object_;
};

py::bytearray elements_of(const Tensor& tensor) {
  py::bytearray elements(nullptr, tensor.type().bytes());
  make_dense(tensor).copy_to_host(PyByteArray_AS_STRING(elements.ptr()));
  return elements;
}

Tensors run(py::handle compiled, const Tensors& inputs, const Device& device,
            const TensorTypes& types) {
  py::list operands;
  py::dict repeated;
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (&inputs[i].device() != &device) {
      fail(MC_VALUE_ERROR, "an input is on ", inputs[i].device().name(), ", but the graph runs on ",
           device.name());
    }
    const auto [twin, is_repeated] = mirrored::look_up(inputs[i]);
    const auto* own = dynamic_cast<const PythonTwin*>(twin.get());
    operands.append(own != nullptr ? own->object() : elements_of(inputs[i]));
    if (is_repeated) repeated[py::int_(i)] = operands[i];
  }
  if (!repeated.empty()) {
    for (const auto& [key, twin] : py::dict(compiled.attr("upload")(repeated))) {
      mirrored::attach(inputs.at(key.cast<size_t>()), std::make_shared<PythonTwin>(twin));
      operands[key] = twin;
    }
  }
  const py::list twins = compiled.attr("run")(operands);
  if (twins.size() != types.size())
    fail(MC_RUNTIME_ERROR, "a back end gave ", twins.size(), " results for ", types.size());
  Tensors outputs;
  for (size_t i = 0; i < types.size(); ++i)
    outputs.push_back(mirrored::adopt(device, types[i], std::make_shared<PythonTwin>(twins[i])));
  return outputs;
}

// `compile` gets the graph, and for each node that checks data the op that the user called.
GraphBackEnd::Runner compile_with(py::handle compile, const Graph& graph) {
  const InBackEnd inside;
  std::vector<std::string> checkers;
  for (const Node& node : graph.nodes) {
    if (node.op->checks_data) checkers.emplace_back(node.origin->name);
  }
  const Compiled described{std::make_shared<Function>(graph), {}, graph.inputs.size()};
  return [compiled = shared(compile(described, checkers)), &device = *graph.device,
          types = graph.types(graph.outputs)](const Tensors& inputs) {
    const InBackEnd running;
    return run(*compiled, inputs, device, types);
  };
}

// Plugins are never closed, so the objects are kept for good.
const Plugin& graph_plugin(const Plugin& host, const std::string& name, py::object back_end,
                           py::object compile) {
  const py::handle kept = back_end.release();
  GraphBackEnd graphs{.host_ops = kept.attr("host_ops").cast<std::set<std::string>>(),
                      .compile = std::bind_front(compile_with, compile.release())};
  for (const auto& [op, dtypes] : py::dict(kept.attr("ops"))) {
    for (const py::handle dtype : dtypes)
      graphs.ops[op.cast<std::string>()].insert(dtype_from_code(dtype.attr("code").cast<int>()));
  }
  const auto report = [kept] {
    const InBackEnd inside;
    return kept.attr("report")().cast<std::string>();
  };
  const Plugin& plugin = mirrored::make_plugin(host, {name, report});
  GraphBackEnd::add(plugin, std::move(graphs));
  return plugin;
}

}  // namespace

void bind_graph_back_ends(py::module_& module) {
  module.def("graph_plugin", graph_plugin, py::return_value_policy::reference);
}

}  // namespace mindcore::python
