// Finds and loads Moore Threads' SDK, and says what its cards can do.
#pragma once

#include <filesystem>
#include <string>

#include "device/simt/gpu.h"

namespace mindcore::musa {

using namespace simt;  // NOLINT(google-build-using-namespace): the plugin's own vocabulary

// It is never unloaded.
class Library {
 public:
  // Each throws an error that names the file and the variable to set if it cannot be loaded.
  static const Library& driver();
  static const Library& mublas();
  static const Library& mtrtc();  // optional
  static const Library& mccl();   // optional

  const std::string& path() const { return path_; }

  // Throws if the library lacks it.
  template <typename Function>
  Function* find(const char* symbol) const {
    return reinterpret_cast<Function*>(find_symbol(symbol, true));
  }
  template <typename Function>
  Function* find_or_null(const char* symbol) const {
    return reinterpret_cast<Function*>(find_symbol(symbol, false));
  }

 private:
  enum class Search : uint8_t { kSdk, kSdkThenSystem };
  Library(const std::string& file, Search search);
  void* find_symbol(const char* symbol, bool is_required) const;

  void* handle_ = nullptr;
  std::string path_;
};

// The offline compiler. Throws if there is none.
std::filesystem::path find_mcc();
// Tells one release of a library or program from another.
std::string fingerprint(const std::string& file);
// True if the environment sets the variable to 0.
bool is_switched_off(const char* variable);
// 50300 stands for 5.3.0.
int driver_version();

// The S80 and S3000 have no float64, TF32 or MCCL.
inline bool is_before_s4000(Architecture architecture) {
  return architecture.major * 10 + architecture.minor < 22;
}

}  // namespace mindcore::musa
