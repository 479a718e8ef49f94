// Shares host memory with other libraries through DLPack, in its versioned and its older form.

#include "mindcore/apply.h"
#include "mindcore/recorders.h"
#include "python/bindings/handle.h"

namespace mindcore::python {
namespace {

// The structs of DLPack's ABI, version 1.
struct DlType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
  bool operator==(const DlType&) const = default;
};

struct DlTensor {
  void* data;
  int32_t device_type;
  int32_t device_id;
  int32_t rank;
  DlType dtype;
  int64_t* shape;
  int64_t* strides;  // null for a dense tensor
  uint64_t byte_offset;
};

struct DlManaged {
  static constexpr const char* kName = "dltensor";
  static constexpr const char* kUsedName = "used_dltensor";
  DlTensor tensor;
  void* context;
  void (*deleter)(DlManaged*);
};

struct DlManagedVersioned {
  static constexpr const char* kName = "dltensor_versioned";
  static constexpr const char* kUsedName = "used_dltensor_versioned";
  uint32_t major = 1;
  uint32_t minor = 0;
  void* context;
  void (*deleter)(DlManagedVersioned*);
  uint64_t flags = 1;  // read-only: values are immutable
  DlTensor tensor;
};

constexpr int32_t kDlCpu = 1;

DlType to_dlpack(DType dtype) {
  uint8_t code = is_unsigned(dtype) ? 1 : 0;
  if (is_float(dtype)) code = dtype == DType::kBFloat16 ? 4 : 2;
  if (dtype == DType::kBool) code = 6;
  return {code, static_cast<uint8_t>(item_size(dtype) * 8), 1};
}

DType from_dlpack(DlType type) {
  for (int code = 0; code < kDTypeCount; ++code) {
    if (to_dlpack(dtype_from_code(code)) == type) return dtype_from_code(code);
  }
  fail(MC_TYPE_ERROR, "from_dlpack: no dtype has DLPack's code ", int{type.code}, " with ",
       int{type.bits}, " bits and ", type.lanes, " lanes");
}

template <typename Managed>
py::object export_tensor(const Tensor& value) {
  struct Export {
    Tensor value;
    Dims shape;
    Dims strides;
    Managed managed{};
  };
  auto held = std::make_unique<Export>(Export{value, value.shape(), value.placement().strides});
  held->managed.tensor = {value.data(),
                          kDlCpu,
                          0,
                          static_cast<int32_t>(value.rank()),
                          to_dlpack(value.dtype()),
                          held->shape.begin(),
                          held->strides.begin(),
                          0};
  held->managed.context = held.get();
  held->managed.deleter = [](Managed* managed) { delete static_cast<Export*>(managed->context); };
  py::object capsule = owned(PyCapsule_New(&held->managed, Managed::kName, [](PyObject* unused) {
    if (PyCapsule_IsValid(unused, Managed::kName) == 0) return;  // A consumer owns it now.
    auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(unused, Managed::kName));
    managed->deleter(managed);
  }));
  static_cast<void>(held.release());
  return capsule;
}

template <typename Managed>
Tensor import_tensor(py::handle capsule) {
  auto* managed = static_cast<Managed*>(PyCapsule_GetPointer(capsule.ptr(), Managed::kName));
  if constexpr (std::is_same_v<Managed, DlManagedVersioned>) {
    require(managed->major == 1, "from_dlpack: DLPack version ", managed->major,
            " is not supported");
  }
  const DlTensor& source = managed->tensor;
  const Device& device = Device::current();
  require(source.device_type == kDlCpu && device.has(MC_HOST_MEMORY),
          "from_dlpack: memory of DLPack device type ", source.device_type,
          " cannot be shared with ", device.name());
  const TensorType type{from_dlpack(source.dtype), Dims(source.shape, source.shape + source.rank)};
  const bool is_dense = type.bytes() == 0 || source.strides == nullptr;
  const Placement placement{is_dense ? dense_strides(type.shape)
                                     : Dims(source.strides, source.strides + source.rank)};
  std::byte* data = static_cast<std::byte*>(source.data) + source.byte_offset;
  require(reinterpret_cast<uintptr_t>(data) % item_size(type.dtype) == 0,
          "from_dlpack: the data is not aligned");

  PyCapsule_SetName(capsule.ptr(), Managed::kUsedName);
  auto storage = std::make_shared<Storage>(device, data, [managed] {
    if (managed->deleter == nullptr || Py_IsInitialized() == 0) return;
    const py::gil_scoped_acquire gil;
    managed->deleter(managed);
  });
  return {device, type, std::move(storage), placement};
}

}  // namespace

void bind_dlpack(py::module_& module) {
  module.def("to_dlpack", [](py::handle tensor, bool versioned) {
    Tensor value = read_for_host(tensor);
    require(value.device().has(MC_HOST_MEMORY), "__dlpack__: the memory of ", value.device().name(),
            " cannot be shared");
    // PyTorch cannot take negative strides.
    if (std::ranges::any_of(value.placement().strides, [](int64_t stride) { return stride < 0; })) {
      const ScopedRecorders unrecorded;
      value = apply_one(kCopy, {value});
    }
    return versioned ? export_tensor<DlManagedVersioned>(value) : export_tensor<DlManaged>(value);
  });
  module.def("from_dlpack", [](py::handle capsule) {
    const bool versioned = PyCapsule_IsValid(capsule.ptr(), DlManagedVersioned::kName) != 0;
    require_type(versioned || PyCapsule_IsValid(capsule.ptr(), DlManaged::kName) != 0,
                 "from_dlpack: needs a DLPack capsule that has not been used");
    return wrap(constant(versioned ? import_tensor<DlManagedVersioned>(capsule)
                                   : import_tensor<DlManaged>(capsule)));
  });
}

}  // namespace mindcore::python
