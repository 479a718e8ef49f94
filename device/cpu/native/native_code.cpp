#include "device/cpu/native/native_code.h"

#include <pthread.h>
#include <sys/mman.h>

#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string_view>

#include "device/common/status.h"
#include "device/cpu/loops.h"
#include "device/cpu/native/x86_emitter.h"

namespace mindcore::cpu {
namespace {

bool is_switched_on() {
  const char* variable = std::getenv("MINDCORE_CPU_NATIVE");
  const std::string_view setting = variable == nullptr || *variable == 0 ? "1" : variable;
  if (setting != "0" && setting != "1")
    plugin::fail(MC_VALUE_ERROR, "MINDCORE_CPU_NATIVE must be 0 or 1, but is '", setting, "'");
  return setting == "1";
}

bool runs_on(std::string_view instruction_set) {
  return loops().instruction_set == instruction_set;
}

std::vector<uint8_t> machine_code([[maybe_unused]] const VectorLoop& loop) {
#ifdef __x86_64__
  return emit_x86(loop, runs_on("avx512") ? 16 : 8);
#else
  return {};
#endif
}

struct Cache {
  static Cache& instance() {
    static Cache* const cache = [] {  // outlives static kernels
      pthread_atfork([] { instance().mutex.lock(); }, [] { instance().mutex.unlock(); },
                     [] { instance().mutex.unlock(); });
      return new Cache;
    }();
    return *cache;
  }

  std::mutex mutex;
  std::map<VectorLoop, std::weak_ptr<const NativeCode>> entries;
  size_t next_sweep = 0;  // the size at which to drop the entries whose kernels are gone
};

}  // namespace

bool has_native_code() {
  static const bool has = is_switched_on() && !runs_on("baseline") &&
                          NativeCode(std::array<uint8_t, 1>{}).function() != nullptr;
  return has;
}

std::shared_ptr<const NativeCode> NativeCode::of(const VectorLoop& loop) {
  Cache& cache = Cache::instance();
  const std::lock_guard lock(cache.mutex);
  if (cache.entries.size() >= cache.next_sweep) {
    std::erase_if(cache.entries, [](const auto& entry) { return entry.second.expired(); });
    cache.next_sweep = 2 * cache.entries.size() + 1;
  }
  std::weak_ptr<const NativeCode>& entry = cache.entries[loop];
  if (auto known = entry.lock()) return known;
  auto code = std::make_shared<const NativeCode>(machine_code(loop));
  if (code->function() == nullptr) return nullptr;
  entry = code;
  return code;
}

// The pages are never writable and executable at once.
NativeCode::NativeCode(std::span<const uint8_t> code) : bytes_(code.size()) {
  void* pages = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return;
  std::memcpy(pages, code.data(), bytes_);
  if (mprotect(pages, bytes_, PROT_READ | PROT_EXEC) == 0) {
    pages_ = pages;
  } else {
    munmap(pages, bytes_);
  }
}

NativeCode::~NativeCode() {
  if (pages_ != nullptr) munmap(pages_, bytes_);
}

}  // namespace mindcore::cpu
