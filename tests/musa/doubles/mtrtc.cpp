// The double of MTRTC 5.1, which gives only fat binaries and takes few options.
#include <algorithm>
#include <span>

#include "musa_double.h"

using namespace doubles;
using namespace doubles::musa;

namespace {

constexpr int kInvalidInput = 3;
constexpr int kInvalidOption = 5;
constexpr int kCompilationFailed = 6;

struct Program {
  std::string source;
  Compilation result = {};
};

bool is_accepted(const std::string& option) {
  return option == "--use_fast_math" || option == "-w" || option.starts_with("--include-path=") ||
         option.starts_with("--ftz=");
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)

EXPORTED const char* mtrtcGetErrorString(int result) {
  if (result == kInvalidOption) return "MTRTC_ERROR_INVALID_OPTION";
  return result == kCompilationFailed ? "MTRTC_ERROR_COMPILATION" : "MTRTC_ERROR_INVALID_INPUT";
}

EXPORTED int mtrtcCreateProgram(void** program, const char* source, const char* /*name*/,
                                int header_count, const char* const* /*headers*/,
                                const char* const* /*header_names*/) {
  if (program == nullptr || source == nullptr || header_count != 0)
    return refused(kInvalidInput, "mtrtcCreateProgram: it needs a source, and models no headers");
  *program = new Program{source};
  return 0;
}

EXPORTED int mtrtcDestroyProgram(void** program) {
  delete static_cast<Program*>(*program);
  *program = nullptr;
  return 0;
}

EXPORTED int mtrtcCompileProgram(void* handle, int option_count, const char* const* options) {
  count(__func__);
  constexpr std::string_view kTarget = "--gpu-architecture=";
  int architecture = 31;
  for (const std::string option : std::span(options, option_count)) {
    const bool is_target = option.starts_with(kTarget);
    if (is_target) architecture = architecture_of(option.substr(kTarget.size()));
    if (is_target ? architecture == 0 : !is_accepted(option))
      return refused(kInvalidOption, "mtrtcCompileProgram: it rejects " + option);
  }
  Program& program = *static_cast<Program*>(handle);
  program.result = compile(program.source, architecture);
  program.result.log += '\0';
  return program.result.image.empty() ? kCompilationFailed : 0;
}

EXPORTED int mtrtcGetProgramLogSize(const void* program, size_t* size) {
  *size = static_cast<const Program*>(program)->result.log.size();
  return 0;
}

EXPORTED int mtrtcGetProgramLog(const void* program, char* log) {
  std::ranges::copy(static_cast<const Program*>(program)->result.log, log);
  return 0;
}

EXPORTED int mtrtcGetFatBinSize(const void* program, size_t* size) {
  *size = static_cast<const Program*>(program)->result.image.size();
  return *size == 0 ? refused(kInvalidInput, "mtrtcGetFatBinSize: nothing was compiled") : 0;
}

EXPORTED int mtrtcGetFatBin(const void* program, char* image) {
  std::ranges::copy(static_cast<const Program*>(program)->result.image, image);
  return 0;
}

// NOLINTEND(readability-identifier-naming)
