#include "device/ascend/array.h"

#include <unordered_map>
#include <utility>

namespace mindcore::ascend {
namespace {

constexpr int64_t kMostAxes = 8;
constexpr DTypes kNotOnFirstGeneration = kSetOf<MC_BFLOAT16, MC_UINT16, MC_UINT32, MC_UINT64>;

thread_local const Queue* current_queue = nullptr;

int format_of(int64_t rank, bool is_image) {
  constexpr int kAnyAxes = 2;
  constexpr std::array kImages = {47, 0, 30};  // NCL, NCHW, NCDHW
  return is_image && rank >= 3 ? kImages.at(rank - 3) : kAnyAxes;
}

}  // namespace

Queue::Queue(Npu& npu, Stream* stream) : npu(npu), stream(stream) { current_queue = this; }

Queue::~Queue() { current_queue = nullptr; }

const Queue& Queue::current() { return *current_queue; }

Array Array::temporary(McDType dtype, const Sizes& shape) {
  Array array{dense(dtype, shape)};
  const Queue& queue = Queue::current();
  if (queue.stream == nullptr) {
    array.address = next_tick() << 40;  // Nothing is there, but arrays are told apart by it.
    return array;
  }
  Allocator& allocator = queue.npu.allocator();
  array.address = allocator.allocate(array.bytes(), *queue.stream);
  array.owner = {pointer_to(array.address),
                 [&allocator](void* start) { allocator.deallocate(address_of(start)); }};
  return array;
}

Array Array::slice(int64_t axis, int64_t start, int64_t count, int64_t step) const {
  Array part = *this;
  part.address += start * strides[axis] * mc_item_size(dtype);
  part.shape[axis] = count;
  if (count > 1) part.strides[axis] *= step;
  return part;
}

Array Array::broadcast_to(const Sizes& wanted) const {
  if (shape == wanted) return *this;
  Array spread{expanded(std::ssize(wanted)), address, owner};
  spread.shape = wanted;
  return spread;
}

Array Array::viewed_as(McDType other) const {
  Array view = *this;
  view.dtype = other;
  return view;
}

Call::Phases Call::phases_of(const char* name) {
  static std::mutex mutex;
  static auto* const kKnown = new std::unordered_map<std::string_view, Phases>;
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = kKnown->try_emplace(name);
  if (is_new) {
    const Libraries& libraries = Libraries::operators();
    entry->second = {libraries.find(text("aclnn", name, "GetWorkspaceSize").c_str()),
                     libraries.find(text("aclnn", name).c_str())};
  }
  return entry->second;
}

Call::Call(const OperatorInfo& info) : info_(info), phases_(phases_of(info.name)) {
  if (phases_.plan == nullptr || phases_.execute == nullptr)
    fail(MC_UNSUPPORTED, "this release of CANN has no aclnn", info.name);
}

Call::~Call() {
  for (const auto& [argument, destroy] : owned_) destroy(argument);
}

Handle Call::own(Handle argument, int (*destroy)(Handle)) {
  if (argument == nullptr)
    fail(MC_RUNTIME_ERROR, "CANN cannot make an argument of aclnn", info_.name, recent_error());
  owned_.emplace_back(argument, destroy);
  return argument;
}

int Call::pass(McDType dtype) {
  constexpr std::array kCodes = {12, 2, 6, 3, 9, 4, 7, 8, 10, 1, 27, 0, 11};
  return kCodes.at(dtype);
}

Handle Call::pass(const Array& array) {
  const bool is_first = !std::exchange(has_tensor_, true);
  if ((is_first && !contains(info_.dtypes, array.dtype)) ||
      (generation() == Generation::kFirst && contains(kNotOnFirstGeneration, array.dtype)))
    fail(MC_UNSUPPORTED, "aclnn", info_.name, " lacks a dtype on the ", queue_.npu.chip());
  if (array.rank() > kMostAxes)
    fail(MC_UNSUPPORTED, "aclnn", info_.name, " takes at most ", kMostAxes, " axes");
  if (queue_.stream == nullptr) return nullptr;

  // Some operators refuse a tensor without axes.
  const Operand view = array.rank() == 0 ? Operand::dense(array.dtype, {1}) : Operand(array);
  const Sizes strides =
      view.is_dense() ? Operand::dense(view.dtype, view.shape).strides : view.strides;
  const Allocator::Block block = queue_.npu.allocator().block_around(array.address);
  const int64_t item = mc_item_size(array.dtype);
  const int64_t stored = static_cast<int64_t>(block.bytes) / item;
  return own(acl().create_tensor(view.shape.data(), view.rank(), pass(view.dtype), strides.data(),
                                 static_cast<int64_t>(array.address - block.start) / item,
                                 format_of(view.rank(), info_.takes_images), &stored, 1,
                                 pointer_to(block.start)),
             acl().destroy_tensor);
}

Handle Call::pass(const Scalar& scalar) {
  if (queue_.stream == nullptr) return nullptr;
  const auto create = [&](auto value, McDType dtype) {
    return own(acl().create_scalar(&value, pass(dtype)), acl().destroy_scalar);
  };
  if (is_float(scalar.dtype)) return create(static_cast<double>(scalar.value), MC_FLOAT64);
  if (scalar.dtype == MC_BOOL) return create(scalar.value != 0, MC_BOOL);
  if (scalar.dtype == MC_UINT64) return create(static_cast<uint64_t>(scalar.value), MC_UINT64);
  return create(static_cast<int64_t>(scalar.value), MC_INT64);
}

Handle Call::pass(const Sizes& integers) {
  if (queue_.stream == nullptr) return nullptr;
  return own(acl().create_integers(integers.data(), integers.size()), acl().destroy_integers);
}

Handle Call::pass(const OutputMask& flags) {
  if (queue_.stream == nullptr) return nullptr;
  return own(acl().create_flags(flags.data(), flags.size()), acl().destroy_flags);
}

void Call::check_phase(int result, const char* suffix) const {
  if (result != 0) check(result, text("run aclnn", info_.name, suffix));
}

void Call::execute(uint64_t workspace_bytes, Handle executor) {
  const Array workspace = workspace_bytes == 0
                              ? Array{}
                              : Array::temporary(MC_UINT8, {static_cast<int64_t>(workspace_bytes)});
  const auto start = reinterpret_cast<int (*)(void*, uint64_t, Handle, Handle)>(phases_.execute);
  const int result =
      start(pointer_to(workspace.address), workspace_bytes, executor, queue_.stream->handle());
  queue_.stream->note_work();
  check_phase(result, "");
}

}  // namespace mindcore::ascend
