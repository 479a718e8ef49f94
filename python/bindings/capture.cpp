#include "python/bindings/capture.h"

#include <pybind11/stl.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "ccsrc/routines.h"
#include "ops/ops.h"
#include "python/bindings/bodies.h"
#include "python/bindings/claims.h"
#include "python/bindings/sources.h"
#include "python/bindings/streams.h"

namespace mindcore::python {
namespace {

thread_local Capture* current_capture = nullptr;

constexpr const char* kWritesAnAlias = "it writes to a tensor that it also gets under another name";

constexpr int64_t kMostDecisions = 64;

PyObject* body_obstacle = nullptr;
uint64_t main_thread = 0;

// Only the main thread runs signal handlers, and taking the GIL in every round would be slow.
void check_signals() {
  using Clock = std::chrono::steady_clock;
  static Clock::time_point next_check;
  if (PyThread_get_thread_ident() != main_thread || Clock::now() < next_check) return;
  next_check = Clock::now() + std::chrono::milliseconds(20);
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// Also if it holds one.
bool is_collective(const Node& node) {
  const auto holds_one = [](const Graph& graph) {
    return std::ranges::any_of(graph.nodes, is_collective);
  };
  const Routine* routine = node.attrs.routine().get();
  if (const auto* branch = dynamic_cast<const Branch*>(routine))
    return holds_one(branch->if_true()) || holds_one(branch->if_false());
  if (const auto* loop = dynamic_cast<const Loop*>(routine))
    return holds_one(loop->test()) || holds_one(loop->body());
  return node.op->communicates;
}

// None if the caller must read the value on the host.
py::object decide(py::handle tensor) {
  const Tensor value = read(tensor);
  Capture* capture = Capture::current();
  if (capture == nullptr || !value.is_symbolic() || value.batch() != nullptr) return py::none();
  if (Body::current() != nullptr) {
    capture->give_up("Python branches on a tensor's value");
  } else if (capture->communicates()) {  // Starting over on another path would repeat that.
    capture->give_up("it branches on a tensor's value after a collective; ops.where does not");
  } else if (std::ssize(capture->decisions()) == kMostDecisions) {
    capture->give_up(str("it branches on tensors' values more than ", kMostDecisions,
                         " times in a call; ops.while_loop has no such limit"));
  } else {
    return py::int_(capture->decide(tensor));
  }
  return py::none();
}

py::object outside_graph(const py::function& function) {
  const OutsideGraph outside;
  return function();
}

}  // namespace

OutsideGraph::OutsideGraph() : paused_(std::exchange(current_capture, nullptr)) {}

OutsideGraph::~OutsideGraph() { current_capture = paused_; }

Capture* Capture::current() { return current_capture; }

Capture::Capture(const py::sequence& arguments, py::object on_give_up)
    : on_give_up_(std::move(on_give_up)), argument_count_(arguments.size()) {
  if (current_capture != nullptr) fail(MC_RUNTIME_ERROR, "this thread is tracing already");
  std::vector<py::object> proxies;
  for (const py::handle argument : arguments) proxies.push_back(make_proxy(argument));
  if (!proxies.empty()) admit(last_value(proxies[0]).device());
  trace_.emplace(graph_);
  for (const py::object& proxy : proxies) add_slot(proxy, last_value(proxy));
  current_capture = this;
}

Capture::~Capture() { close(); }

void Capture::close() {
  if (current_capture == this) current_capture = nullptr;
  trace_.reset();
}

Trace& Capture::trace() {
  if (!trace_) fail(MC_RUNTIME_ERROR, "the capture has ended");
  return *trace_;
}

Capture::Slot& Capture::add_slot(py::object object, const Tensor& concrete) {
  require(&concrete.device() == graph_.device, "jit: the arguments are on different devices, ",
          graph_.device->name(), " and ", concrete.device().name());
  inputs_.push_back(concrete);
  ++roots_[root_of(object).ptr()].slots;
  slot_of_[object.ptr()] = slots_.size();
  const Tensor input = trace().add_input(concrete.type());
  return slots_.emplace_back(Slot{std::move(object), input, input.id()});
}

py::list Capture::proxies() const {
  py::list objects;
  for (size_t i = 0; i < argument_count_; ++i) objects.append(slots_[i].object);
  return objects;
}

py::list Capture::hidden_inputs() const {
  py::list objects;
  for (size_t i = argument_count_; i < slots_.size(); ++i) objects.append(slots_[i].object);
  return objects;
}

Tensor Capture::read(py::handle object) {
  if (const auto known = slot_of_.find(object.ptr()); known != slot_of_.end())
    return slots_[known->second].value;
  const Handle& handle = handle_of(object);
  if (handle.base || !handle.value.is_concrete() || !admit(handle.value.device())) return {};
  if (!roots_[object.ptr()].written)
    return add_slot(py::reinterpret_borrow<py::object>(object), handle.value).value;
  give_up(kWritesAnAlias);
  return {};
}

bool Capture::write(py::handle object, const Tensor& value) {
  if (!read(object)) return false;
  Aliases& aliases = roots_[root_of(object).ptr()];
  if (aliases.slots > 1) {
    give_up(kWritesAnAlias);
    return false;
  }
  Slot& slot = slots_[slot_of_.at(object.ptr())];
  slot.value = value;
  // A Body undoes its writes with the value that was there.
  slot.written = aliases.written = value.id() != slot.input_id;
  return true;
}

bool Capture::admit(const Device& device) {
  if (graph_.values.empty()) {
    // If it were raised in mid-trace, the writes before it would stand, bad data and all.
    confirm_checks(device);
    graph_.device = &device;
  }
  if (graph_.device == &device) return true;
  give_up(str("it uses both ", graph_.device->name(), " and ", device.name()));
  return false;
}

bool Capture::communicates() const { return std::ranges::any_of(graph_.nodes, is_collective); }

int64_t Capture::decide(py::handle object) {
  const Tensor number = ops::reshape(ops::cast(python::read(object), DType::kInt64), {});
  const auto value = static_cast<int64_t>(element_bits(trace().peek(number, inputs_)));
  apply_routine(std::make_shared<Expectation>(std::ssize(decisions_), value), {number});
  decisions_.push_back(value);
  if (!on_decision.is_none()) on_decision();
  return value;
}

void Capture::give_up(const std::string& reason) {
  if (Body::current() != nullptr) {
    PyErr_SetString(body_obstacle, reason.c_str());
    throw py::error_already_set();
  }
  run_eagerly();
  on_give_up_(reason);
}

void Capture::seal(const py::sequence& results) {
  const Tensors values = read_all(results);
  if (!is_recording()) return;  // Reading a result can give up too.
  graph_.outputs = trace().values_of(values);
  for (Slot& slot : slots_) slot.sealed_value = trace().value_of(std::exchange(slot.value, {}));
}

bool Capture::has_leaks() const {
  const auto is_kept = [](const Slot& slot) { return slot.object.ref_count() > 1; };
  return (trace_ && trace_->has_live_tensors()) ||
         std::any_of(slots_.begin(), slots_.begin() + static_cast<int64_t>(argument_count_),
                     is_kept);
}

py::list Capture::run_eagerly() {
  const Tensors results = trace().tensors(graph_.outputs);
  for (Slot& slot : slots_) {
    if (!slot.value) slot.value = trace().tensor(slot.sealed_value);
  }
  current_capture = nullptr;
  try {
    trace().materialize(inputs_);
  } catch (...) {
    close();
    throw;
  }
  close();
  inputs_.clear();
  if (!stores_writes) return wrap_all(results);
  // Even an unchanged slot takes its traced value, which is the one that open tapes know.
  for (Slot& slot : slots_) {
    const Tensor value = std::exchange(slot.value, {});
    if (slot.written) {
      python::write(slot.object, value);
    } else if (Handle& handle = handle_of(slot.object); handle.value.storage() == value.storage()) {
      handle.value = value;  // unless another thread has written to it meanwhile
    }
  }
  return wrap_all(results);
}

Compiled Capture::finish(const std::string& dump_folder) {
  trace();
  close();
  std::vector<Update> updates;
  for (size_t i = 0; i < slots_.size(); ++i) {
    if (!slots_[i].written) continue;
    updates.push_back({i, graph_.outputs.size()});
    graph_.outputs.push_back(slots_[i].sealed_value);
  }
  inputs_.clear();
  wait_quietly(*graph_.device);  // for the constants, which later calls read on any stream
  return {std::make_shared<Function>(std::move(graph_), updates, CompileOptions{dump_folder}),
          updates, argument_count_};
}

py::object Compiled::call(const py::sequence& tensors) const {
  const size_t count = function->graph().inputs.size();
  require(tensors.size() == count, "the graph takes ", count, " tensors, but got ", tensors.size());
  std::vector<py::object> objects;
  objects.reserve(count);
  for (const py::handle tensor : tensors)
    objects.push_back(py::reinterpret_borrow<py::object>(tensor));

  // While it waits for one tensor, another thread may claim one that it has passed.
  while (std::ranges::any_of(objects, [](py::handle object) {
    return wait_until_unclaimed(handle_of(root_of(object)));
  })) {
  }

  // Hidden inputs are distinct, so every alias involves an argument.
  std::unordered_map<PyObject*, int> sharers;
  for (size_t i = 0; i < count && !updates.empty(); ++i) {
    PyObject* root = root_of(objects[i]).ptr();
    if (i < argument_count || sharers.contains(root)) ++sharers[root];
  }
  std::vector<bool> given_up(count);
  std::vector<Handle*> written;
  for (const Update& update : updates) {
    const auto shared = sharers.find(root_of(objects[update.input]).ptr());
    if (shared != sharers.end() && shared->second > 1) return py::none();
    given_up[update.input] = may_overwrite(objects[update.input]);
    written.push_back(&handle_of(root_of(objects[update.input])));
  }

  const Tensors inputs = read_all(tensors);
  const ScopedClaim claim(std::move(written));
  Tensors outputs;
  const auto source = scope_of_caller();
  try {
    const ReleasedGil released;
    outputs = function->call(inputs, given_up);
  } catch (const OtherPath& other) {
    return py::make_tuple(other.ordinal, other.value);
  }
  // The function has kept bad data out of its updates, so there is nothing to wait for.
  for (const Update& update : updates) commit(objects[update.input], outputs[update.output]);
  outputs.resize(outputs.size() - updates.size());
  return wrap_all(outputs);
}

bool Compiled::is_beside(const py::list& tensors) const {
  for (const py::handle tensor : tensors) {  // NOLINT(readability-use-anyofallof)
    if (&device_of(tensor) != function->graph().device) return false;
  }
  return true;
}

void bind_capture(py::module_& module) {
  // No Exception, so that a handler in the user's function does not take it.
  body_obstacle = PyErr_NewException("mindcore._C.BodyObstacle", PyExc_BaseException, nullptr);
  module.attr("BodyObstacle") = py::handle(body_obstacle);
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<uint64_t>();
  set_interrupt_check(check_signals);
  module.def("decide", decide);
  module.def("outside_graph", outside_graph);
  module.def("is_tracing", [] { return Capture::current() != nullptr; });
  module.def("stop_tracing", [](const std::string& reason) {
    if (Capture* capture = Capture::current()) capture->give_up(reason);
  });
  py::class_<Compiled>(module, "Compiled")
      .def("call", &Compiled::call)
      .def("is_beside", &Compiled::is_beside)
      .def("has_same_graph", [](const Compiled& a, const Compiled& b) {
        return std::ranges::equal(a.updates, b.updates, {}, &Update::input, &Update::input) &&
               same_graph(a.function->graph(), b.function->graph());
      });
  py::class_<Capture>(module, "Capture")
      .def(py::init<const py::sequence&, py::object>())
      .def_property_readonly("is_recording", &Capture::is_recording)
      .def("proxies", &Capture::proxies)
      .def("hidden_inputs", &Capture::hidden_inputs)
      .def_readwrite("on_decision", &Capture::on_decision)
      .def("decisions", &Capture::decisions)
      .def("close", &Capture::close)
      .def("seal", &Capture::seal)
      .def("has_leaks", &Capture::has_leaks)
      .def_readwrite("stores_writes", &Capture::stores_writes)
      .def("run_eagerly", &Capture::run_eagerly)
      .def("finish", &Capture::finish);
}

}  // namespace mindcore::python
