// What users set through McDeviceApi::set_option.
#pragma once

#include <atomic>
#include <string>
#include <vector>

namespace mindcore::simt {

struct Options {
  std::atomic<bool> matmul_allow_tf32 = false;
  std::atomic<bool> conv_allow_tf32 = false;
  std::atomic<bool> unified_memory = false;
  std::atomic<bool> deterministic = false;
};

const Options& options();
// The folders of Python's packages, where a vendor's libraries may be installed.
std::vector<std::string> package_folders();

// The value of an option that is a switch.
bool is_on(const std::string& name, const std::string& value);
void set_option(const std::string& name, const std::string& value);

}  // namespace mindcore::simt
