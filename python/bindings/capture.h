// Traces one call of a Python function, and turns its reads and writes of existing tensors into
// the graph's inputs and outputs.
#pragma once

#include <optional>
#include <unordered_map>

#include "ccsrc/function.h"
#include "mindcore/trace.h"
#include "python/bindings/handle.h"

namespace mindcore::python {

// What a capture leaves behind. It holds no Python object, so it cannot be part of a cycle.
struct Compiled {
  // `tensors` are the arguments, then the hidden inputs. Stores the updates and gives the results,
  // or None if an update would have to show through another input. If the call takes another path
  // than the traced one, it gives the ordinal and the value of the first decision that differs.
  py::object call(const py::sequence& tensors) const;

  // False if one of them has moved since the capture.
  bool is_beside(const py::list& tensors) const;

  std::shared_ptr<Function> function;
  std::vector<Update> updates;
  size_t argument_count;
};

class Capture {
 public:
  static Capture* current();

  // `on_give_up` is told why, while the user's code is still on the stack.
  Capture(const py::sequence& arguments, py::object on_give_up);
  Capture(const Capture&) = delete;
  Capture& operator=(const Capture&) = delete;
  ~Capture();

  bool is_recording() const { return trace_.has_value(); }
  // What the function must be called with in place of its arguments.
  py::list proxies() const;
  py::list hidden_inputs() const;

  // Absent or false for a handle that needs no help: a view, or one made during the capture.
  Tensor read(py::handle object);
  bool write(py::handle object, const Tensor& value);

  // A graph runs on one device: the first that the function uses. Another one ends the capture.
  bool admit(const Device& device);

  // The value of a one-element tensor as an Int64, on which the rest of the graph then depends.
  int64_t decide(py::handle object);
  bool communicates() const;  // whether the graph has a collective so far
  const std::vector<int64_t>& decisions() const { return decisions_; }
  py::object on_decision = py::none();  // is called while the user's code is on the stack
  bool holds(py::handle object) const { return slot_of_.contains(object.ptr()); }
  Trace& trace();
  // Ends the capture, and drops its writes.
  void close();

  // Runs what has been recorded, stores its writes, and lets the function carry on eagerly.
  // Inside a Body that would be wrong, so there it raises BodyObstacle.
  void give_up(const std::string& reason);

  bool stores_writes = true;  // or else even running eagerly leaves existing tensors as they are

  // After the function returns: seal(), then either run_eagerly() or finish().
  void seal(const py::sequence& results);
  // True if the function has kept a tensor or an argument somewhere.
  bool has_leaks() const;
  py::list run_eagerly();
  Compiled finish(const std::string& dump_folder);

 private:
  // An existing tensor that the function uses: an argument's proxy, or a hidden input.
  struct Slot {
    py::object object;
    Tensor value;  // symbolic; dropped by seal(), so that only leaks keep such tensors alive
    uint64_t input_id;
    ValueId sealed_value = -1;
    bool written = false;
  };
  struct Aliases {
    int slots = 0;
    bool written = false;
  };

  Slot& add_slot(py::object object, const Tensor& concrete);

  py::object on_give_up_;
  Graph graph_;
  Tensors inputs_;
  size_t argument_count_;
  std::vector<int64_t> decisions_;
  std::vector<Slot> slots_;  // in the order of the graph's inputs
  std::unordered_map<PyObject*, size_t> slot_of_;
  std::unordered_map<PyObject*, Aliases> roots_;
  std::optional<Trace> trace_;
};

// While it lives, this thread's ops run at once, and neither its capture nor a tape sees them.
class OutsideGraph {
 public:
  OutsideGraph();
  OutsideGraph(const OutsideGraph&) = delete;
  OutsideGraph& operator=(const OutsideGraph&) = delete;
  ~OutsideGraph();

 private:
  Capture* paused_;
  ScopedRecorders unrecorded_;
};

}  // namespace mindcore::python
