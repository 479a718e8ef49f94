// The place in the user's program that an op comes from, for profiles.
#pragma once

#include <string>

namespace mindcore {

// The bindings make these while a trace or a profile is open. They live until the process ends.
struct Source {
  std::string file;
  int line = 0;
  std::string cell;                  // the innermost Cell's path; empty outside any
  const Source* backward = nullptr;  // the same place, for the ops that differentiate it

  bool is_backward() const { return backward == this; }
};

// That of the ops which this thread applies now. Null if it is not known.
const Source* current_source();

class SourceScope {
 public:
  // While it lives, the source is not known.
  SourceScope();
  // With null, the outer source stays.
  explicit SourceScope(const Source* source);
  SourceScope(const SourceScope&) = delete;
  SourceScope& operator=(const SourceScope&) = delete;
  ~SourceScope();

 private:
  const Source* outer_;
};

}  // namespace mindcore
