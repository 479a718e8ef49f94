// A float32 matrix product of any size and strides, cut up for the threads and the caches.
#pragma once

#include <initializer_list>

#include "device/cpu/kernel.h"

namespace mindcore::cpu {

// One index of a matrix, which may stand for several axes of a tensor. The last moves fastest.
class Walk {
 public:
  struct Axis {
    int64_t extent;
    int64_t stride;
  };

  Walk() = default;
  Walk(std::initializer_list<Axis> axes);
  // The axes from `first` up to `last`.
  Walk(const Operand& operand, int64_t first, int64_t last);
  Walk then(const Walk& inner) const;

  int64_t size() const;
  Axis innermost() const { return axes_.empty() ? Axis{1, 1} : axes_.back(); }
  bool is_even() const { return axes_.size() <= 1; }  // One stride describes it.
  int64_t offset(int64_t position) const;
  void tabulate(int64_t* offsets, int64_t first, int64_t count) const;

 private:
  void append(Axis axis);

  std::vector<Axis> axes_;
};

struct WalkedMatrices {
  Walk batches;
  Walk rows;
  Walk columns;
  Walk passes = {};  // see ProductShape
};

// c = a b + bias for each of the batches. The columns of c are dense.
struct ProductShape {
  WalkedMatrices a;
  WalkedMatrices b;
  WalkedMatrices c;
  // If set, the product is added to c, once for each of the passes of b and c, and only rows that
  // lie in different runs of this length are sure not to overlap. With 1, that holds only within a
  // pass, so threads wait for each other between passes.
  int64_t overlapping_rows = 0;
  // Whether columns may overlap too, even if they are of different rows.
  bool columns_overlap = false;
};

class BlockedProduct {
 public:
  explicit BlockedProduct(ProductShape shape);

  int64_t workspace_bytes() const { return threads_ * bytes_per_thread_; }
  // `bias` is null, or has an entry for each column of each batch, `bias_pitch` apart.
  void operator()(const float* a, const float* b, float* c, std::byte* workspace,
                  const float* bias = nullptr, int64_t bias_pitch = 0) const;

 private:
  // One of the product's three extents, and how it is cut.
  struct Cut {
    int64_t size;
    int64_t unit;  // Parts and blocks are multiples of it.
    int64_t parts = 1;
    int64_t block = 0;

    int64_t start(int64_t part) const;
    int64_t largest_part() const;
    void choose_block(int64_t most);
  };
  class Task;

  void share_out(int64_t threads);
  void run_passes(const float* a, const float* b, float* c, std::byte* workspace, const float* bias,
                  int64_t bias_pitch, int64_t first_pass, int64_t last_pass) const;
  void add_partial_results(float* c, std::byte* workspace, int64_t first, int64_t last) const;

  ProductShape shape_;
  Cut rows_;
  Cut columns_;
  Cut depth_;
  int64_t threads_ = 1;
  int64_t a_step_ = 0;
  bool packs_a_ = false;
  int64_t panel_pitch_;
  int64_t strip_pitch_;
  int64_t packed_a_at_;
  int64_t packed_b_at_;
  int64_t partial_at_;
  int64_t bytes_per_thread_;
};

// The distance between a matrix's lines, in floats, that spreads them over all cache sets: an odd
// number of cache lines.
inline int64_t uncolliding_pitch(int64_t width) { return (ceil_div(width, 16) | 1) * 16; }

}  // namespace mindcore::cpu
