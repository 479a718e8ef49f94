// Prepared kernels in running order, over numbered buffers whose addresses each run supplies.
#pragma once

#include <memory>
#include <span>

#include "mindcore/profile.h"
#include "mindcore/tuning.h"

namespace mindcore {

// Buffer 0 is the arena, which lasts for one run.
struct Address {
  size_t buffer = 0;
  int64_t offset = 0;  // in bytes
};

struct Launch {
  std::shared_ptr<const TunedKernel> kernel;
  std::shared_ptr<const KernelSummary> summary;
  const Source* source;
  std::vector<Address> operands;
  int64_t workspace_offset;  // in the arena
};

// The launches at one set of addresses, as the device table takes them.
class BoundLaunches {
 public:
  BoundLaunches(std::span<const Launch> launches, std::span<std::byte* const> buffers);
  BoundLaunches(const BoundLaunches&) = delete;
  BoundLaunches& operator=(const BoundLaunches&) = delete;

  const McLaunch* data() const { return bound_.data(); }
  size_t size() const { return bound_.size(); }
  // On the current stream. Tuning and profiling need launch_singly().
  void launch(const Device& device) const;
  void launch_singly() const;

 private:
  std::span<const Launch> launches_;
  std::vector<void*> operands_;
  std::vector<McLaunch> bound_;
};

}  // namespace mindcore
