// Collectives on NCCL, or on another vendor's library with its interface. Nothing else needs it.
#pragma once

#include <string>

#include "device/api/mindcore_device.h"

namespace mindcore::simt {

struct NcclLibrary {
  const char* name;
  const char* way_round;  // how a user does without it
  // Both load it, and throw if they cannot.
  const std::string& (*path)();
  // Takes NCCL's name of a function. Only ncclGetLastError may be null.
  void* (*find)(const char* symbol);
};

// Each back end defines it.
extern const NcclLibrary kNcclLibrary;

// As McDeviceApi::load_collectives.
McStatus load_nccl(const McCollectiveApi** layer);
// A line that says where it was found, or why it cannot be used.
std::string survey_nccl();

}  // namespace mindcore::simt
