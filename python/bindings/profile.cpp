// Hands a Profile to mindcore.profiler, as tuples.
#include "mindcore/profile.h"

#include <array>

#include "ops/ops.h"
#include "python/bindings/op_call.h"

namespace mindcore::python {
namespace {

py::object text_of(const std::string& bytes) {
  return owned(PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogatepass"));
}

py::tuple operands_of(const TensorTypes& types) {
  py::list operands;
  for (const TensorType& type : types)
    operands.append(py::make_tuple(str(type.dtype), to_tuple(type.shape)));
  return {operands};
}

py::tuple fused_ops_of(const KernelSummary& kernel) {
  // In the order of McOpcode, from MC_CAST.
  constexpr std::array kNames = {"cast", "reduce_sum", "reduce_prod", "reduce_max", "reduce_min"};
  py::list names;
  for (const McOpcode opcode : kernel.opcodes) {
    if (opcode > MC_BEFORE_ELEMENTWISE) {
      names.append(ops::elementwise_op(opcode).name);
    } else if (opcode >= MC_CAST) {
      names.append(kNames.at(opcode - MC_CAST));
    }
  }
  return {names};
}

py::tuple attributes_of(const Attrs& attrs) {
  py::list items;
  for (const Attr& attr : attrs) {
    py::object value = to_tuple(attr.integers);
    if (attr.kind == Attr::Kind::kInteger) value = py::int_(attr.integers[0]);
    if (attr.kind == Attr::Kind::kReal) value = py::float_(attr.real);
    items.append(py::make_tuple(attr.name, value));
  }
  return {items};
}

// The fields of mindcore.profiler.Kernel, then the calls and the seconds.
py::tuple describe(const Profile::Row& row) {
  const KernelSummary& kernel = *row.kernel;
  const Source unknown;
  const Source& source = row.source != nullptr ? *row.source : unknown;
  const py::tuple fields = py::make_tuple(
      kernel.op.name, kernel.origin.name, fused_ops_of(kernel), kernel.device.name(),
      operands_of(kernel.inputs), operands_of(kernel.outputs), attributes_of(kernel.attrs),
      kernel.bytes, text_of(source.cell), text_of(source.file), source.line, source.is_backward());
  return py::make_tuple(fields, row.calls, row.seconds);
}

}  // namespace

void bind_profile(py::module_& module) {
  module.def("start_profile", Profile::start);
  module.def("stop_profile", [] {
    const Profile profile = Profile::stop();
    py::list rows;
    for (const Profile::Row& row : profile.rows) rows.append(describe(row));
    static_assert(sizeof(Profile::Span) == 24, "Python reads two int32 and two doubles");
    const auto* spans = reinterpret_cast<const char*>(profile.spans.data());
    return py::make_tuple(rows, py::bytes(spans, profile.spans.size() * sizeof(Profile::Span)));
  });
}

}  // namespace mindcore::python
