// One suite for each pass. transformed() also checks that the graph's results do not change.
#include "ccsrc/passes/passes.h"

#include <array>

#include "ccsrc/rewriter.h"
#include "tests/cpp/support.h"

namespace mindcore::test {
namespace {

using namespace ops;     // NOLINT(google-build-using-namespace)
using namespace passes;  // NOLINT(google-build-using-namespace)

std::string after(std::initializer_list<Pass> passes, const std::vector<Dims>& shapes,
                  const std::function<Tensor(const Tensors&)>& body) {
  return op_names(transformed(
      trace_graph(shapes, [&](const Tensors& in) { return Tensors{body(in)}; }), passes));
}

Graph lowered(const std::vector<Dims>& shapes, const Body& body) {
  return transformed(trace_graph(shapes, body),
                     {simplify, merge_common_nodes, decompose, simplify, fold_epilogues,
                      assign_layouts, copy_before_reshapes, repeat_cheap_work, fuse});
}

TEST(DeadCode, RemovesWhatNoOutputNeeds) {
  EXPECT_EQ(after({remove_dead_code}, {{3}},
                  [](const Tensors& in) { return sin(cos(in[0])), exp(in[0]); }),
            "exp");
}

TEST(Simplify, CancelsViews) {
  const auto body = [](const Tensors& in) {
    const Tensor flipped = transpose(transpose(in[0], {1, 2, 0}), {2, 0, 1});
    return exp(stop_gradient(reshape(reshape(flipped, {24}), {2, 3, 4})));
  };
  EXPECT_EQ(after({simplify}, {{2, 3, 4}}, body), "exp");
  EXPECT_EQ(
      after({simplify}, {{3, 3}}, [](const Tensors& in) { return flip(swap_last_axes(in[0]), 0); }),
      "transpose slice");
}

TEST(Simplify, FoldsConstants) {
  const auto body = [](const Tensors& in) {
    return in[0] * exp(cast(positions({5}, 0), DType::kFloat32));
  };
  EXPECT_EQ(after({simplify}, {{5}}, body), "mul");
}

TEST(Simplify, AppliesOnlyExactIdentities) {
  EXPECT_EQ(after({simplify}, {{5}}, [](const Tensors& in) { return pow(1 * in[0] / 1, 2); }),
            "mul");
  EXPECT_EQ(after({simplify}, {{5}}, [](const Tensors& in) { return (in[0] + 0) * 0; }), "add mul");
}

TEST(Simplify, BroadcastsLast) {
  EXPECT_EQ(after({simplify}, {{5}},
                  [](const Tensors& in) {
                    return exp(broadcast_to(in[0], {9, 5})) * 2;
                  }),
            "exp mul broadcast_to");
}

TEST(CommonNodes, MergesEqualWorkOnly) {
  EXPECT_EQ(after({merge_common_nodes}, {{5}},
                  [](const Tensors& in) { return exp(in[0] * 2) + exp(in[0] * 2); }),
            "mul exp add");
  EXPECT_EQ(after({merge_common_nodes}, {{5}},
                  [](const Tensors& in) { return (in[0] + 0.0) * (in[0] + -0.0); }),
            "add add mul");
  EXPECT_EQ(
      after({merge_common_nodes}, {{5, 5}},
            [](const Tensors& in) { return reduce_sum(in[0], {0}) + reduce_sum(in[0], {1}); }),
      "reduce_sum reduce_sum add");
}

TEST(Decompose, LeavesNoCompositeEvenWhenNested) {
  const Body attend = [](const Tensors& in) {
    return Tensors{apply(op_named("attention"), in, {{"scale", 0.5}, {"causal", true}})[0]};
  };
  // The CPU has no kernel for so few tokens in so large a head.
  const Graph graph =
      transformed(trace_graph({{2, 24}, {2, 24}, {2, 24}}, gradients_of(attend)), {decompose});
  EXPECT_TRUE(std::ranges::none_of(graph.nodes,
                                   [](const Node& node) { return node.op->decompose != nullptr; }));
}

TEST(Windows, PastesTheGradientsOfSeparateSlicesIntoOneTensor) {
  const auto adds_left = [](const std::vector<std::array<int64_t, 3>>& slices) {
    const Body body = [&](const Tensors& in) {
      Tensor product = 1;
      for (const auto& [start, size, step] : slices)
        product = product * narrow(in[0], 1, start, size, step);
      return Tensors{product};
    };
    return count_ops(
        transformed(trace_graph({{3, 8}}, gradients_of(body)), {simplify, merge_windows}), "add");
  };
  EXPECT_EQ(adds_left({{0, 2, 1}, {2, 2, 1}, {7, 2, -1}}), 0);
  EXPECT_EQ(adds_left({{0, 3, 1}, {2, 3, 1}}), 1);
  EXPECT_EQ(adds_left({{4, 3, -1}, {0, 3, 1}}), 1);
  EXPECT_EQ(adds_left({{1, 2, 1}, {0, 2, 1}, {5, 2, 1}}), 1);
}

TEST(Windows, KeepsASumWhoseBaseIsNotZero) {
  const auto body = [](const Tensors& in) {
    const auto pasted = [&](int64_t start, double base) {
      return update_slice(filled({DType::kFloat32, {6}}, base), in[0], {start}, {1});
    };
    return pasted(0, 0) + pasted(3, 1);
  };
  EXPECT_EQ(count_ops(transformed(
                          trace_graph({{3}}, [&](const Tensors& in) { return Tensors{body(in)}; }),
                          {simplify, merge_windows}),
                      "add"),
            1);
}

int64_t count_stored(const Graph& graph, const TensorType& type) {
  int64_t count = 0;
  for (const Node& node : graph.nodes) {
    for (const ValueId output : node.outputs) count += graph.type(output) == type ? 1 : 0;
  }
  return count;
}

TEST(Widening, CrossEntropyTakesTheHalfLogits) {
  const Body body = [](const Tensors& in) {
    const Body loss = [](const Tensors& logits) {
      return apply(kCrossEntropy, {widen(logits[0]), positions({4}, 0)}, {{"ignore_index", 2}});
    };
    const Tensors logits = {cast(in[0], DType::kBFloat16)};
    return Tensors{loss(logits)[0], widen(swap_last_axes(gradients_of(loss)(logits)[0]))};
  };
  const Graph graph = transformed(trace_graph({{4, 9}}, body), {simplify, widen_in_cross_entropy});
  EXPECT_EQ(count_stored(graph, {DType::kFloat32, {4, 9}}), 0);
}

TEST(Widening, ReadersInTwoRegionsStoreNoWideCopy) {
  const Body body = [](const Tensors& in) {
    const Tensor wide = widen(cast(in[0], DType::kFloat16));
    return Tensors{reduce_sum(wide * wide, {0}), reduce_sum(wide, {1})};
  };
  const TensorType wide{DType::kFloat32, {4, 9}};
  EXPECT_EQ(count_stored(transformed(trace_graph({{4, 9}}, body), {fuse}), wide), 1);
  EXPECT_EQ(count_stored(transformed(trace_graph({{4, 9}}, body), {repeat_widening, fuse}), wide),
            0);
}

TEST(Epilogues, TakeABiasThatTheDeviceAccepts) {
  const Graph probe =
      trace_graph({{4, 3}, {3, 5}, {5}}, [](const Tensors& in) { return apply(kMatmul, in, {}); });
  if (!request_for(probe, probe.nodes[0]).is_supported())
    GTEST_SKIP() << "this build has no epilogues";
  const auto biased = [](const Tensors& in) { return in[2] + matmul(in[0], in[1]); };
  EXPECT_EQ(after({fold_epilogues}, {{4, 3}, {3, 5}, {5}}, biased), "matmul");
  EXPECT_EQ(after({fold_epilogues}, {{4, 3}, {3, 5}, {4, 1}}, biased), "matmul add");
  EXPECT_EQ(after({fold_epilogues}, {{4, 3}, {3, 5}, {2, 1, 5}}, biased), "matmul add");
  const auto used_twice = [](const Tensors& in) {
    const Tensor product = matmul(in[0], in[1]);
    return (product + in[2]) * product;
  };
  EXPECT_EQ(after({fold_epilogues}, {{4, 3}, {3, 5}, {5}}, used_twice), "matmul add mul");
}

const std::vector<Dims> kBlockShapes = {
    {2, 32, 6, 6}, {32, 32, 3, 3}, {32, 32, 3, 3}, {1, 32, 1, 1}, {1, 32, 1, 1}};

Tensors residual_block(const Tensors& in) {
  const Tensor first = convolve(in[0], in[1]);
  const Tensor hidden = relu(normalize(first, in[3], in[4], {0, 2, 3}));
  return {reduce_sum(tanh(convolve(hidden, in[2]) * 0.1 + first * 0.1), {2, 3})};
}

TEST(Layouts, ReorderOnlyAtTheEdgesOfATrainingStep) {
  const Graph graph = transformed(trace_graph(kBlockShapes, gradients_of(residual_block)),
                                  {simplify, decompose, simplify, assign_layouts});
  if (std::ranges::all_of(graph.values,
                          [](const Value& value) { return value.channel_block == 1; })) {
    GTEST_SKIP() << "convolution prefers the plain layout here";
  }
  EXPECT_EQ(count_ops(graph, "copy"),
            2);  // the image on the way in, and its gradient on the way out
}

TEST(Reshapes, CopyOnlyWhereStridesFail) {
  const auto merged = [](const Tensors& in) { return reshape(swap_last_axes(in[0]), {24}); };
  const auto split = [](const Tensors& in) { return reshape(swap_last_axes(in[0]), {2, 3, 4}); };
  EXPECT_EQ(after({copy_before_reshapes}, {{4, 6}}, merged), "transpose copy reshape");
  EXPECT_EQ(after({copy_before_reshapes}, {{4, 6}}, split), "transpose reshape");
}

TEST(CheapWork, ANormsActivationIsComputedAgainForItsGradient) {
  const Dims wide = {64, 16};
  const auto stored = [&](std::initializer_list<Pass> passes, const auto& activate) {
    const Body body = gradients_of([&](const Tensors& in) -> Tensors {
      const Tensor y = activate(normalize(in[0], in[1], in[2], {0}));
      return {sin(matmul(y, in[3]))};
    });
    const Graph graph = transformed(trace_graph({wide, {1, 16}, {1, 16}, {16, 3}}, body), passes);
    int64_t count = 0;
    for (const Node& node : graph.nodes) {
      for (const ValueId output : node.outputs)
        count += node.region && graph.shape(output) == wide ? 1 : 0;
    }
    return count;
  };
  const auto cheap = [](const Tensor& x) { return apply_one(op_named("relu6"), {x}); };
  EXPECT_EQ(stored({decompose, fuse}, cheap), 3);
  EXPECT_EQ(stored({decompose, repeat_cheap_work, fuse}, cheap), 2);  // y, and x's gradient
  const auto costly = [](const Tensor& x) { return abs(tanh(x)); };
  EXPECT_EQ(stored({decompose, repeat_cheap_work, fuse}, costly), 3);
}

TEST(Fusion, AChainAndItsSoftmaxAreOneKernel) {
  const Graph graph = lowered({{9, 70}, {9, 70}}, [](const Tensors& in) -> Tensors {
    return {softmax(tanh(in[0] * in[1] + 0.5) * sigmoid(in[0]) + in[1] * in[1], -1)};
  });
  ASSERT_EQ(op_names(graph), "fused");
  EXPECT_EQ(graph.nodes[0].inputs.size(), 2);
  EXPECT_EQ(graph.nodes[0].outputs.size(), 1);
}

TEST(Fusion, AnOptimizerUpdateIsOneKernelWithThreeOutputs) {
  const Graph graph = lowered({{50}, {50}, {50}, {50}}, [](const Tensors& in) -> Tensors {
    const Tensor first = in[1] * 0.9 + in[3] * 0.1;
    const Tensor second = abs(in[2]) * 0.99 + in[3] * in[3] * 0.01;
    return {in[0] - first / (sqrt(second) + 1e-8), first, second};
  });
  ASSERT_EQ(op_names(graph), "fused");
  EXPECT_EQ(graph.nodes[0].outputs.size(), 3);
}

TEST(Fusion, BatchNormAndReluAreOneKernelEachWay) {
  const Graph graph = lowered(kBlockShapes, gradients_of(residual_block));
  const auto reduces = [](const Node& node) {
    return node.region && node.region->reduced_axes != 0;
  };
  EXPECT_EQ(std::ranges::count_if(graph.nodes, reduces), 2);
}

TEST(Fusion, NeverSwallowsBothEndsOfAnotherKernel) {
  const Graph graph = lowered({{4, 4}}, [](const Tensors& in) -> Tensors {
    const Tensor y = exp(in[0]);
    return {y + matmul(y, y)};
  });
  EXPECT_EQ(op_names(graph), "fused matmul fused");
}

TEST(Fusion, KeepsReductionsOverDifferentAxesApart) {
  const Graph graph = lowered({{4, 4}}, [](const Tensors& in) -> Tensors {
    return {in[0] * reduce_sum(in[0], {0}) * reduce_max(reduce_sum(in[0], {1}), {1})};
  });
  EXPECT_EQ(op_names(graph), "fused fused");
}

TEST(Schedule, PutsProducersFirstAndOtherwiseKeepsTheOrder) {
  Graph graph = trace_graph({{3}}, [](const Tensors& in) -> Tensors {
    return {sin(exp(in[0])), cos(in[0])};
  });
  std::ranges::reverse(graph.nodes);
  schedule(graph);
  EXPECT_EQ(op_names(graph), "cos exp sin");
}

TEST(Verify, CatchesBrokenGraphs) {
  const auto broken = [](const std::function<void(Graph&)>& damage) {
    Graph graph =
        trace_graph({{3}}, [](const Tensors& in) -> Tensors { return {sin(exp(in[0]))}; });
    damage(graph);
    return error_of([&] { verify(graph); });
  };
  EXPECT_EQ(broken([](Graph&) {}), "no error");
  EXPECT_EQ(broken([](Graph& graph) { std::ranges::reverse(graph.nodes); }),
            "invalid graph: %1 is used before it is defined");
  EXPECT_EQ(broken([](Graph& graph) { graph.values[1].type.shape = {4}; }),
            "invalid graph: the types of exp at %1 break its rule");
  EXPECT_EQ(broken([](Graph& graph) { graph.values[2].channel_block = 8; }),
            "invalid graph: %2 must have the plain layout");
}

}  // namespace
}  // namespace mindcore::test
