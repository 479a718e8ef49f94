// Each op as a sequence of aclnn operators.
#pragma once

#include "device/ascend/arithmetic.h"

namespace mindcore::ascend {

// No input has a negative stride. Outputs are dense.
struct Work {
  const Node& node;
  std::vector<Array> in;
  std::vector<Array> out;
};

// Queues the node's work, or rehearses it if `operands` is null. See Queue.
void run_node(const Node& node, void* const* operands);

void run_elementwise(const Work& work);
void run_gather(const Work& work);
void run_scatter(const Work& work);
void run_cross_entropy(const Work& work);
void run_checks_passed(const Work& work);
void run_random_bits(const Work& work);
void run_matmul(const Work& work);
void run_convolution(const Work& work);
void run_max_pool(const Work& work);
void run_max_pool_grad(const Work& work);
void run_sum_pool(const Work& work);
void run_sum_pool_grad(const Work& work);
void run_normalize(const Work& work);
void run_normalize_grad(const Work& work);

// Waits for the streams that have checked indices, and throws what they have found, once.
void raise_bad_index(Npu& npu);

}  // namespace mindcore::ascend
