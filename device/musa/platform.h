// What the runtime's table needs of the SDK.
#pragma once

#include <string>

namespace mindcore::musa {

// Tries every part that is required. A line for each says where it was found, or why not.
struct SdkSurvey {
  SdkSurvey();

  std::string found;
  std::string missing;
};

// Throws MC_UNSUPPORTED unless the driver and every card have managed memory.
void require_unified_memory();

}  // namespace mindcore::musa
