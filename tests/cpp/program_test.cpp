// The memory plan and the executor.
#include "ccsrc/function.h"
#include "tests/cpp/support.h"

namespace mindcore::test {
namespace {

Graph chain_of_products(int length) {
  return trace_graph({{64, 64}}, [length](const Tensors& in) {
    Tensor x = in[0];
    for (int i = 0; i < length; ++i) x = ops::tanh(ops::matmul(x, in[0]) * 0.1);
    return Tensors{x};
  });
}

TEST(MemoryPlan, TheArenaDoesNotGrowWithTheChain) {
  EXPECT_EQ(compile(chain_of_products(40))->arena_bytes(),
            compile(chain_of_products(4))->arena_bytes());
}

TEST(Program, ResultsOutliveLaterRuns) {
  const Graph graph = chain_of_products(3);
  const auto program = compile(graph);
  const Tensors inputs = sample_inputs(graph);
  const Tensors first = program->run(inputs);
  program->run({sample_tensor({64, 64}, 99)});
  expect_close(first, replay(graph, inputs));
}

TEST(Program, RefusesInputsOfAnotherType) {
  EXPECT_THROW(compile(chain_of_products(1))->run({sample_tensor({64, 63})}), Error);
}

// Runs a graph whose output 0 replaces input 0, and tells whether it did so in place.
bool updates_in_place(const Body& body, bool given_up = true) {
  const Graph graph = trace_graph({{8, 8}, {8, 8}}, body);
  const Tensors expected = replay(graph, sample_inputs(graph));
  const Tensors inputs = sample_inputs(graph);
  const Tensors outputs = compile(graph, {{0, 0}})->run(inputs, {given_up, false});
  expect_close(outputs, expected);
  return outputs[0].storage() == inputs[0].storage();
}

TEST(Updates, OverwriteAnInputThatWasGivenUp) {
  const Body step = [](const Tensors& in) -> Tensors {
    return {in[0] - ops::matmul(in[0], in[1])};
  };
  EXPECT_TRUE(updates_in_place(step));
  EXPECT_FALSE(updates_in_place(step, false));
}

TEST(Updates, WaitForTheLastReader) {
  EXPECT_FALSE(updates_in_place([](const Tensors& in) -> Tensors {
    const Tensor updated = in[0] + 1;
    return {updated, ops::matmul(updated, in[0])};
  }));
  EXPECT_FALSE(updates_in_place([](const Tensors& in) -> Tensors {
    return {in[0] + 1, ops::flip(in[0], 0)};
  }));
}

TEST(Updates, DoNotOverwriteWhatTheirKernelReadsInAnotherOrder) {
  EXPECT_FALSE(updates_in_place(
      [](const Tensors& in) -> Tensors { return {in[0] + ops::swap_last_axes(in[0])}; }));
  EXPECT_FALSE(
      updates_in_place([](const Tensors& in) -> Tensors { return {ops::matmul(in[0], in[1])}; }));
}

TEST(Updates, WaitForKernelsThatCanFail) {
  EXPECT_FALSE(updates_in_place([](const Tensors& in) -> Tensors {
    const Tensor updated = in[0] + 1;
    return {updated, ops::gather(updated, ops::cast(in[1], DType::kInt32), 0, true)};
  }));
}

TEST(Function, UnderATapeGivesTheGradientsOfItsOps) {
  const Graph graph = chain_of_products(3);
  const auto function = std::make_shared<Function>(graph);
  const Tensors inputs = sample_inputs(graph);
  expect_close(gradients_of([&](const Tensors& in) { return function->call(in); })(inputs),
               gradients_of([&](const Tensors& in) { return replay(graph, in); })(inputs));
}

}  // namespace
}  // namespace mindcore::test
