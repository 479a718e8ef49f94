#include <sstream>

#include "driver/host_compiler.h"
#include "musa_double.h"

namespace doubles::musa {
namespace {

// A definition that is not called, or a comment, does no harm.
bool computes_float64(const std::string& source) {
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    const std::string code = line.substr(0, line.find("//"));
    if (code.find("double") != std::string::npos && !code.starts_with("MC_INLINE double"))
      return true;
  }
  return false;
}

}  // namespace

int architecture_of(const std::string& target) {
  for (const int known : {kFirstGeneration, 22, 31}) {
    if (target == "mp_" + std::to_string(known)) return known;
  }
  return 0;
}

Compilation compile(const std::string& source, int architecture) {
  if (const char* folder = std::getenv("MINDCORE_DOUBLE_SOURCES"))
    write_atomically(std::string(folder) + '/' + content_hash(source) + ".mu", source);
  if (is_made_to_fail("compile")) return {"", "error: a planted failure"};
  // What stands before this line is meant for clang, and test_musa_cards.py gives it to one. The
  // rest is often a source of the GPU's, which the cache then has.
  constexpr std::string_view kStart = "\n#line 1\n";
  const size_t start = source.find(kStart);
  const std::string body =
      start == std::string::npos ? source : source.substr(start + kStart.size());
  if (architecture == kFirstGeneration && computes_float64(body))
    return {"", refused("error: mp_21 has no float64", "a kernel for mp_21 uses float64")};
  const Compiled compiled = compile_for_host(body, false);
  if (compiled.path.empty()) return {"", compiled.log};
  return {encode({false, architecture, body}) + '\0', ""};
}

}  // namespace doubles::musa
