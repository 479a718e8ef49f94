// Added kernels and the fallback, on devices that borrow some of the real plugin's kernels.
#include "mindcore/substitutes.h"

#include "tests/cpp/support.h"

namespace mindcore::test {
namespace {

using Counts = std::map<std::string, int64_t>;

const McDeviceApi* real_api = nullptr;
int added_launches = 0;

// It asks for fusion and for layouts, and yet lacks regions, convolution, gather and cumsum.
McDeviceApi sparse_api() {
  McDeviceApi api = *real_api;
  api.name = "Sparse";
  api.supports = [](int32_t device, const McNode* node) {
    const std::string_view op = node->op;
    const bool lacks = op == "fused" || op.starts_with("conv") || op == "cumsum";
    return lacks ? 0 : real_api->supports(device, node);
  };
  api.prepare = [](int32_t device, const McNode* node, McKernelInfo* info) {
    const bool declines_late = std::string_view(node->op) == "gather";
    return declines_late ? MC_UNSUPPORTED : real_api->prepare(device, node, info);
  };
  return api;
}

McDeviceApi cumsum_api() {
  McDeviceApi api = *real_api;
  api.supports = [](int32_t, const McNode* node) -> int32_t {
    return std::string_view(node->op) == "cumsum";
  };
  api.launch = [](McKernel kernel, McStream stream, void* const* operands, void* workspace) {
    ++added_launches;
    return real_api->launch(kernel, stream, operands, workspace);
  };
  return api;
}

class Substitutes : public testing::Test {
 protected:
  void SetUp() override {
    real_api = &real_device.api();
    static const McDeviceApi kSparse = sparse_api();
    Device::open(Plugin::open(kSparse), 0).make_current();
    substitutes::reset_fallback_counts();
    substitutes::set_fallback(&real_device);
  }
  void TearDown() override {
    substitutes::set_fallback(nullptr);
    real_device.make_current();
  }

  const Device& real_device = Device::current();
};

Tensor cumsum(const Tensor& x) { return apply_one(op_named("cumsum"), {x}, {{"axis", 0}}); }

TEST_F(Substitutes, TheFallbackReadsAnyStridesAndIsCounted) {
  const auto run = [] {
    const Tensor backwards =
        apply_one(op_named("slice"), {sample_tensor({9, 4})},
                  {{"start", Dims{7, 3}}, {"size", Dims{3, 2}}, {"step", Dims{-2, -3}}});
    return Tensors{cumsum(backwards), cumsum(backwards) * 2};
  };
  const Tensors results = run();
  EXPECT_EQ(results[0].device().name(), "Sparse:0");
  EXPECT_EQ(substitutes::fallback_counts(), (Counts{{"cumsum", 2}}));
  real_device.make_current();
  expect_close(results, run());
}

TEST_F(Substitutes, TheFallbackRunsRegionsAndConvolutionsInACompiledGraph) {
  const Body body = gradients_of([](const Tensors& in) -> Tensors {
    return {ops::sin(ops::softmax(convolve(in[0], in[1]), 1))};
  });
  const Graph graph = trace_graph({{1, 16, 4, 4}, {16, 16, 3, 3}}, body);
  const Tensors results = compile(graph)->run(sample_inputs(graph));
  Counts counts = substitutes::fallback_counts();
  EXPECT_EQ(counts["conv"], 1);
  EXPECT_GT(counts["fused"], 0);
  real_device.make_current();
  expect_close(results, body(sample_inputs(graph)));
}

TEST_F(Substitutes, TheFallbackTakesWhatPrepareDeclinesAndReportsABadIndex) {
  const int64_t beyond = 3;
  const Tensor index = Tensor::from_host(Device::current(), {DType::kInt64, {1}}, &beyond);
  const std::string error = error_of([&] {
    apply(op_named("gather"), {sample_tensor({3}), index}, {{"axis", 0}, {"wrap", 0}});
  });
  EXPECT_TRUE(error.starts_with("gather: ") && error.find("index 3") != std::string::npos) << error;
}

TEST_F(Substitutes, NoKernelOutlastsTheFallback) {
  const Tensor x = sample_tensor({3});
  cumsum(x);
  substitutes::set_fallback(nullptr);
  EXPECT_NE(error_of([&] { cumsum(x); }).find("has no kernel"), std::string::npos);
}

TEST_F(Substitutes, AnAddedKernelComesBeforeTheFallback) {
  static const McDeviceApi kOwner = sparse_api();
  static const McDeviceApi kAdder = cumsum_api();
  Device::open(Plugin::open(kOwner), 0).make_current();
  substitutes::add_kernels(Plugin::open(kOwner), Plugin::open(kAdder));
  added_launches = 0;
  const Body body = [](const Tensors& in) { return Tensors{cumsum(in[0])}; };
  const Graph graph = trace_graph({{5}}, body);
  const Tensors eager = body(sample_inputs(graph));
  const Tensors compiled = compile(graph)->run(sample_inputs(graph));
  EXPECT_EQ(added_launches, 2);
  EXPECT_EQ(substitutes::fallback_counts(), Counts{});
  real_device.make_current();
  expect_close(eager, body(sample_inputs(graph)));
  expect_close(compiled, eager);
}

}  // namespace
}  // namespace mindcore::test
