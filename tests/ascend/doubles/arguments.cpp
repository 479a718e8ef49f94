// The double of libnnopbase.
#include "arguments.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>
#include <variant>

namespace doubles::cann {
namespace {

struct Scalar {
  int dtype;
  Number value;
};
struct Flags {
  Sizes values;
};
struct Executor {
  std::string name;
  uint64_t workspace_bytes;
  Work work;
  std::vector<Handle> arguments;
};
using Object = std::variant<Tensor, Scalar, Sizes, Flags, Executor>;

// A handle is never given out twice, so a stale one is always caught.
std::map<Handle, Object>& objects() {
  static auto* const kObjects = new std::map<Handle, Object>;
  return *kObjects;
}
thread_local std::vector<Handle> used_in_plan;

void* keep(Object object) {
  static uintptr_t count = 0;
  void* handle = reinterpret_cast<void*>(++count);  // NOLINT(performance-no-int-to-ptr)
  objects().emplace(handle, std::move(object));
  return handle;
}

template <typename Kind>
Kind& find(Handle handle) {
  const auto found = objects().find(handle);
  require(found != objects().end() && std::holds_alternative<Kind>(found->second),
          "an argument is null, of another kind, or used up");
  return std::get<Kind>(found->second);
}

template <typename Kind>
const Kind& argument(Handle handle) {
  used_in_plan.push_back(handle);
  return find<Kind>(handle);
}

void* create(const char* name, const std::function<Object()>& make) {
  void* handle = nullptr;
  entry(name, kBadParameter, [&] { handle = keep(make()); });
  return handle;
}

template <typename Kind>
int destroy(Handle handle) {
  return entry("aclDestroy", kBadParameter, [&] {
    find<Kind>(handle);
    objects().erase(handle);
  });
}

}  // namespace

int64_t product(const Sizes& sizes, size_t begin, size_t end) {
  int64_t result = 1;
  for (size_t i = begin; i < std::min(end, sizes.size()); ++i) result *= sizes[i];
  return result;
}

Sizes broadcast(const Sizes& a, const Sizes& b) {
  Sizes shape(std::max(a.size(), b.size()), 1);
  for (const Sizes& given : {a, b}) {
    for (size_t i = 0; i < given.size(); ++i) {
      int64_t& size = shape[shape.size() - given.size() + i];
      require(size == 1 || given[i] == 1 || size == given[i], "the shapes do not broadcast");
      if (size == 1) size = given[i];
    }
  }
  return shape;
}

Sizes offsets(const Sizes& shape, const Sizes& strides) {
  Sizes found = {0};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    Sizes longer;
    longer.reserve(found.size() * shape[axis]);
    for (const int64_t start : found) {
      for (int64_t i = 0; i < shape[axis]; ++i) longer.push_back(start + i * strides[axis]);
    }
    found = std::move(longer);
  }
  return found;
}

Sizes dense_strides(const Sizes& shape) {
  Sizes strides;
  for (size_t axis = 0; axis < shape.size(); ++axis) strides.push_back(product(shape, axis + 1));
  return strides;
}

std::vector<Sizes> lines_along(const Sizes& shape, int64_t axis) {
  const Sizes strides = dense_strides(shape);
  Sizes others = shape;
  others[axis] = 1;
  std::vector<Sizes> lines;
  for (const int64_t start : offsets(others, strides)) {
    Sizes& line = lines.emplace_back(shape[axis]);
    for (int64_t i = 0; i < shape[axis]; ++i) line[i] = start + i * strides[axis];
  }
  return lines;
}

bool Tensor::is_dense() const {
  for (int64_t i = 0; i < rank(); ++i) {
    if (shape[i] > 1 && strides[i] != product(shape, i + 1)) return false;
  }
  return true;
}

int64_t Tensor::axis(int64_t given) const {
  require(given >= -rank() && given < rank(), "the axis is out of range");
  return given < 0 ? given + rank() : given;
}

Numbers Tensor::read(const Sizes& broadcast_shape) const {
  Sizes steps(broadcast_shape.size() - shape.size(), 0);
  for (int64_t i = 0; i < rank(); ++i) steps.push_back(shape[i] == 1 ? 0 : strides[i]);
  const Codec& codec = codec_of(dtype);
  const std::byte* first = resolve(storage, storage_bytes) + offset * codec.size;
  Numbers values;
  values.reserve(product(broadcast_shape));
  for (const int64_t at : offsets(broadcast_shape, steps))
    values.push_back(codec.load(first + at * codec.size));
  return values;
}

void Tensor::write(const Numbers& values) const {
  for (int64_t i = 0; i < rank(); ++i)
    require(shape[i] == 1 || strides[i] > 0, "an output's elements overlap");
  const Codec& codec = codec_of(dtype);
  std::byte* first = resolve(storage, storage_bytes) + offset * codec.size;
  size_t next = 0;
  for (const int64_t at : offsets(shape, strides))
    codec.store(first + at * codec.size, values.at(next++));
}

