#include "device/ascend/hccl.h"

#include <memory>

#include "device/ascend/npu.h"

struct McGroupObject {
  int32_t device;
  int32_t own;
  mindcore::ascend::Handle communicator = nullptr;
};

namespace mindcore::ascend {
namespace {

constexpr const char* kThroughHost = "communication.init(\"mccl\") goes through the host instead";

struct RootInfo {
  char bytes[4108];
};

// HCCL numbers dtypes in a way of its own.
constexpr int kInt32 = 2, kFloat16 = 3, kFloat32 = 4, kInt64 = 5, kUint64 = 6, kBytes = 7,
              kFloat64 = 10;

struct Hccl {
#define MC_LIBRARIES Libraries::collectives()
  MC_FUNCTION(describe, HcclGetErrorString, const char*(int result));
  MC_FUNCTION(make_root_info, HcclGetRootInfo, int(RootInfo*));
  MC_FUNCTION(join, HcclCommInitRootInfo,
              int(uint32_t count, const RootInfo*, uint32_t own, Handle*));
  MC_FUNCTION(destroy, HcclCommDestroy, int(Handle));
  MC_FUNCTION(get_late_result, HcclGetCommAsyncError, int(Handle, int* result));
  // Each of these ends with the communicator and the stream.
  MC_FUNCTION(all_reduce, HcclAllReduce,
              int(void* from, void* to, uint64_t count, int dtype, int op, Handle, Handle));
  MC_FUNCTION(reduce_scatter, HcclReduceScatter,
              int(void* from, void* to, uint64_t count, int dtype, int op, Handle, Handle));
  MC_FUNCTION(all_gather, HcclAllGather,
              int(void* from, void* to, uint64_t count, int dtype, Handle, Handle));
  MC_FUNCTION(all_to_all, HcclAlltoAll,
              int(const void* from, uint64_t count, int dtype, const void* to, uint64_t to_count,
                  int to_dtype, Handle, Handle));
  MC_FUNCTION(broadcast, HcclBroadcast,
              int(void* buffer, uint64_t count, int dtype, uint32_t root, Handle, Handle));
#undef MC_LIBRARIES
};

const Hccl& hccl() {
  static const Hccl kHccl;
  return kHccl;
}

void check_hccl(int result, std::string_view action) {
  if (result == 0) return;
  const char* meaning = hccl().describe(result);
  fail(MC_RUNTIME_ERROR, "HCCL cannot ", action, " (error ", result, ", ",
       meaning == nullptr ? "unknown" : meaning, ")", recent_error());
}

McGroup create_group(int32_t device, const McMembers& members) {
  Npu::select(device);  // HCCL takes the current one.
  struct {
    int result;  // The others wait for the first member, so they must hear of its failure.
    RootInfo info;
  } root{};
  if (members.own == 0) root.result = hccl().make_root_info(&root.info);
  if (members.share(members.context, &root, sizeof root) != MC_OK)
    fail(MC_RUNTIME_ERROR, "the ranks cannot share the root of an HCCL group");
  check_hccl(root.result, text("make a group's root on rank ", members.ranks[0]));
  auto group = std::make_unique<McGroupObject>(McGroupObject{device, members.own});
  check_hccl(hccl().join(members.count, &root.info, members.own, &group->communicator),
             text("create a group on NPU ", device, " of ", Npu::count(),
                  ", where each rank needs an NPU of its own"));
  return group.release();
}

int reduced_dtype(const McCollective& work, const Npu& npu) {
  // Unsigned sums and products have the bits of signed ones.
  const bool ignores_sign = work.reduction == MC_REDUCE_SUM || work.reduction == MC_REDUCE_PROD;
  const bool is_950 = npu.generation() == Generation::k950;
  if (work.dtype == MC_FLOAT16) return kFloat16;
  if (work.dtype == MC_FLOAT32) return kFloat32;
  if (work.dtype == MC_INT32 || (work.dtype == MC_UINT32 && ignores_sign)) return kInt32;
  if (work.dtype == MC_INT64 || (work.dtype == MC_UINT64 && ignores_sign)) return kInt64;
  if (work.dtype == MC_UINT64 && is_950) return kUint64;
  if (work.dtype == MC_FLOAT64 && is_950) return kFloat64;
  fail(MC_UNSUPPORTED, "on the ", npu.chip(), ", HCCL cannot ",
       work.dtype == MC_FLOAT64 ? "reduce Float64" : "compare this unsigned dtype", "; ",
       kThroughHost);
}

// What is only moved goes as bytes, so every dtype can.
int enqueue(const McGroupObject& group, const McCollective& work, const Npu& npu, Handle stream) {
  const uint64_t bytes = work.count * mc_item_size(work.dtype);
  void* input = const_cast<void*>(work.input);
  Handle members = group.communicator;
  if (work.kind == MC_ALL_GATHER)
    return hccl().all_gather(input, work.output, bytes, kBytes, members, stream);
  if (work.kind == MC_ALL_TO_ALL)
    return hccl().all_to_all(input, bytes, kBytes, work.output, bytes, kBytes, members, stream);
  if (work.kind == MC_BROADCAST) {  // HCCL's has one buffer.
    if (group.own == work.root && input != work.output)
      check(acl().copy(work.output, bytes, input, bytes, kDeviceToDevice, stream), "copy memory");
    return hccl().broadcast(work.output, bytes, kBytes, work.root, members, stream);
  }
  const int op = work.reduction - MC_REDUCE_SUM;  // sum, product, maximum and minimum, as ours
  return (work.kind == MC_ALL_REDUCE ? hccl().all_reduce : hccl().reduce_scatter)(
      input, work.output, work.count, reduced_dtype(work, npu), op, members, stream);
}

McStatus start(McGroup group, McStream handle, const McCollective* work, McTransfer* /*transfer*/) {
  return guarded([&] {
    Npu& npu = Npu::select(group->device);
    Stream& stream = npu.streams().find(handle);
    stream.note_collectives();
    int earlier = 0;
    check_hccl(hccl().get_late_result(group->communicator, &earlier), "report on a group");
    check_hccl(earlier, "finish an earlier collective");
    check_hccl(enqueue(*group, *work, npu, stream.handle()), "start a collective");
  });
}

void destroy_group(McGroup handle) {
  const std::unique_ptr<McGroupObject> group(handle);
  guarded([&] {
    Npu::select(group->device);
    hccl().destroy(group->communicator);
  });
}

// Which small dtypes HCCL has depends on the chip and the reduction, so the core widens them.
constexpr uint32_t kReduced = 1U << MC_FLOAT16 | 1U << MC_FLOAT32 | 1U << MC_FLOAT64 |
                              1U << MC_INT32 | 1U << MC_INT64 | 1U << MC_UINT32 | 1U << MC_UINT64;

constexpr McCollectiveApi kLayer = {
    .struct_size = sizeof(McCollectiveApi),
    .reduced_dtypes = kReduced,
    .last_error = last_error,
    .create_group =
        [](int32_t device, const McMembers* members, McGroup* group) {
          return guarded([&] { *group = create_group(device, *members); });
        },
    .destroy_group = destroy_group,
    .start = start,
};

}  // namespace

McStatus load_hccl(const McCollectiveApi** layer) {
  if (guarded(hccl) != MC_OK) {
    return failed(
        MC_RUNTIME_ERROR,
        text("collectives on Ascend need HCCL: ", last_error(), "; or ", kThroughHost).c_str());
  }
  *layer = &kLayer;
  return MC_OK;
}

}  // namespace mindcore::ascend
