// What the doubles of CANN's libraries share.
//
// Device addresses are not the host's, so touching one crashes. Work waits in its stream until
// something waits for it, so a missing wait reads stale or poisoned memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

namespace doubles::cann {

constexpr int kBadParameter = 100000, kBadOperatorParameter = 161002, kCoreFault = 507015;

// A call that CANN's documentation forbids. It is also written to the file of violations.
struct Violation {
  std::string rule;
};
inline void require(bool holds, const char* rule) {
  if (!holds) throw Violation{rule};
}

// Runs an entry point, under the one lock. Gives 0, or `code` after a violation.
int entry(const char* name, int code, const std::function<void()>& body);
std::string setting(const char* name, const char* otherwise = "");

enum class Chip : uint8_t { k910, kA2, k950 };
Chip chip();
int current_device();

// The host's copy of a range of the current device's memory.
std::byte* resolve(const void* address, size_t bytes);
// The rule for memory that is cut from a larger allocation.
void check_padding(const void* address, size_t bytes);

void enqueue(void* stream, std::function<void()> work);
void finish(void* stream);

}  // namespace doubles::cann
