#include "ops/window.h"

#include "mindcore/error.h"

namespace mindcore::ops {
namespace {

// Far above any real use, and low enough that no product of two of them overflows.
constexpr int64_t kLargestSetting = int64_t{1} << 30;

const Dims& checked(const char* name, const Dims& values, int64_t count, int64_t least) {
  require(values.size() == count, name, ' ', values, " needs one entry for each of ", count,
          " spatial axes");
  for (const int64_t value : values) {
    require(value >= least && value <= kLargestSetting, name, ' ', values, " must be between ",
            least, " and 2**30");
  }
  return values;
}

}  // namespace

void check_image(const Dims& shape) {
  require(shape.size() >= 3 && shape.size() <= 5,
          "needs (N, C) and one to three spatial axes, but got the shape ", shape);
}

Dims slide(const Dims& input, const Dims& window, const Attrs& attrs) {
  const auto setting = [&](const char* name, int64_t least) {
    return checked(name, attrs.integers(name), input.size(), least);
  };
  element_count(input);
  checked("the kernel size", window, input.size(), 1);
  const Dims stride = setting("stride", 1);
  const Dims dilation = setting("dilation", 1);
  const Dims before = setting("pad_before", 0);
  const Dims after = setting("pad_after", 0);
  Dims output;
  for (int64_t axis = 0; axis < input.size(); ++axis) {
    const int64_t reach = (window[axis] - 1) * dilation[axis] + 1;
    const int64_t padding = before[axis] + after[axis];
    require(input[axis] + padding >= reach, "along spatial axis ", axis, " the input ", input[axis],
            ", with padding ", padding, ", is smaller than the effective kernel ", reach);
    output.push_back((input[axis] + padding - reach) / stride[axis] + 1);
  }
  return output;
}

}  // namespace mindcore::ops
