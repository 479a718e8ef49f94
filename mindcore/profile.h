// Times the kernels that all threads launch, on every device, for mindcore.Profiler.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <vector>

#include "mindcore/kernel.h"
#include "mindcore/source.h"

namespace mindcore {

// What a profile tells of a kernel.
struct KernelSummary {
  KernelSummary(const KernelRequest& request, const Op& origin);

  const Device& device;
  const Op& op;
  const Op& origin;  // the op that the user called
  Attrs attrs;
  TensorTypes inputs;
  TensorTypes outputs;
  int64_t bytes = 0;              // of all operands; an element that is broadcast counts once
  std::vector<McOpcode> opcodes;  // a region's, each once
};

class Profile {
 public:
  // The launches of one kernel from one source.
  struct Row {
    std::shared_ptr<const KernelSummary> kernel;
    const Source* source;
    int64_t calls = 0;
    double seconds = 0;
  };
  // One launch. `start` is in seconds of the steady clock.
  struct Span {
    int32_t row;
    int32_t thread;
    double start;
    double seconds;
  };

  // Raises RuntimeError if one is active. Launches beyond `most_spans` count only in the rows.
  static void start(size_t most_spans);
  static Profile stop();
  static bool is_active() { return active.load(std::memory_order_relaxed); }

  // Runs and records `launch`, and waits for the device. A null source stands for the current one.
  static void time(const std::shared_ptr<const KernelSummary>& kernel, const Source* source,
                   const std::function<void()>& launch);

  std::vector<Row> rows;
  std::vector<Span> spans;

 private:
  static inline std::atomic<bool> active = false;
};

}  // namespace mindcore
