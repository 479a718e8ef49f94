// Builds graphs and tensors for the tests.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "ccsrc/compile.h"
#include "ops/ops.h"

namespace mindcore::test {

using Body = std::function<Tensors(const Tensors&)>;
using Pass = void (*)(Graph&);

const Op& op_named(std::string_view name);

// The graph of `body` on float32 inputs of these shapes.
Graph trace_graph(const std::vector<Dims>& shapes, const Body& body);
// The body of the gradients of the sum of `body`'s first output, by every input.
Body gradients_of(const Body& body);

// Runs the passes, with the verifier after each, and checks that the results stay the same.
Graph transformed(Graph graph, std::initializer_list<Pass> passes);

// The ops in order, without constants, such as "exp add".
std::string op_names(const Graph& graph);
int64_t count_ops(const Graph& graph, std::string_view name);

Tensor sample_tensor(const Dims& shape, int seed = 0);
Tensors sample_inputs(const Graph& graph);
std::vector<float> elements(const Tensor& tensor);
void expect_close(const Tensors& actual, const Tensors& expected);

// The message of the Error that `action` throws, or "no error".
std::string error_of(const std::function<void()>& action);

Tensor convolve(const Tensor& x, const Tensor& weight);
Tensor normalize(const Tensor& x, const Tensor& gamma, const Tensor& beta, const Dims& axes);

}  // namespace mindcore::test
