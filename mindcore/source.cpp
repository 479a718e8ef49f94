#include "mindcore/source.h"

#include <utility>

namespace mindcore {
namespace {

thread_local const Source* innermost = nullptr;

}  // namespace

const Source* current_source() { return innermost; }

SourceScope::SourceScope() : outer_(std::exchange(innermost, nullptr)) {}

SourceScope::SourceScope(const Source* source) : outer_(innermost) {
  if (source != nullptr) innermost = source;
}

SourceScope::~SourceScope() { innermost = outer_; }

}  // namespace mindcore
