// The ops that take indices. CANN does not check indices, so other operators do that first: they
// note a bad one in the stream's record, which the host reads at its next wait, and make it
// harmless.
#include <utility>

#include "device/ascend/kernels.h"

namespace mindcore::ascend {
namespace {

// As the host reads it. The site is 0 while all is well, and else names the op and the axis's size.
struct Fault {
  int64_t site;
  int64_t index;
};
constexpr std::array kCheckingOps = {"gather", "scatter", "cross_entropy"};
constexpr int64_t kGathers = 0, kScatters = 1, kPicksLabels = 2, kOpCount = kCheckingOps.size();

// The two numbers of this stream's Fault. The caller holds the mutex.
Array fault_record(bool will_write) {
  const Queue& queue = Queue::current();
  if (queue.stream == nullptr) return Array::temporary(MC_INT64, {2});
  IndexChecks::Record& record = queue.npu.index_checks().records[queue.stream];
  Array fault{Operand::dense(MC_INT64, {2}), record.address};
  if (record.address == 0) {
    fault.address = queue.npu.allocator().allocate(sizeof(Fault), *queue.stream);
    fill(fault, 0);
    record.address = fault.address;
  }
  record.is_unread = record.is_unread || will_write;
  return fault;
}

struct Checked {
  Array index;  // from 0, where it is good
  Array is_bad;
};

// The results have size 1 along the axes over which the index is broadcast, as an embedding's is.
Checked check_indices(int64_t op, Array index, int64_t size, bool wraps) {
  for (int64_t axis = 0; axis < index.rank(); ++axis) {
    if (index.strides[axis] == 0) index.shape[axis] = 1;
  }
  index = made_dense(converted(index, MC_INT64));
  const Array limit = constant(index, size);
  const Array least = constant(index, wraps ? -size : 0);
  const Array is_bad =
      compare(aclnn::kLess, index, least) | compare(aclnn::kGreaterEqual, index, limit);

  const Array all = reshaped(index, {index.size()});
  const Array lowest = reduce(MC_REDUCE_MIN, all, {0});
  const Array highest = reduce(MC_REDUCE_MAX, all, {0});
  const Array is_too_high = compare(aclnn::kGreaterEqual, highest, limit);
  const Array found = filled(MC_INT64, {2}, 1 + op + kOpCount * size);
  const Array culprit = found.slice(0, 1, 1);
  where(is_too_high, highest, lowest, &culprit);
  const Array any_is_bad = is_too_high | compare(aclnn::kLess, lowest, least);
  {
    const std::lock_guard lock(Queue::current().npu.index_checks().mutex);
    const Array fault = fault_record(true);
    where(any_is_bad & compare(aclnn::kEqual, fault.slice(0, 0, 1), 0), found, fault, &fault);
  }
  if (wraps) index = where(compare(aclnn::kLess, index, 0), index + limit, index);
  return {index, is_bad};
}

// aclnnScatter does not say which of several stores to an element wins. So all but the last, and
// those with a bad index, go to a spare element at the end of the axis.
void scatter_stores(const Work& work, const Checked& checked) {
  const Array x = as_signed(work.in[0]);
  const int64_t axis = work.node.integer("axis");
  const int64_t size = x.shape[axis];
  Array updates = as_signed(work.in[2]);
  const int64_t count = updates.shape[axis];
  const Array spare = constant(checked.index, size);
  Array index = where(checked.is_bad, spare, checked.index);
  if (count > 1) {
    Sizes shape = index.shape;
    shape[axis] = count;
    const Array sorted = Array::temporary(MC_INT64, shape);
    const Array order = Array::temporary(MC_INT64, shape);
    aclnn::kSort(index.broadcast_to(shape), true, axis, false, sorted, order);
    const Array earlier = sorted.slice(axis, 0, count - 1);
    where(compare(aclnn::kEqual, earlier, sorted.slice(axis, 1, count - 1)), spare, earlier,
          &earlier);
    index = sorted;
    updates = gather(updates, axis, order.broadcast_to(updates.shape));
  }
  Sizes shape = x.shape;
  ++shape[axis];
  const Array longer = Array::temporary(x.dtype, shape);
  assign(longer.slice(axis, 0, size), x);
  aclnn::kScatter(longer, axis, index.broadcast_to(updates.shape), updates, aclnn::kReplace,
                  longer);
  assign(as_signed(work.out[0]), longer.slice(axis, 0, size));
}

void scatter_sums(const Work& work, const Checked& checked) {
  const Array x = widened(as_signed(work.in[0]));
  const Array given = widened(as_signed(work.in[2]));
  const Array updates = where(checked.is_bad, constant(given, 0), given);
  const Array index = where(checked.is_bad, constant(checked.index, 0), checked.index);
  const Array y = as_signed(work.out[0]);
  const Array sums = result_in(&y, x.dtype, x.shape);
  aclnn::kScatterAdd(x, work.node.integer("axis"), index.broadcast_to(updates.shape), updates,
                     sums);
  store(y, sums);
}

Checked check_indices(int64_t op, const Work& work) {
  return check_indices(op, work.in[1], work.in[0].shape[work.node.integer("axis")],
                       work.node.integer("wrap") != 0);
}

}  // namespace

void run_gather(const Work& work) {
  const Checked checked = check_indices(kGathers, work);
  const Array& y = work.out[0];
  if (work.in[0].size() == 0) return fill(y, 0);
  const Array index = where(checked.is_bad, constant(checked.index, 0), checked.index);
  gather(work.in[0], work.node.integer("axis"), index.broadcast_to(y.shape), &y);
}

void run_scatter(const Work& work) {
  if (work.in[1].size() == 0) return store(work.out[0], work.in[0]);
  const Checked checked = check_indices(kScatters, work);
  (work.node.integer("accumulate") != 0 ? scatter_sums : scatter_stores)(work, checked);
}

void run_cross_entropy(const Work& work) {
  const Array logits = widened(work.in[0]);
  const Array losses = reshaped(work.out[0], {logits.shape[0], 1});
  if (work.in[1].dtype == MC_UINT64) fail(MC_UNSUPPORTED, "a large label would wrap");
  const Array labels = reshaped(converted(work.in[1], MC_INT64), losses.shape);
  const Array first = constant(labels, 0);
  const Array is_ignored = compare(aclnn::kEqual, labels, work.node.integer("ignore_index"));
  const Checked checked =
      check_indices(kPicksLabels, where(is_ignored, first, labels), logits.shape[1], false);
  if (logits.size() == 0) return fill(losses, 0);
  const Array scores = Array::temporary(logits.dtype, logits.shape);
  aclnn::kLogSoftmax(logits, 1, scores);
  const Array zero = constant(scores, 0);
  const Array picked = gather(scores, 1, where(checked.is_bad, first, checked.index));
  where(is_ignored, zero, zero - picked, &losses);
}

void run_checks_passed(const Work& work) {
  const std::lock_guard lock(Queue::current().npu.index_checks().mutex);
  const Array site = reshaped(fault_record(false).slice(0, 0, 1), {});
  compare(aclnn::kEqual, site, constant(site, 0), work.out.data());
}

void raise_bad_index(Npu& npu) {
  const std::lock_guard lock(npu.index_checks().mutex);
  for (auto& [stream, record] : npu.index_checks().records) {
    if (!std::exchange(record.is_unread, false)) continue;
    Fault fault{};
    stream->copy_with_host(&fault, pointer_to(record.address), sizeof fault, kDeviceToHost);
    if (fault.site == 0) continue;
    const Fault none{};
    stream->copy_with_host(pointer_to(record.address), &none, sizeof none, kHostToDevice);
    fail(MC_INDEX_ERROR, kCheckingOps.at((fault.site - 1) % kOpCount), ": index ", fault.index,
         " is out of range for an axis of size ", (fault.site - 1) / kOpCount);
  }
}

}  // namespace mindcore::ascend
