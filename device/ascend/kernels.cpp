// Which function serves which op, and those that are a line or two.
#include "device/ascend/kernels.h"

namespace mindcore::ascend {
namespace {

void run_copy(const Work& work) { store(work.out[0], work.in[0]); }

template <McOpcode reduction>
void run_reduction(const Work& work) {
  const Array& x = work.in[0];
  const Array& y = work.out[0];
  if (x.size() == 0) return fill(y, reduction == MC_REDUCE_PROD ? 1 : 0);
  const bool is_exact = reduction == MC_REDUCE_MAX || reduction == MC_REDUCE_MIN;
  store(y, reduce(reduction, is_exact ? with_wide_integers(x) : widened(x),
                  work.node.integers("axes"), &y));
}

void run_cumsum(const Work& work) {
  const Array x = widened(work.in[0]);
  const Array sums = result_in(work.out.data(), x.dtype, x.shape);
  aclnn::kCumsum(x, work.node.integer("axis"), x.dtype, sums);
  store(work.out[0], sums);
}

// aclnnSort lacks Float64 and UInt64, whose bits give Int64 keys of the same order.
Array sort_keys(const Array& x) {
  if (x.dtype != MC_FLOAT64 && x.dtype != MC_UINT64) return widened(x);
  const Array bits = x.viewed_as(MC_INT64);
  if (x.dtype == MC_UINT64) return bits ^ constant(bits, INT64_MIN);
  const Array greatest = constant(bits, INT64_MAX);
  const Array size = bits & greatest;
  return where(is_nan(x), greatest,
               where(compare(aclnn::kLess, bits, 0), apply(aclnn::kNeg, size), size));
}

void run_argsort(const Work& work) {
  const Array x = sort_keys(work.in[0]);
  const int64_t axis = work.node.integer("axis");
  const Array order = result_in(work.out.data(), MC_INT64, x.shape);
  aclnn::kSort(x, true, axis, work.node.integer("descending") != 0,
               Array::temporary(x.dtype, x.shape), order);
  store(work.out[0], order.slice(axis, 0, work.node.integer("count")));
}

void run_concat(const Work& work) {
  const int64_t axis = work.node.integer("axis");
  int64_t start = 0;
  for (const Array& part : work.in) {
    assign(work.out[0].slice(axis, start, part.shape[axis]), part);
    start += part.shape[axis];
  }
}

void run_update_slice(const Work& work) {
  const Array& update = work.in[1];
  Array window = work.out[0];
  store(window, work.in[0]);
  for (int64_t axis = 0; axis < window.rank(); ++axis) {
    window = window.slice(axis, work.node.integers("start")[axis], update.shape[axis],
                          work.node.integers("step")[axis]);
  }
  assign(window, update);
}

void run_iota(const Work& work) { iota(work.out[0].size(), work.out.data()); }

template <const auto& op>
void run_along_axis(const Work& work) {
  op(work.in[0], work.node.integer("axis"), work.out[0]);
}

void run_softmax_grad(const Work& work) {
  aclnn::kSoftmaxBackward(work.in[0], work.in[1], work.node.integer("axis"), work.out[0]);
}

void run_gelu(const Work& work) {
  aclnn::kGelu(work.in[0], work.node.integer("approximate") != 0 ? 1 : 0, work.out[0]);
}

void run_gelu_grad(const Work& work) {
  aclnn::kGeluBackward(work.in[0], work.in[1],
                       work.node.integer("approximate") != 0 ? "tanh" : "none", work.out[0]);
}

using Runner = void (*)(const Work&);

Runner runner_of(const std::string& op) {
  static const auto* const kRunners = new std::map<std::string_view, Runner>{
      {"copy", run_copy},
      {"cast", run_copy},
      {"reduce_sum", run_reduction<MC_REDUCE_SUM>},
      {"reduce_prod", run_reduction<MC_REDUCE_PROD>},
      {"reduce_max", run_reduction<MC_REDUCE_MAX>},
      {"reduce_min", run_reduction<MC_REDUCE_MIN>},
      {"cumsum", run_cumsum},
      {"argsort", run_argsort},
      {"concat", run_concat},
      {"update_slice", run_update_slice},
      {"gather", run_gather},
      {"scatter", run_scatter},
      {"cross_entropy", run_cross_entropy},
      {"checks_passed", run_checks_passed},
      {"iota", run_iota},
      {"random_bits", run_random_bits},
      {"matmul", run_matmul},
      {"conv", run_convolution},
      {"conv_grad_input", run_convolution},
      {"conv_grad_weight", run_convolution},
      {"max_pool", run_max_pool},
      {"max_pool_grad", run_max_pool_grad},
      {"sum_pool", run_sum_pool},
      {"sum_pool_grad", run_sum_pool_grad},
      {"softmax", run_along_axis<aclnn::kSoftmax>},
      {"log_softmax", run_along_axis<aclnn::kLogSoftmax>},
      {"softmax_grad", run_softmax_grad},
      {"gelu", run_gelu},
      {"gelu_grad", run_gelu_grad},
      {"normalize", run_normalize},
      {"normalize_grad", run_normalize_grad},
  };
  if (const auto found = kRunners->find(op); found != kRunners->end()) return found->second;
  if (opcode_of(op)) return run_elementwise;
  fail(MC_UNSUPPORTED, "Ascend has no kernel for ", op);
}

}  // namespace

void run_node(const Node& node, void* const* operands) {
  const Runner run = runner_of(node.op);
  const auto next = [&](const Operand& operand) {
    const Address address =
        operands == nullptr ? Array::temporary(operand.dtype, {}).address : address_of(*operands++);
    return Array{operand, address};
  };
  Work work{node};
  for (const Operand& input : node.inputs) work.in.push_back(without_negative_strides(next(input)));
  for (const Operand& output : node.outputs) work.out.push_back(next(output));
  run(work);
}

}  // namespace mindcore::ascend
