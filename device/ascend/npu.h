// One Ascend device, what its chip can do, and the plugin's options.
#pragma once

#include "device/ascend/allocator.h"

namespace mindcore::ascend {

enum class Generation : uint8_t {
  kFirst,  // Ascend 910: it multiplies only float16, and has no bfloat16
  kA2,     // Ascend 910B1 to 910B4, and the 910_93 of Atlas A3
  k950
};

struct Options {
  std::atomic<bool> matmul_allow_hf32 = false;
  std::atomic<bool> conv_allow_hf32 = false;
  std::atomic<bool> allow_fp32_to_fp16 = false;
  std::atomic<bool> deterministic = false;
};
const Options& options();
void set_option(const std::string& name, const std::string& value);

// Where each stream's kernels note a bad index. See indexing.cpp.
struct IndexChecks {
  struct Record {
    Address address = 0;
    bool is_unread = false;
  };
  std::mutex mutex;
  std::map<Stream*, Record> records;
};

// It lives until the process ends.
class Npu {
 public:
  static int32_t count();
  // Opens it if need be, and makes it the calling thread's current device.
  static Npu& select(int32_t index);

  const std::string& chip() const { return chip_; }
  Generation generation() const { return generation_; }
  Streams& streams() { return streams_; }
  Allocator& allocator() { return allocator_; }
  IndexChecks& index_checks() { return index_checks_; }

 private:
  explicit Npu(int32_t index);

  Handle context_;
  std::string chip_;
  Generation generation_;
  std::atomic<bool> is_deterministic_ = false;
  Streams streams_;
  Allocator allocator_{streams_};
  IndexChecks index_checks_;
};

}  // namespace mindcore::ascend
