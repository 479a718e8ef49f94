// Kernels that stand in for a device's own: those that another plugin adds, and the CPU's for what
// the device lacks.
#pragma once

#include <map>
#include <string>

#include "mindcore/kernel.h"

namespace mindcore::substitutes {

// From now on `adder` is asked before `owner`, and after those that were added earlier.
void add_kernels(const Plugin& owner, const Plugin& adder);

// What a device lacks runs on `host`, or raises if that is null.
void set_fallback(const Device* host);
// For each op, how often it has run so.
std::map<std::string, int64_t> fallback_counts();
void reset_fallback_counts();

// A fallback does not count here: a composite that a device lacks is still decomposed.
bool has_added_kernel(const KernelRequest& request);
// Whether the request gets a substitute. These take only strided operands, and have no candidates.
bool serve(const KernelRequest& request);
McKernelInfo prepare(const KernelRequest& request);
// Its `launch` and `release` take the kernels from prepare(). It has nothing else.
const Device& launcher();
// Such a kernel must never reach the device's plugin, which would take it for one of its own.
bool contain(McKernel kernel);

[[noreturn]] void raise_lack_of_kernel(const KernelRequest& request);

// For a caller that itself runs on the host what a device lacks.
bool has_fallback();
void count_fallback(const std::string& op);

}  // namespace mindcore::substitutes
