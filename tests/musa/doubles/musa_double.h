// What the doubles of MUSA's libraries share.
#pragma once

#include <cstdlib>
#include <string>

#include "device_work.h"

#define EXPORTED extern "C" [[gnu::visibility("default")]]

namespace doubles::musa {

// The architecture of the S80 and S3000, which have no float64 and no TF32.
constexpr int kFirstGeneration = 21;

// Records a violation, and gives the status for the call to return.
template <typename Status>
Status refused(Status status, const std::string& message) {
  report_violation(message);
  return status;
}

// MINDCORE_DOUBLE_MUSA_FAILS names one function that fails.
inline bool is_made_to_fail(const std::string& function) {
  const char* failing = std::getenv("MINDCORE_DOUBLE_MUSA_FAILS");
  return failing != nullptr && failing == function;
}

struct Compilation {
  std::string image;  // empty after a failure
  std::string log;
};

// The number in a target such as mp_22, or 0 if the compilers do not know it.
int architecture_of(const std::string& target);
// What both MTRTC and mcc do.
Compilation compile(const std::string& source, int architecture);

}  // namespace doubles::musa
