#include "device/musa/sdk.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cstdlib>
#include <sstream>

namespace mindcore::musa {
namespace {

namespace fs = std::filesystem;

constexpr const char* kAdvice = "install the MUSA SDK, and set MUSA_HOME to its folder";

fs::path sdk_folder() {
  std::error_code error;
  for (const char* variable : {"MUSA_HOME", "MUSA_PATH"}) {
    const char* named = secure_getenv(variable);
    if (named != nullptr && *named != '\0') return fs::absolute(named, error);
  }
  return !fs::exists("/usr/local/musa", error) && fs::exists("/opt/musa", error)
             ? "/opt/musa"
             : "/usr/local/musa";
}

}  // namespace

Library::Library(const std::string& file, Search search) {
  // Some releases have only the name without a version.
  const std::string unversioned = file.substr(0, file.find(".so")) + ".so";
  std::vector<fs::path> places = {sdk_folder() / "lib" / file};
  if (std::error_code error; fs::exists(sdk_folder() / "lib" / unversioned, error))
    places.push_back(sdk_folder() / "lib" / unversioned);
  if (search == Search::kSdkThenSystem) places.insert(places.end(), {file, unversioned});
  std::string cause;
  for (const fs::path& place : places) {
    handle_ = dlopen(place.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) break;
    cause += text(cause.empty() ? "" : "; ", dlerror());
  }
  if (handle_ == nullptr)
    fail(MC_RUNTIME_ERROR, file, " cannot be loaded (", cause, "); ", kAdvice);
  const link_map* loaded = nullptr;
  path_ = dlinfo(handle_, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : file;
}

void* Library::find_symbol(const char* symbol, bool is_required) const {
  void* function = dlsym(handle_, symbol);
  if (function == nullptr && is_required)
    fail(MC_RUNTIME_ERROR, path_, " lacks ", symbol, "; set MUSA_HOME to a newer MUSA SDK");
  return function;
}

// They are never destroyed, because threads may still run while the process exits.
const Library& Library::driver() {
  static const auto* const kLibrary = new Library("libmusa.so.1", Search::kSdkThenSystem);
  return *kLibrary;
}

const Library& Library::mublas() {
  // It needs the runtime, which the system does not find unless LD_LIBRARY_PATH names the SDK.
  [[maybe_unused]] static void* const kRuntime =
      dlopen((sdk_folder() / "lib/libmusart.so").c_str(), RTLD_NOW | RTLD_LOCAL);
  static const auto* const kLibrary = new Library("libmublas.so.1", Search::kSdkThenSystem);
  return *kLibrary;
}

const Library& Library::mtrtc() {
  static const auto* const kLibrary = new Library("libmtrtc.so", Search::kSdk);
  return *kLibrary;
}

// Another vendor has a library of this name, with the same functions.
const Library& Library::mccl() {
  static const auto* const kLibrary = new Library("libmccl.so.2", Search::kSdk);
  return *kLibrary;
}

fs::path find_mcc() {
  std::vector<fs::path> folders = {sdk_folder() / "bin"};
  const char* path = secure_getenv("PATH");
  std::istringstream listed(path == nullptr ? "" : path);
  for (std::string folder; std::getline(listed, folder, ':');) folders.emplace_back(folder);
  for (const fs::path& folder : folders) {
    if (folder.is_absolute() && access((folder / "mcc").c_str(), X_OK) == 0) return folder / "mcc";
  }
  fail(MC_RUNTIME_ERROR, "the compiler mcc is neither in ", folders[0].string(),
       " nor on the PATH; ", kAdvice);
}

std::string fingerprint(const std::string& file) {
  std::error_code ignored;
  return text(fs::canonical(file, ignored).string(), " of ", fs::file_size(file, ignored),
              " bytes");
}

bool is_switched_off(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && value == std::string_view("0");
}

int driver_version() {
  int version = 0;
  check(Library::driver().find<int(int*)>("muDriverGetVersion")(&version), "give its version");
  return version;
}

}  // namespace mindcore::musa
