// What is listening to the ops that this thread applies.
#pragma once

#include <utility>
#include <vector>

namespace mindcore {

class Tape;
class Trace;

struct Recorders {
  Trace* trace = nullptr;
  std::vector<Tape*> tapes;  // outermost first

  static Recorders& current();
};

// While it lives, ops run eagerly and unrecorded, or are recorded only by `replacement`.
class ScopedRecorders {
 public:
  explicit ScopedRecorders(Recorders replacement = {})
      : saved_(std::exchange(Recorders::current(), std::move(replacement))) {}
  ScopedRecorders(const ScopedRecorders&) = delete;
  ScopedRecorders& operator=(const ScopedRecorders&) = delete;
  ~ScopedRecorders() { Recorders::current() = std::move(saved_); }

 private:
  Recorders saved_;
};

}  // namespace mindcore
