// Collectives through HCCL.
#pragma once

#include "device/api/mindcore_device.h"

namespace mindcore::ascend {

McStatus load_hccl(const McCollectiveApi** layer);

}  // namespace mindcore::ascend
