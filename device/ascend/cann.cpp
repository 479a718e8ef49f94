#include "device/ascend/cann.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>

#include <cstdlib>

namespace mindcore::ascend {
namespace {

bool is_forked = false;

// set_env.sh sets both variables, and LD_LIBRARY_PATH, which a bare name is looked for in.
void* load(const std::string& file, std::string& causes) {
  std::vector<std::string> places;
  for (const char* variable : {"ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME"}) {
    const char* home = secure_getenv(variable);
    if (home != nullptr && *home != '\0') places.push_back(text(home, "/lib64/", file));
  }
  places.push_back(file);
  for (const std::string& place : places) {
    if (void* handle = dlopen(place.c_str(), RTLD_LAZY | RTLD_LOCAL)) return handle;
    causes += text(causes.empty() ? "" : "; ", dlerror());
  }
  return nullptr;
}

}  // namespace

Libraries::Libraries(const std::vector<std::string>& files, bool loads_all) {
  std::string first_causes;
  for (const std::string& file : files) {
    std::string causes;
    void* handle = load(file, causes);
    if (file == files[0]) first_causes = causes;
    if (handle == nullptr) continue;
    const link_map* loaded = nullptr;
    paths_ += text(paths_.empty() ? "" : ", ",
                   dlinfo(handle, RTLD_DI_LINKMAP, &loaded) == 0 ? loaded->l_name : file.c_str());
    handles_.push_back(handle);
    if (!loads_all) break;
  }
  if (!handles_.empty()) return;
  fail(
      MC_RUNTIME_ERROR, files[0], " cannot be loaded (", first_causes,
      "); install CANN and source its set_env.sh, which sets ASCEND_HOME_PATH and LD_LIBRARY_PATH");
}

void* Libraries::find(const char* symbol) const {
  for (void* handle : handles_) {
    if (void* function = dlsym(handle, symbol)) return function;
  }
  return nullptr;
}

void* Libraries::require(const char* symbol) const {
  if (void* function = find(symbol)) return function;
  fail(MC_RUNTIME_ERROR, paths_, " lacks ", symbol, "; mindcore needs CANN 8.1 or later");
}

// They are never destroyed, because threads may still run while the process exits.
const Libraries& Libraries::runtime() {
  // Newer releases have both, and are to drop the first.
  static const auto* const kLoaded = new Libraries({"libascendcl.so", "libacl_rt.so"}, false);
  return *kLoaded;
}

const Libraries& Libraries::arguments() {
  static const auto* const kLoaded = new Libraries({"libnnopbase.so"}, false);
  return *kLoaded;
}

const Libraries& Libraries::operators() {
  // Releases divide the operators in different ways.
  static const auto* const kLoaded =
      new Libraries({"libopapi.so", "libopapi_math.so", "libopapi_nn.so", "libaclnn_ops_infer.so",
                     "libaclnn_ops_train.so", "libaclnn_math.so"},
                    true);
  return *kLoaded;
}

const Libraries& Libraries::collectives() {
  static const auto* const kLoaded = new Libraries({"libhccl.so"}, false);
  return *kLoaded;
}

const Runtime& acl() {
  if (is_forked) {
    fail(MC_RUNTIME_ERROR,
         "Ascend cannot be used in a process that was forked after it was opened; start processes "
         "with multiprocessing's 'spawn' method");
  }
  static const Runtime kRuntime = [] {
    const Runtime runtime;
    Libraries::operators();
    // Another library in the process may have done it.
    if (const int result = runtime.initialize(nullptr); result != 0 && result != kRepeatedInit) {
      const char* cause = runtime.recent_error();
      fail(MC_RUNTIME_ERROR, "CANN cannot start (error ", result,
           "): ", cause == nullptr ? "" : cause);
    }
    pthread_atfork(nullptr, nullptr, [] { is_forked = true; });
    return runtime;
  }();
  return kRuntime;
}

std::string recent_error() {
  const char* cause = acl().recent_error();
  return cause == nullptr || *cause == '\0' ? "" : text(": ", cause);
}

void check(int result, std::string_view action) {
  if (result == 0) return;
  fail(result == kOutOfDeviceMemory ? MC_OUT_OF_MEMORY : MC_RUNTIME_ERROR, "CANN cannot ", action,
       " (error ", result, ")", recent_error());
}

std::string survey_libraries() {
  std::string lines;
  for (const auto open :
       {Libraries::runtime, Libraries::arguments, Libraries::operators, Libraries::collectives}) {
    try {
      lines += text("found ", open().paths(), '\n');
    } catch (const Failure& failure) {
      lines += text(open == Libraries::collectives ? "optional, for collectives: " : "",
                    failure.what(), '\n');
    }
  }
  return lines;
}

}  // namespace mindcore::ascend