Tensor tensor(Handle handle, DTypes dtypes) {
  const auto& found = argument<Tensor>(handle);
  if (chip() == Chip::k910) dtypes &= ~kOf<kBf16>;
  require((dtypes >> found.dtype & 1U) != 0, "the dtype is not supported");
  require(found.rank() >= 1 && found.rank() <= 8, "a tensor has 1 to 8 axes");
  require(found.size() > 0, "a tensor is empty");
  return found;
}

Tensor tensor_like(Handle handle, int dtype, const Sizes& shape) {
  Tensor found = tensor(handle, 1U << dtype);
  require(found.shape == shape, "a tensor has the wrong shape");
  return found;
}

Tensor image(Handle handle, DTypes dtypes) {
  Tensor found = tensor(handle, dtypes);
  const std::map<int64_t, int> formats = {{3, 47}, {4, 0}, {5, 30}};
  require(formats.contains(found.rank()) && formats.at(found.rank()) == found.format,
          "the format is not NCL, NCHW or NCDHW, as fits the rank");
  return found;
}

Number scalar(Handle handle, int for_dtype) {
  const auto& found = argument<Scalar>(handle);
  require(
      is_float(for_dtype) || (for_dtype == kBool ? found.dtype == kBool : !is_float(found.dtype)),
      "the scalar cannot be converted to the tensor's dtype");
  return found.value;
}

Sizes integers(Handle handle) { return argument<Sizes>(handle); }

Sizes three_flags(Handle handle) {
  Sizes values = argument<Flags>(handle).values;
  require(values.size() == 3, "the mask has three flags");
  return values;
}

int plan(const char* name, uint64_t* workspace_bytes, void** executor,
         const std::function<Work()>& make) {
  return entry(name, kBadOperatorParameter, [&] {
    current_device();
    used_in_plan.clear();
    Work work = make();
    *workspace_bytes = std::strlen(name) % 3 * 700;  // Some operators want none.
    *executor = keep(Executor{name, *workspace_bytes, std::move(work), used_in_plan});
  });
}

int execute(const char* name, void* workspace, uint64_t workspace_bytes, void* executor,
            void* stream) {
  return entry(name, kBadOperatorParameter, [&] {
    Executor planned = std::move(find<Executor>(executor));
    objects().erase(executor);  // It runs once.
    require(planned.name == std::string(name) + "GetWorkspaceSize", "the executor is another's");
    require(workspace_bytes == planned.workspace_bytes, "the workspace has the wrong size");
    for (Handle handle : planned.arguments)
      require(objects().contains(handle), "an argument was destroyed before the second phase");
    if (workspace_bytes > 0) check_padding(workspace, workspace_bytes);
    enqueue(stream, [=, work = std::move(planned.work)] {
      if (workspace_bytes > 0)
        std::memset(resolve(workspace, workspace_bytes), 0xFF, workspace_bytes);
      try {
        work();
      } catch (const Violation& violation) {
        throw Violation{std::string(name) + ": " + violation.rule};
      }
    });
  });
}

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

// For tests: the arguments and executors that have not been destroyed.
int64_t mindcore_double_live_objects() { return std::ssize(objects()); }

void* aclCreateTensor(const int64_t* shape, uint64_t rank, int dtype, const int64_t* strides,
                      int64_t offset, int format, const int64_t* storage_shape,
                      uint64_t storage_rank, void* storage) {
  return create(__func__, [&] {
    const int64_t stored = product({storage_shape, storage_shape + storage_rank});
    Tensor made{{shape, shape + rank},
                {strides, strides + rank},
                dtype,
                format,
                offset,
                stored * codec_of(dtype).size,
                storage};
    int64_t last = offset;
    for (uint64_t i = 0; i < rank; ++i) {
      require(strides[i] >= 0, "a stride is negative");
      last += (shape[i] - 1) * strides[i];
    }
    require(offset >= 0 && last < stored, "the view leaves its storage");
    check_padding(storage, made.storage_bytes);
    return made;
  });
}

void* aclCreateScalar(void* value, int dtype) {
  return create(__func__, [&] { return Scalar{dtype, codec_of(dtype).load(value)}; });
}

void* aclCreateIntArray(const int64_t* values, uint64_t count) {
  return create(__func__, [&] { return Sizes(values, values + count); });
}

void* aclCreateBoolArray(const bool* values, uint64_t count) {
  return create(__func__, [&] { return Flags{Sizes(values, values + count)}; });
}

int aclDestroyTensor(Handle handle) { return destroy<Tensor>(handle); }
int aclDestroyScalar(Handle handle) { return destroy<Scalar>(handle); }
int aclDestroyIntArray(Handle handle) { return destroy<Sizes>(handle); }
int aclDestroyBoolArray(Handle handle) { return destroy<Flags>(handle); }
}
// NOLINTEND(readability-identifier-naming)

}  // namespace doubles::cann
