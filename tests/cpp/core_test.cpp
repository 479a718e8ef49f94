// Shapes, caches, the tape and the trace.
#include "mindcore/signature.h"
#include "mindcore/trace.h"
#include "tests/cpp/support.h"

namespace mindcore::test {
namespace {

TEST(Dims, RefuseWhatCannotBeCounted) {
  EXPECT_EQ(element_count({int64_t{1} << 28, int64_t{1} << 28}), int64_t{1} << 56);
  EXPECT_THROW(element_count({int64_t{1} << 32, int64_t{1} << 32}), Error);
  EXPECT_THROW(element_count({0, INT64_MAX, 2}), Error);
  EXPECT_THROW(Dims::filled(MC_MAX_RANK + 1, 1), Error);
}

TEST(Views, ReshapeCopiesOnlyWhenStridesCannotExpressIt) {
  const Tensor x = sample_tensor({4, 6, 5});
  const Tensor rows = ops::narrow(x, 2, 0, 3);
  EXPECT_EQ(ops::reshape(rows, {2, 12, 3}).storage(), x.storage());
  EXPECT_NE(ops::reshape(rows, {4, 18}).storage(), x.storage());
  EXPECT_EQ(elements(ops::reshape(rows, {2, 12, 3})), elements(rows));
}

TEST(SignatureCache, IsBoundedAndKeepsWhatIsInUse) {
  SignatureCache<int64_t> cache(8);
  int made = 0;
  const auto look_up = [&](int64_t number) {
    Signature key;
    key.add(number);
    return cache.find_or_make(key, [&] { return ++made, number; });
  };
  for (int64_t number = 1; number <= 1000; ++number) {
    EXPECT_EQ(look_up(number), number);
    EXPECT_EQ(look_up(0), 0);
  }
  EXPECT_EQ(made, 1001);
  EXPECT_LE(cache.size(), 16);
}

TEST(Tape, KeepsOnlyWhatRulesReadAndFreesItInBackward) {
  const Tensor x = sample_tensor({8});
  Tape tape(ops::accumulate);
  tape.watch(x);
  Tensor unsaved = x + x;
  Tensor saved = unsaved + x;
  const Tensor y = ops::sin(saved);
  const std::weak_ptr<Storage> unsaved_memory = std::exchange(unsaved, {}).storage();
  const std::weak_ptr<Storage> saved_memory = std::exchange(saved, {}).storage();
  EXPECT_TRUE(unsaved_memory.expired());
  EXPECT_FALSE(saved_memory.expired());
  expect_close(tape.backward({y}, {ops::filled(y.type(), 1)}, {x}), {ops::cos(x * 3) * 3});
  EXPECT_TRUE(saved_memory.expired());
}

TEST(Tape, AMissingRuleRaises) {
  Op ruleless = kCopy;
  ruleless.vjp = nullptr;
  const Body body = gradients_of([&](const Tensors& in) { return apply(ruleless, in, {}); });
  EXPECT_EQ(error_of([&] { body({sample_tensor({2})}); }), "copy: this op has no derivative");
}

TEST(Trace, MaterializedTensorsCarryOnEagerly) {
  const Tensor x = sample_tensor({3});
  Graph graph;
  Trace trace(graph);
  const Tensor doubled = trace.add_input(x.type()) * 2;
  EXPECT_TRUE(doubled.is_symbolic());
  trace.materialize({x});
  expect_close({doubled + 1}, {x * 2 + 1});
}

TEST(Trace, ATensorThatOutlivesItsTraceIsAnError) {
  Tensor leaked;
  trace_graph({{2}}, [&](const Tensors& in) { return Tensors{leaked = in[0]}; });
  EXPECT_THROW(ops::exp(leaked), Error);
  EXPECT_THROW(trace_graph({{2}}, [&](const Tensors& in) { return Tensors{in[0] + leaked}; }),
               Error);
}

}  // namespace
}  // namespace mindcore::test
