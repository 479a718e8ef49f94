// Machine code in executable memory, which kernels with the same loop share.
#pragma once

#include <memory>
#include <span>

#include "device/cpu/native/vector_loop.h"

namespace mindcore::cpu {

// False without AVX2, with MINDCORE_CPU_NATIVE=0, and on a host that refuses executable memory.
bool has_native_code();

class NativeCode {
 public:
  // Null if the system gives no more executable memory.
  static std::shared_ptr<const NativeCode> of(const VectorLoop& loop);

  explicit NativeCode(std::span<const uint8_t> code);
  NativeCode(const NativeCode&) = delete;
  NativeCode& operator=(const NativeCode&) = delete;
  ~NativeCode();

  NativeFunction function() const { return reinterpret_cast<NativeFunction>(pages_); }

 private:
  void* pages_ = nullptr;
  size_t bytes_;
};

}  // namespace mindcore::cpu
