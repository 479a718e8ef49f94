// The device boundary, against a double: a device without fusion, layouts or cumsum, which borrows
// the real plugin's kernels.
#include <algorithm>

#include "tests/cpp/support.h"

namespace mindcore::test {
namespace {

const McDeviceApi* real_api = nullptr;
std::vector<std::string> prepared_ops;

const McDeviceApi& plain_api() {
  static const McDeviceApi kApi = [] {
    real_api = &Device::current().api();
    McDeviceApi api = *real_api;
    api.name = "Plain";
    api.capabilities = 0;
    api.choose_layouts = nullptr;
    api.supports = [](int32_t device, const McNode* node) {
      return node->region != nullptr || std::string_view(node->op) == "cumsum"
                 ? 0
                 : real_api->supports(device, node);
    };
    api.prepare = [](int32_t device, const McNode* node, McKernelInfo* info) {
      prepared_ops.emplace_back(node->op);
      return real_api->prepare(device, node, info);
    };
    return api;
  }();
  return kApi;
}

class PlainDevice : public testing::Test {
 protected:
  void SetUp() override { Device::open(Plugin::open(plain_api()), 0).make_current(); }
  void TearDown() override { real_device.make_current(); }

  const Device& real_device = Device::current();
};

TEST_F(PlainDevice, GetsTheOpsOfACompiledGraphSingly) {
  const Body body = gradients_of([](const Tensors& in) -> Tensors {
    return {ops::sin(ops::softmax(convolve(in[0], in[1]), 1))};
  });
  const Graph graph = trace_graph({{1, 16, 4, 4}, {16, 16, 3, 3}}, body);
  prepared_ops.clear();
  const Tensors results = compile(graph)->run(sample_inputs(graph));
  EXPECT_EQ(std::ranges::count(prepared_ops, "exp"), 1);

  const Tensors eager = body(sample_inputs(graph));
  real_device.make_current();
  const Tensors expected = body(sample_inputs(graph));
  expect_close(results, expected);
  expect_close(eager, expected);
}

TEST_F(PlainDevice, AnOpThatItLacksRaises) {
  EXPECT_EQ(error_of([] {
              apply(op_named("cumsum"), {sample_tensor({3})}, {{"axis", 0}});
            }),
            "cumsum: the device Plain:0 has no kernel for the inputs [Float32(3,)]; call .cpu() on "
            "them, or set_context(cpu_fallback=True)");
}

TEST_F(PlainDevice, MixingDevicesNamesBoth) {
  const Tensor there = sample_tensor({3});
  real_device.make_current();
  EXPECT_EQ((there * 2).device().name(), "Plain:0");
  EXPECT_EQ(error_of([&] { there + sample_tensor({3}); }),
            "add: the inputs are on different devices, Plain:0 and " + real_device.name());
}

TEST(Plugin, IsRefusedIfItDoesNotFit) {
  McDeviceApi other_version = Device::current().api();
  ++other_version.abi_version;
  McDeviceApi truncated = Device::current().api();
  truncated.struct_size = offsetof(McDeviceApi, launch);
  EXPECT_THROW(Plugin::open(other_version), Error);
  EXPECT_THROW(Plugin::open(truncated), Error);
  EXPECT_THROW(Device::open(Device::current().plugin(), 4000), Error);
  EXPECT_THROW(Plugin::open("no-such-plugin.so"), Error);
  EXPECT_EQ(error_of([] { Plugin::open("libm.so.6"); }),
            "libm.so.6 is not a mindcore device plugin");
}

}  // namespace
}  // namespace mindcore::test
