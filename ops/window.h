// The sliding-window arithmetic that convolution and pooling share.
#pragma once

#include "mindcore/attrs.h"

namespace mindcore::ops {

// The axes after batch and channels.
inline Dims spatial(const Dims& shape) { return shape.slice(2, shape.size()); }

// Raises ValueError unless the shape is (N, C) and one to three spatial axes.
void check_image(const Dims& shape);

// The output's spatial sizes, from the attributes stride, dilation, pad_before and pad_after.
Dims slide(const Dims& input, const Dims& window, const Attrs& attrs);

}  // namespace mindcore::ops
