// Converts between the IR and the plain tuples of mindcore/aot/graphs.py, which files store.
#include <pybind11/stl.h>

#include <algorithm>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "ccsrc/passes/passes.h"
#include "ccsrc/routines.h"
#include "mindcore/apply.h"
#include "ops/custom_gradient.h"
#include "ops/registry.h"
#include "python/bindings/capture.h"
#include "python/bindings/dims.h"
#include "python/bindings/op_call.h"
#include "python/bindings/streams.h"

namespace mindcore::python {
namespace {

// A bprop is Python code, which no file holds. With this number, differentiating it raises.
constexpr int64_t kLostRule = -1;

enum NodeField : uint8_t { kOp, kInputs, kOutputs, kAttributes, kData, kGraphs };

const Op* op_named(std::string_view name) {
  static const auto by_name = [] {
    std::unordered_map<std::string_view, const Op*> ops;
    for (const Op* op : ops::all_ops()) ops[op->name] = op;
    return ops;
  }();
  const auto found = by_name.find(name);
  return found == by_name.end() ? nullptr : found->second;
}

py::dict describe(const Attrs& attrs) {
  py::dict values;
  for (const Attr& attr : attrs) {
    if (attr.kind == Attr::Kind::kReal) {
      values[attr.name] = attr.real;
    } else if (attr.kind == Attr::Kind::kInteger) {
      values[attr.name] = attr.integers[0];
    } else {
      values[attr.name] = to_tuple(attr.integers);
    }
  }
  return values;
}

py::bytes elements_of(const Tensor& constant) {
  if (!constant) return {};
  py::bytes elements(nullptr, constant.type().bytes());
  constant.copy_to_host(PyBytes_AS_STRING(elements.ptr()));
  return elements;
}

py::tuple describe(Graph graph);

// The name under which a node is stored, and the graphs that it holds.
std::pair<const char*, py::tuple> identify(const Node& node) {
  const Routine* routine = node.attrs.routine().get();
  if (const auto* branch = dynamic_cast<const Branch*>(routine))
    return {"branch", py::make_tuple(describe(branch->if_true()), describe(branch->if_false()))};
  if (const auto* loop = dynamic_cast<const Loop*>(routine))
    return {"loop", py::make_tuple(describe(loop->test()), describe(loop->body()))};
  require(dynamic_cast<const Pullback*>(routine) == nullptr,
          "it differentiates ops.cond or ops.while_loop; use ops.where or a Python loop there, or "
          "store the function itself and differentiate it after loading");
  require(node.constant || node.op == &ops::kCustomGradient || op_named(node.op->name) == node.op,
          "a file cannot hold its op ", node.op->name);
  return {node.op->name, py::tuple()};
}

py::tuple describe(Graph graph) {
  passes::remove_dead_code(graph);
  std::vector<ValueId> numbers(graph.values.size());
  ValueId count = 0;
  const auto define = [&](const std::vector<ValueId>& values) {
    py::list types;
    for (const ValueId value : values) {
      numbers[value] = count++;
      types.append(
          py::make_tuple(static_cast<int>(graph.type(value).dtype), to_tuple(graph.shape(value))));
    }
    return types;
  };
  const auto renumbered = [&](std::vector<ValueId> values) {
    for (ValueId& value : values) value = numbers[value];
    return values;
  };
  const py::list inputs = define(graph.inputs);
  py::list nodes;
  for (const Node& node : graph.nodes) {
    const auto [name, graphs] = identify(node);
    const py::dict attributes =
        node.op == &ops::kCustomGradient ? py::dict() : describe(node.attrs);
    nodes.append(py::make_tuple(name, renumbered(node.inputs), define(node.outputs), attributes,
                                elements_of(node.constant), graphs));
  }
  return py::make_tuple(inputs, nodes, renumbered(graph.outputs));
}

TensorTypes to_types(py::handle described) {
  TensorTypes types;
  for (const py::handle type : described) {
    const auto [code, shape] = type.cast<std::pair<int64_t, py::tuple>>();
    types.push_back({dtype_from_code(code), to_dims(shape)});
    try {
      element_count(types.back().shape);
    } catch (const Error& error) {
      fail(MC_VALUE_ERROR, error.what());  // The file is at fault, and not the memory.
    }
  }
  return types;
}

Attrs to_attrs(const Op& op, const py::dict& described) {
  Attrs attrs;
  for (const auto& [key, value] : described) {
    const auto name = std::ranges::find(op.attr_names, key.cast<std::string>());
    require(name != op.attr_names.end(), op.name, " has no attribute ", std::string(py::repr(key)));
    if (py::isinstance<py::float_>(value)) {
      attrs.set({*name, value.cast<double>()});
    } else if (py::isinstance<py::tuple>(value)) {
      attrs.set({*name, to_dims(value)});
    } else {
      attrs.set({*name, value.cast<int64_t>()});
    }
  }
  return attrs;
}

Tensors pick(const Tensors& values, py::handle numbers) {
  Tensors picked;
  for (const size_t number : numbers.cast<std::vector<size_t>>()) {
    require(number < values.size(), "the value ", number, " is used before it is made");
    picked.push_back(values[number]);
  }
  return picked;
}

Graph build(const py::tuple& described);

Tensors apply_node(const py::tuple& node, const Tensors& inputs, const TensorTypes& types) {
  const auto name = node[kOp].cast<std::string>();
  const py::tuple graphs = node[kGraphs];
  const bool is_routine = name == "branch" || name == "loop";
  require(graphs.size() == (is_routine ? 2 : 0), "it cannot hold ", graphs.size(), " graphs");
  if (const Op* op = op_named(name)) return apply(*op, inputs, to_attrs(*op, node[kAttributes]));
  require(is_routine || name == kConstant.name || name == ops::kCustomGradient.name,
          "this mindcore has no op ", std::string(py::repr(node[kOp])));
  require(py::len(node[kAttributes]) == 0, "a ", name, " has no attributes");
  if (name == "branch")
    return apply_routine(std::make_shared<Branch>(build(graphs[0]), build(graphs[1])), inputs);
  if (name == "loop")
    return apply_routine(std::make_shared<Loop>(build(graphs[0]), build(graphs[1])), inputs);
  if (name == ops::kCustomGradient.name) {
    require(types.size() <= inputs.size(), "a ", name, " has an input for each output");
    const auto sources = inputs.begin() + std::ssize(types);
    return ops::with_custom_gradient(kLostRule, {inputs.begin(), sources}, {sources, inputs.end()});
  }
  const py::buffer_info data = py::buffer(node[kData]).request();
  require(inputs.empty() && types.size() == 1 && data.size * data.itemsize == types[0].bytes(),
          "a constant needs no inputs, one output, and its elements");
  return {constant(Tensor::from_host(Device::current(), types[0], data.ptr))};
}

// On the current device. Every node goes through apply(), so it is checked like a user's call.
Graph build(const py::tuple& described) {
  Graph graph;
  {
    Trace trace(graph);
    Tensors values;
    for (const TensorType& type : to_types(described[0])) values.push_back(trace.add_input(type));
    size_t position = 0;
    for (const py::handle item : described[1]) {
      const auto node = item.cast<py::tuple>();
      try {
        const TensorTypes types = to_types(node[kOutputs]);
        const Tensors outputs = apply_node(node, pick(values, node[kInputs]), types);
        require(std::ranges::equal(outputs, types, {}, &Tensor::type),
                "its outputs are not of the types that it states");
        values.insert(values.end(), outputs.begin(), outputs.end());
      } catch (const Error& error) {
        fail(MC_VALUE_ERROR, "node ", position, ": ", error.what());
      }
      ++position;
    }
    graph.outputs = trace.values_of(pick(values, described[2]));
  }
  return graph;
}

Compiled build_graph(const py::tuple& described, const std::vector<size_t>& updated_inputs,
                     size_t argument_count, const Device& device) {
  const DeviceScope scope(device);
  Graph graph = build(described);
  require(
      updated_inputs.size() <= graph.outputs.size() &&
          std::set(updated_inputs.begin(), updated_inputs.end()).size() == updated_inputs.size(),
      "it has more updates than outputs, or two for one input");
  std::vector<Update> updates;
  size_t output = graph.outputs.size() - updated_inputs.size();
  for (const size_t input : updated_inputs) {
    require(input < graph.inputs.size() &&
                graph.type(graph.inputs[input]) == graph.type(graph.outputs[output]),
            "an update does not fit the input ", input);
    updates.push_back({input, output++});
  }
  wait_quietly(device);  // for the constants, which later calls read on any stream
  return {std::make_shared<Function>(std::move(graph), updates), updates, argument_count};
}

}  // namespace

void bind_stored_graphs(py::module_& module) {
  module.def("describe_graph", [](const Compiled& compiled) {
    py::list updated_inputs;
    for (const Update& update : compiled.updates) updated_inputs.append(update.input);
    return py::make_tuple(describe(compiled.function->graph()), updated_inputs);
  });
  module.def("build_graph", build_graph);
  module.def("compile_graph", [](const Compiled& compiled) {
    const ReleasedGil released;
    compiled.function->compile_now();
  });
}

}  // namespace mindcore::python
