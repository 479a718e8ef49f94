// The double of libhccl. Messages are files in a folder that the ranks share.
//
// A collective reads its input when it is called, after only the work that its stream has waited
// for. It writes its output when something waits for the stream. So both waits are needed.
#include <unistd.h>

#include <array>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "numbers.h"
#include "runtime.h"

namespace doubles::cann {
namespace {

namespace fs = std::filesystem;

constexpr int kBadArgument = 1, kInternal = 4;
constexpr size_t kRootInfoBytes = 4108;
constexpr std::array kDTypes = {kI8,  kI16, kI32, kF16, kF32, kI64,
                                kU64, kU8,  kU16, kU32, kF64, kBf16};

using Messages = std::vector<std::string>;

struct Communicator {
  fs::path folder;
  uint32_t size;
  uint32_t rank;
  int device;
  int64_t round = 0;

  // Gives every rank's message. All must be making the same call.
  Messages exchange(const std::string& call, const std::string& own) {
    const auto file = [&](uint32_t from, uint32_t to) {
      return folder /
             (std::to_string(round) + '_' + std::to_string(from) + '_' + std::to_string(to));
    };
    for (uint32_t peer = 0; peer < size; ++peer) {
      const fs::path draft = file(rank, peer).concat(".draft");
      std::ofstream(draft, std::ios::binary) << call << '\n' << own;
      fs::rename(draft, file(rank, peer));
    }
    Messages all;
    const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(2);
    for (uint32_t peer = 0; peer < size; ++peer) {
      while (!fs::exists(file(peer, rank))) {
        require(std::chrono::steady_clock::now() < deadline, "a rank does not make the call");
        std::this_thread::sleep_for(std::chrono::microseconds(200));
      }
      std::ostringstream message;
      message << std::ifstream(file(peer, rank), std::ios::binary).rdbuf();
      fs::remove(file(peer, rank));
      require(message.str().starts_with(call + '\n'), "the ranks make different calls");
      all.push_back(message.str().substr(call.size() + 1));
    }
    ++round;
    return all;
  }
};

int dtype_of(int code) {
  require(code >= 0 && code < std::ssize(kDTypes), "the dtype is unknown");
  return kDTypes.at(code);
}

std::string reduced(const Messages& parts, int dtype, int op) {
  const bool is_wide = dtype == kU64 || dtype == kF64;
  const bool is_short = dtype == kI16 || dtype == kBf16;
  require(op >= 0 && op <= 3, "the reduction is unknown");
  require(dtype != kU8 && dtype != kU16 && dtype != kU32 && (!is_wide || chip() == Chip::k950) &&
              (!is_short || (op != 1 && chip() != Chip::k910)),
          "this chip does not reduce the dtype in that way");
  const Codec& codec = codec_of(dtype);
  std::string result = parts[0];
  for (size_t part = 1; part < parts.size(); ++part) {
    for (size_t at = 0; at < result.size(); at += codec.size) {
      const Number a = codec.load(&result[at]);
      const Number b = codec.load(&parts[part][at]);
      std::array<Number, 4> results = {a + b, a * b, std::fmax(a, b), std::fmin(a, b)};
      if (!is_float(dtype)) {
        results[0] = bits_of(a) + bits_of(b);
        results[1] = bits_of(a) * bits_of(b);
      }
      codec.store(&result[at], results.at(op));
    }
  }
  return result;
}

struct Collective {
  const char* name;
  const void* input;
  const void* output;
  uint64_t count;
  int dtype;
  bool sends_one_part_to_each;
  int detail;  // the reduction or the root
};

// `combine` makes the output of the parts that are meant for this rank.
int run(const Collective& call, Communicator* group, void* stream,
        const std::function<std::string(const Messages&)>& combine) {
  return entry(call.name, kBadArgument, [&] {
    require(group != nullptr && group->device == current_device(), "the group is another device's");
    const size_t item = codec_of(dtype_of(call.dtype)).size;
    for (const void* buffer : {call.input, call.output})
      require(reinterpret_cast<uintptr_t>(buffer) % item == 0, "a buffer is not aligned");
    const size_t part = call.count * item;
    const size_t bytes = part * (call.sends_one_part_to_each ? group->size : 1);
    finish(stream);
    std::ostringstream words;
    words << call.name << ' ' << call.count << ' ' << call.dtype << ' ' << call.detail;
    Messages parts = group->exchange(
        words.str(), {reinterpret_cast<const char*>(resolve(call.input, bytes)), bytes});
    if (call.sends_one_part_to_each) {
      for (std::string& message : parts) message = message.substr(group->rank * part, part);
    }
    enqueue(stream, [output = call.output, result = combine(parts)] {
      std::memcpy(resolve(output, result.size()), result.data(), result.size());
    });
  });
}

std::string joined(const Messages& parts) {
  std::string all;
  for (const std::string& part : parts) all += part;
  return all;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

const char* HcclGetErrorString(int result) {
  return result == kBadArgument ? "parameter error" : "internal error";
}

int HcclGetRootInfo(char* info) {
  return entry(__func__, kInternal, [&] {
    current_device();
    std::string folder = fs::path(setting("VIOLATIONS")).replace_filename("hcclXXXXXX");
    require(mkdtemp(folder.data()) != nullptr, "the double cannot make a folder");
    // At the end, so that all of the bytes must be passed on.
    std::memset(info, 0, kRootInfoBytes);
    folder.copy(info + kRootInfoBytes - folder.size(), folder.size());
  });
}

int HcclCommInitRootInfo(uint32_t size, const char* info, uint32_t rank, Communicator** made) {
  return entry(__func__, kBadArgument, [&] {
    std::string folder(info, kRootInfoBytes);
    std::erase(folder, '\0');
    require(rank < size && fs::is_directory(folder), "the rank or the root info is wrong");
    Communicator group{folder, size, rank, current_device()};
    const Messages devices = group.exchange("join", std::to_string(group.device));
    for (uint32_t i = 0; i < size * size; ++i)
      require(i / size == i % size || devices[i / size] != devices[i % size],
              "two ranks share a device");
    *made = new Communicator(group);
  });
}

int HcclCommDestroy(Communicator* group) {
  return entry(__func__, kBadArgument, [&] { delete group; });
}

int HcclGetCommAsyncError(Communicator* /*group*/, int* result) {
  *result = setting("FAILS") == "a transfer" ? kInternal : 0;
  return 0;
}

int HcclAllReduce(void* from, void* to, uint64_t count, int dtype, int op, Communicator* group,
                  void* stream) {
  return run({__func__, from, to, count, dtype, false, op}, group, stream,
             [&](const Messages& parts) { return reduced(parts, dtype_of(dtype), op); });
}

int HcclReduceScatter(void* from, void* to, uint64_t count, int dtype, int op, Communicator* group,
                      void* stream) {
  return run({__func__, from, to, count, dtype, true, op}, group, stream,
             [&](const Messages& parts) { return reduced(parts, dtype_of(dtype), op); });
}

int HcclAllGather(void* from, void* to, uint64_t count, int dtype, Communicator* group,
                  void* stream) {
  return run({__func__, from, to, count, dtype, false, 0}, group, stream, joined);
}

int HcclAlltoAll(const void* from, uint64_t count, int dtype, const void* to, uint64_t to_count,
                 int to_dtype, Communicator* group, void* stream) {
  return run({__func__, from, to, count, dtype, true, 0}, group, stream,
             [&](const Messages& parts) {
               require(from != to && count == to_count && dtype == to_dtype,
                       "the buffers differ in their addresses, and in nothing else");
               return joined(parts);
             });
}

int HcclBroadcast(void* buffer, uint64_t count, int dtype, uint32_t root, Communicator* group,
                  void* stream) {
  return run({__func__, buffer, buffer, count, dtype, false, static_cast<int>(root)}, group, stream,
             [&](const Messages& parts) {
               require(root < parts.size(), "the root is no rank");
               return parts[root];
             });
}
}
// NOLINTEND(readability-identifier-naming)

}  // namespace doubles::cann
