// The double of mcc. It takes only a command that gives a file which the driver can load.
#include <fstream>
#include <iostream>
#include <set>
#include <sstream>

#include "musa_double.h"

using namespace doubles::musa;

namespace {

int refuse(const std::string& cause) { return refused(1, "mcc: " + cause); }

}  // namespace

int main(int count, char** words) {
  constexpr std::string_view kTarget = "--offload-arch=";
  const std::set<std::string> optional = {"-O2", "-O3", "-ffp-contract=off", "-fsigned-char",
                                          "-fno-strict-aliasing"};
  std::set<std::string> required = {"-x musa", "-mtgpu", "--cuda-device-only", "-std=c++17"};
  int architecture = 0;
  std::string input;
  std::string output;
  for (int i = 1; i < count; ++i) {
    std::string word = words[i];
    if ((word == "-x" || word == "-o") && i + 1 < count) word += ' ' + std::string(words[++i]);
    if (word.starts_with("-o ")) {
      output = word.substr(3);
    } else if (word.starts_with(kTarget)) {
      architecture = architecture_of(word.substr(kTarget.size()));
    } else if (word.ends_with(".mu") && input.empty()) {
      input = word;
    } else if (required.erase(word) == 0 && !optional.contains(word)) {
      return refuse("unknown argument " + word);
    }
  }
  if (!required.empty()) return refuse("the command lacks " + *required.begin());
  if (architecture == 0 || input.empty() || output.empty())
    return refuse("it needs a known target, a .mu file and -o");
  std::ostringstream source;
  source << std::ifstream(input).rdbuf();
  const Compilation result = compile(source.str(), architecture);
  std::cerr << result.log;
  if (result.image.empty()) return 1;
  std::ofstream(output, std::ios::binary) << result.image;
}
