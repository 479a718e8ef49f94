// The one exception type. Its status picks the Python exception that users see.
#pragma once

#include <exception>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>

#include "device/api/mindcore_device.h"

namespace mindcore {

template <typename... Parts>
std::string str(const Parts&... parts) {
  std::ostringstream text;
  (text << ... << parts);
  return text.str();
}

class Error : public std::exception {
 public:
  Error(McStatus status, std::string message) : status_(status), message_(std::move(message)) {}

  McStatus status() const { return status_; }
  const char* what() const noexcept override { return message_.c_str(); }

  // Puts the op's name in front, so that rules and kernels need not repeat it. The outermost op
  // wins, because it is the one that the user called.
  void blame(std::string_view op) {
    message_.replace(0, blame_length_, str(op, ": "));
    blame_length_ = op.size() + 2;
  }

 private:
  McStatus status_;
  std::string message_;
  size_t blame_length_ = 0;
};

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fail(McStatus status, const Parts&... parts) {
  throw Error(status, str(parts...));
}

// Raises ValueError unless the condition holds.
template <typename... Parts>
void require(bool condition, const Parts&... parts) {
  if (!condition) fail(MC_VALUE_ERROR, parts...);
}

// Raises TypeError unless the condition holds.
template <typename... Parts>
void require_type(bool condition, const Parts&... parts) {
  if (!condition) fail(MC_TYPE_ERROR, parts...);
}

}  // namespace mindcore
