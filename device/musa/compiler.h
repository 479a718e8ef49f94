// Compiles kernels with MTRTC where the SDK has it, and else with mcc.
#pragma once

#include "device/musa/sdk.h"

namespace mindcore::musa {

// The file of the one in use. Throws if there is neither.
const std::string& compiler_path();
// Both are as Platform describes them.
std::string compiler_identity(Architecture architecture);
std::string compile(const std::string& source, Architecture architecture);

}  // namespace mindcore::musa
