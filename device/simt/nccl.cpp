// NCCL needs one order of calls across all communicators. mindcore gives it that: the ranks agree
// on each call first, and a GPU has one stream for them all.
#include "device/simt/nccl.h"

#include <array>
#include <memory>
#include <type_traits>
#include <utility>

#include "device/simt/nccl_api.h"
#include "device/simt/streams.h"

struct McGroupObject {
  mindcore::simt::Gpu& gpu;
  int32_t size;
  mindcore::simt::nccl::Communicator* communicator = nullptr;
};

namespace mindcore::simt {
namespace nccl {
namespace {

struct Entries {
#define MC_ENTRY(name, symbol, ...)      \
  std::add_pointer_t<__VA_ARGS__> name = \
      reinterpret_cast<decltype(name)>(kNcclLibrary.find(#symbol));
  MC_NCCL_FUNCTIONS(MC_ENTRY)
#undef MC_ENTRY
};

const Entries& api() {
  static const Entries kEntries;
  return kEntries;
}

std::string last_warning() { return api().last_warning ? api().last_warning(nullptr) : ""; }

void check(Result result, const std::string& action) {
  if (result == Result::kSuccess) return;
  const std::string warning = last_warning();
  fail(MC_RUNTIME_ERROR, kNcclLibrary.name, " cannot ", action, ": ", api().describe_result(result),
       " (error ", static_cast<int>(result), ")",
       warning.empty() ? "" : "; its last warning was: ", warning);
}

// The others wait for the first member's id, so they must hear of its failure too.
UniqueId shared_id(const McMembers& members) {
  struct {
    Result result;
    UniqueId id;
  } first{};
  if (members.own == 0) first.result = api().make_id(&first.id);
  if (members.share(members.context, &first, sizeof first) != MC_OK)
    fail(MC_RUNTIME_ERROR, "the ranks cannot share the id of an ", kNcclLibrary.name, " group");
  check(first.result, text("make a group's id on rank ", members.ranks[0]));
  return first.id;
}

// NCCL has no code for this, and its words have changed between releases.
bool has_found_shared_gpu() {
  const std::string warning = last_warning();
  return warning.find("Duplicate GPU") != std::string::npos ||
         warning.find("the same GPU") != std::string::npos;
}

McGroup create_group(int32_t device, const McMembers& members) {
  const UniqueId id = shared_id(members);
  auto group = std::make_unique<McGroupObject>(McGroupObject{Gpu::open(device), members.count});
  const GpuScope scope(group->gpu);  // NCCL takes the GPU that is current.
  const Result result = api().join(&group->communicator, members.count, id, members.own);
  if (result == Result::kInvalidUsage && has_found_shared_gpu()) {
    fail(MC_RUNTIME_ERROR, "two ranks have the same GPU, but NCCL needs one for each (rank ",
         members.ranks[members.own], " has GPU ", device, ", of ", Gpu::count(),
         " that it sees). Start no more ranks on a machine than it has GPUs, and leave device_id "
         "alone; or ",
         kNcclLibrary.way_round);
  }
  if (result == Result::kInvalidUsage)
    check(result, "create a group, which needs a GPU for each rank");
  check(result, "create a group");
  return group.release();
}

void destroy_group(McGroup handle) {
  const std::unique_ptr<McGroupObject> group(handle);
  const GpuScope scope(group->gpu);
  api().destroy(group->communicator);
}

// NCCL has no Bool and no 16-bit integers.
constexpr std::array<std::pair<McDType, Element>, 10> kElements = {{
    {MC_INT8, Element::kInt8},
    {MC_UINT8, Element::kUint8},
    {MC_INT32, Element::kInt32},
    {MC_UINT32, Element::kUint32},
    {MC_INT64, Element::kInt64},
    {MC_UINT64, Element::kUint64},
    {MC_FLOAT16, Element::kFloat16},
    {MC_BFLOAT16, Element::kBfloat16},
    {MC_FLOAT32, Element::kFloat32},
    {MC_FLOAT64, Element::kFloat64},
}};

constexpr uint32_t reduced_dtypes() {
  uint32_t bits = 0;
  for (const auto& [dtype, element] : kElements) bits |= 1U << dtype;
  return bits;
}

Element element_of(McDType dtype) {
  for (const auto& [known, element] : kElements) {
    if (known == dtype) return element;
  }
  fail(MC_UNSUPPORTED, kNcclLibrary.name, " cannot reduce the dtype ", dtype);
}

Reduction reduction_of(McOpcode opcode) {
  constexpr std::array kInOrder = {Reduction::kSum, Reduction::kProd, Reduction::kMax,
                                   Reduction::kMin};
  return kInOrder.at(opcode - MC_REDUCE_SUM);
}

// What is only moved goes as bytes, so every dtype can.
constexpr Element kBytes = Element::kUint8;

// NCCL has a call for this only since 2.28.
Result all_to_all(const McGroupObject& group, const void* input, void* output, size_t part_bytes,
                  Handle stream) {
  Result result = api().start_batch();
  if (result != Result::kSuccess) return result;
  for (int32_t peer = 0; peer < group.size && result == Result::kSuccess; ++peer) {
    const auto* from = static_cast<const std::byte*>(input) + peer * part_bytes;
    auto* to = static_cast<std::byte*>(output) + peer * part_bytes;
    result = api().send(from, part_bytes, kBytes, peer, group.communicator, stream);
    if (result == Result::kSuccess)
      result = api().receive(to, part_bytes, kBytes, peer, group.communicator, stream);
  }
  const Result ended = api().end_batch();  // also after a failure, or the batch would stay open
  return result == Result::kSuccess ? ended : result;
}

Result enqueue(const McGroupObject& group, const McCollective& work, Handle stream) {
  const size_t part_bytes = work.count * mc_item_size(work.dtype);
  Communicator* members = group.communicator;
  switch (work.kind) {
    case MC_ALL_REDUCE:
    case MC_REDUCE_SCATTER:
      return (work.kind == MC_ALL_REDUCE ? api().all_reduce : api().reduce_scatter)(
          work.input, work.output, work.count, element_of(work.dtype), reduction_of(work.reduction),
          members, stream);
    case MC_ALL_GATHER:
      return api().all_gather(work.input, work.output, part_bytes, kBytes, members, stream);
    case MC_ALL_TO_ALL:
      return all_to_all(group, work.input, work.output, part_bytes, stream);
    case MC_BROADCAST:
      return api().broadcast(work.input, work.output, part_bytes, kBytes, work.root, members,
                             stream);
  }
  fail(MC_UNSUPPORTED, kNcclLibrary.name, " has no collective of the kind ", work.kind);
}

void start(const McGroupObject& group, McStream stream, const McCollective& work) {
  // The allocator is not told of this work: the buffers' own stream waits for it before they are
  // freed. Told, it could reuse no freed block for as long as the host is ahead of the GPU.
  const GpuScope scope(group.gpu);
  Result earlier = Result::kSuccess;
  check(api().get_late_result(group.communicator, &earlier), "report on a group");
  check(earlier, "finish an earlier collective");
  check(enqueue(group, work, group.gpu.streams().find(stream).handle()), "start a collective");
}

constexpr McCollectiveApi kLayer = {
    .struct_size = sizeof(McCollectiveApi),
    .reduced_dtypes = reduced_dtypes(),
    .last_error = last_error,
    .create_group =
        [](int32_t device, const McMembers* members, McGroup* group) {
          return guarded([&] { *group = create_group(device, *members); });
        },
    .destroy_group = [](McGroup group) { guarded([&] { destroy_group(group); }); },
    .start = [](McGroup group, McStream stream, const McCollective* work,
                McTransfer*) { return guarded([&] { start(*group, stream, *work); }); },
};

// Why the library cannot be used. Empty if it can.
std::string lack() { return guarded(api) == MC_OK ? "" : last_error(); }

}  // namespace
}  // namespace nccl

McStatus load_nccl(const McCollectiveApi** layer) {
  return guarded([&] {
    if (const std::string lack = nccl::lack(); !lack.empty())
      fail(MC_RUNTIME_ERROR, "collectives on the GPU need ", kNcclLibrary.name, ": ", lack, "; or ",
           kNcclLibrary.way_round);
    *layer = &nccl::kLayer;
  });
}

std::string survey_nccl() {
  const std::string lack = nccl::lack();
  if (lack.empty()) return text("found ", kNcclLibrary.path(), '\n');
  return text("optional, for collectives: ", kNcclLibrary.name, ": ", lack, '\n');
}

}  // namespace mindcore::simt
