// A matmul's strided operands, as BLAS describes them.
#pragma once

#include <optional>

#include "device/simt/gpu.h"

namespace mindcore::simt {

// Row-major, unless it is transposed. Distances are in elements.
struct BlasMatrix {
  int64_t rows = 0;
  int64_t columns = 0;
  bool transposed = false;
  int64_t pitch = 0;
  int64_t batch_stride = 0;

  // As it lies in memory.
  int64_t lines() const { return transposed ? columns : rows; }
  int64_t line_length() const { return transposed ? rows : columns; }
};

struct BlasLayout {
  // Empty if the library cannot read the operands where they lie.
  static std::optional<BlasLayout> of(const Node& node);

  BlasMatrix a;
  BlasMatrix b;
  BlasMatrix out;
  int64_t batch_size = 1;
  // The library takes one batch axis. Each position along the others is a call, at these offsets.
  struct Call {
    int64_t a;
    int64_t b;
    int64_t out;
  };
  std::vector<Call> calls;
};

// The node with as few inputs made dense as give it a BlasLayout. Empty if it is too large for one.
std::optional<Node> readable_by_blas(const Node& node);

}  // namespace mindcore::simt
