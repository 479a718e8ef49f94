#include "ccsrc/launch_list.h"

#include <algorithm>

#include "mindcore/error.h"
#include "mindcore/substitutes.h"

namespace mindcore {

BoundLaunches::BoundLaunches(std::span<const Launch> launches, std::span<std::byte* const> buffers)
    : launches_(launches) {
  size_t operand_count = 0;
  for (const Launch& launch : launches) operand_count += launch.operands.size();
  operands_.reserve(operand_count);  // so that pointers into it last
  bound_.reserve(launches.size());
  for (const Launch& launch : launches) {
    const Kernel* kernel = launch.kernel->settled();
    bound_.push_back({kernel == nullptr ? nullptr : kernel->handle(),
                      operands_.data() + operands_.size(), buffers[0] + launch.workspace_offset});
    for (const Address& address : launch.operands)
      operands_.push_back(buffers[address.buffer] + address.offset);
  }
}

void BoundLaunches::launch(const Device& device) const {
  const McReplayApi* replay = device.api().replay;
  if (replay != nullptr && std::ranges::none_of(bound_, substitutes::contain, &McLaunch::kernel))
    return device.check(replay->launch_all(device.index(), device.stream(), data(), size()));
  launch_singly();
}

void BoundLaunches::launch_singly() const {
  for (size_t i = 0; i < size(); ++i) {
    const Launch& launch = launches_[i];
    const auto run = [&] { launch.kernel->launch(bound_[i].operands, bound_[i].workspace); };
    try {
      Profile::is_active() ? Profile::time(launch.summary, launch.source, run) : run();
    } catch (Error& error) {
      error.blame(launch.summary->origin.name);
      throw;
    }
  }
}

}  // namespace mindcore
