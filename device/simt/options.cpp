#include "device/simt/options.h"

#include <map>
#include <mutex>
#include <sstream>

#include "device/common/status.h"

namespace mindcore::simt {
namespace {

Options the_options;
std::mutex folders_mutex;
std::string folder_lines;

}  // namespace

const Options& options() { return the_options; }

std::vector<std::string> package_folders() {
  const std::lock_guard lock(folders_mutex);
  std::istringstream lines(folder_lines);
  std::vector<std::string> folders;
  for (std::string line; std::getline(lines, line);) {
    if (!line.empty()) folders.push_back(line);
  }
  return folders;
}

bool is_on(const std::string& name, const std::string& value) {
  if (value != "0" && value != "1")
    plugin::fail(MC_VALUE_ERROR, "the option ", name, " takes 0 or 1, but got '", value, "'");
  return value == "1";
}

void set_option(const std::string& name, const std::string& value) {
  if (name == "package_folders") {
    const std::lock_guard lock(folders_mutex);
    folder_lines = value;
    return;
  }
  static const std::map<std::string, std::atomic<bool>*> kSwitches = {
      {"matmul_allow_tf32", &the_options.matmul_allow_tf32},
      {"conv_allow_tf32", &the_options.conv_allow_tf32},
      {"deterministic", &the_options.deterministic},
      {"unified_memory", &the_options.unified_memory}};
  const auto found = kSwitches.find(name);
  if (found == kSwitches.end()) plugin::fail(MC_UNSUPPORTED, "the GPU has no option '", name, "'");
  *found->second = is_on(name, value);
}

}  // namespace mindcore::simt
