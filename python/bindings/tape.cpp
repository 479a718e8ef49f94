// The tape and its pullbacks, for grad, vjp, jvp and the Jacobians.
#include "mindcore/recomputation.h"
#include "ops/ops.h"
#include "python/bindings/capture.h"
#include "python/bindings/sources.h"

namespace mindcore::python {
namespace {

// A closed tape as the linear map from its outputs' cotangents to those of its sources.
class Pullback {
 public:
  // An absent output is zero.
  Pullback(std::shared_ptr<Tape> tape, Tensors outputs, Tensors sources)
      : tape_(std::move(tape)), outputs_(std::move(outputs)), sources_(std::move(sources)) {
    tape_->close();
    is_nested_ = !Recorders::current().tapes.empty() || !Batch::all_open().empty();
  }

  py::list run(const py::sequence& objects, bool last_time) {
    // In another call's graph our saved values would be constants, lost to enclosing transforms.
    if (is_nested_ && Capture::current() != nullptr && !is_traced())
      Capture::current()->give_up("it calls a vjp function that was made under grad or vmap");
    const Tensors seeds = checked_seeds(read_all_or_none(objects));
    Tensors gradients;
    {
      const auto source = scope_of_caller();
      const ReleasedGil released;
      gradients = last_time ? tape_->backward(outputs_, seeds, sources_)
                            : tape_->pull_back(outputs_, seeds, sources_);
      // One cotangent can reach several sources. Each handle gets a value of its own.
      for (Tensor& gradient : gradients)
        gradient = gradient ? apply_one(kIdentity, {gradient}) : gradient;
    }
    return wrap_all(gradients);
  }

  // The map from the sources' tangents to the outputs', which is the pullback of this pullback.
  // It uses this one up.
  Pullback transposed() {
    const ReleasedGil released;
    const auto tape = std::make_shared<Tape>(ops::accumulate);
    Tensors origins;
    for (const Tensor& output : outputs_) {
      const DeviceScope scope(output.device());
      origins.push_back(tape->watch_origin(output.type(), ops::zeros));
    }
    Tensors images = tape_->backward(outputs_, origins, sources_);
    return {tape, std::move(images), std::move(origins)};
  }

 private:
  bool is_traced() const { return std::ranges::any_of(sources_, &Tensor::is_symbolic); }

  Tensors checked_seeds(Tensors seeds) const {
    require(seeds.size() == outputs_.size(), "each output needs a seed");
    for (size_t i = 0; i < seeds.size(); ++i) {
      if (!seeds[i] || !outputs_[i]) continue;
      require(seeds[i].type() == outputs_[i].type(), "a seed must be ", outputs_[i].type());
      if (&seeds[i].device() == &outputs_[i].device()) continue;
      fail(MC_VALUE_ERROR, "grad: the result is on ", outputs_[i].device().name(),
           ", but its sensitivity on ", seeds[i].device().name());
    }
    return seeds;
  }

  std::shared_ptr<Tape> tape_;
  Tensors outputs_;
  Tensors sources_;
  bool is_nested_;
};

}  // namespace

void bind_tape(py::module_& module) {
  py::class_<Pullback>(module, "Pullback")
      .def("run", &Pullback::run, py::arg("seeds"), py::arg("last_time") = false)
      .def("transposed", &Pullback::transposed);
  py::class_<Tape, std::shared_ptr<Tape>>(module, "Tape")
      .def(py::init([] { return std::make_shared<Tape>(ops::accumulate); }))
      .def("close", &Tape::close)
      .def("watch",
           [](Tape& tape, py::handle tensor) {
             const Tensor value = read(tensor);
             tape.watch(value);
             return wrap(value);
           })
      .def("pullback", [](const std::shared_ptr<Tape>& tape, const py::sequence& outputs,
                          const py::sequence& sources) {
        Tensors output_values = read_all(outputs);
        Pullback pullback(tape, std::move(output_values), read_all(sources));
        return pullback;
      });
  module.def("mark_recomputation", [](bool opens) {
    apply(kRecomputeMark, {}, {{"opens", opens}});
  });
}

}  // namespace mindcore::python
