#include "device/musa/compiler.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <memory>
#include <optional>

namespace mindcore::musa {
namespace {

namespace fs = std::filesystem;

// MTRTC takes almost no options, so the source says it all. Without contraction, a fused kernel
// rounds as its ops would singly. The compilers bring the C library's 64-bit integers, which are
// other types than the prelude's.
constexpr const char* kPreamble =
    "#pragma clang fp contract(off)\n"
    "#define int64_t mc_int64_t\n"
    "#define uint64_t mc_uint64_t\n"
    "#line 1\n";

std::string target_of(Architecture architecture) {
  return text("mp_", architecture.major, architecture.minor);
}

class Mtrtc {
 public:
  std::string compile(const std::string& source, Architecture architecture) const {
    Handle program = nullptr;
    check_result(create_(&program, source.c_str(), "kernel.mu", 0, nullptr, nullptr));
    const std::unique_ptr<Handle, int (*)(Handle*)> owned(&program, destroy_);
    const std::string target = "--gpu-architecture=" + target_of(architecture);
    const char* option = target.c_str();
    if (const int result = compile_(program, 1, &option); result != 0) {
      std::string log = fetch(program, get_log_size_, get_log_);
      std::erase(log, '\0');
      check_result(result, '\n' + log);
    }
    return fetch(program, get_image_size_, get_image_);
  }

 private:
  using GetSize = int (*)(Handle program, size_t* size);
  using GetBytes = int (*)(Handle program, char* bytes);

  void check_result(int result, const std::string& log = "") const {
    if (result == 0) return;
    fail(MC_RUNTIME_ERROR, "MTRTC cannot compile a kernel: ", describe_(result), " (error ", result,
         ')', log);
  }

  std::string fetch(Handle program, GetSize get_size, GetBytes get) const {
    size_t size = 0;
    check_result(get_size(program, &size));
    std::string bytes(size, '\0');
    check_result(get(program, bytes.data()));
    return bytes;
  }

#define MC_ENTRY(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = Library::mtrtc().find<__VA_ARGS__>(#symbol)
  MC_ENTRY(describe_, mtrtcGetErrorString, const char*(int));
  MC_ENTRY(create_, mtrtcCreateProgram,
           int(Handle*, const char*, const char*, int, const char* const*, const char* const*));
  MC_ENTRY(destroy_, mtrtcDestroyProgram, int(Handle*));
  MC_ENTRY(compile_, mtrtcCompileProgram, int(Handle, int, const char* const*));
  MC_ENTRY(get_log_size_, mtrtcGetProgramLogSize, int(Handle, size_t*));
  MC_ENTRY(get_log_, mtrtcGetProgramLog, int(Handle, char*));
  MC_ENTRY(get_image_size_, mtrtcGetFatBinSize, int(Handle, size_t*));
  MC_ENTRY(get_image_, mtrtcGetFatBin, int(Handle, char*));
#undef MC_ENTRY
};

const std::optional<Mtrtc>& mtrtc() {
  static const std::optional<Mtrtc> kMtrtc = [] {
    std::optional<Mtrtc> loaded;
    if (!is_switched_off("MINDCORE_MUSA_MTRTC")) guarded([&] { loaded = Mtrtc(); });
    return loaded;
  }();
  return kMtrtc;
}

class ScratchFolder {
 public:
  ScratchFolder() : path_(fs::absolute(fs::temp_directory_path()) / "mindcore-mcc-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr)
      fail(MC_RUNTIME_ERROR, "cannot create ", path_, " for mcc: ", std::strerror(errno));
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  std::string file(const char* name) const { return path_ + '/' + name; }

 private:
  std::string path_;
};

std::string content_of(const std::string& file) {
  return text(std::ifstream(file, std::ios::binary).rdbuf());
}

// Gives waitpid's status, or 0 in a program that ignores SIGCHLD.
int run(std::vector<std::string> command, const std::string& log) {
  std::vector<char*> words(command.size() + 1);
  for (size_t i = 0; i < command.size(); ++i) words[i] = command[i].data();
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, log.c_str(), O_WRONLY | O_CREAT, 0600);
  posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawn(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) fail(MC_RUNTIME_ERROR, "cannot start ", command[0], ": ", std::strerror(error));
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

std::vector<std::string> mcc_options(Architecture architecture) {
  return {"-x",
          "musa",
          "-mtgpu",
          "--offload-arch=" + target_of(architecture),
          "--cuda-device-only",
          "-O2",
          "-std=c++17",
          "-ffp-contract=off",
          "-fno-strict-aliasing"};
}

std::string compile_with_mcc(const std::string& source, Architecture architecture) {
  const ScratchFolder folder;
  const std::string input = folder.file("kernel.mu");
  const std::string output = folder.file("kernel.fatbin");
  if (!(std::ofstream(input) << source << std::flush))
    fail(MC_RUNTIME_ERROR, "cannot write ", input, " for mcc: ", std::strerror(errno));
  std::vector<std::string> command = mcc_options(architecture);
  command.insert(command.begin(), compiler_path());
  command.insert(command.end(), {"-o", output, input});
  const int status = run(command, folder.file("log"));
  std::string image = content_of(output);
  if (status != 0 || image.empty()) {
    fail(MC_RUNTIME_ERROR, compiler_path(), " cannot compile a kernel (",
         WIFEXITED(status) ? text("status ", WEXITSTATUS(status))
                           : text("signal ", WTERMSIG(status)),
         ")\n", content_of(folder.file("log")));
  }
  return image;
}

}  // namespace

const std::string& compiler_path() {
  static const auto* const kPath =
      new std::string(mtrtc() ? Library::mtrtc().path() : find_mcc().string());
  return *kPath;
}

std::string compiler_identity(Architecture architecture) {
  std::string identity = text(kPreamble, fingerprint(compiler_path()), ' ', driver_version());
  for (const std::string& option : mcc_options(architecture)) identity += ' ' + option;
  return identity;
}

std::string compile(const std::string& source, Architecture architecture) {
  const std::string whole = kPreamble + source;
  return mtrtc() ? mtrtc()->compile(whole, architecture) : compile_with_mcc(whole, architecture);
}

}  // namespace mindcore::musa
