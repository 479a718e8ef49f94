// Philox-4x32-10 from Int64 operators. CANN's own generators give other numbers than every other
// device does.
#include "device/ascend/kernels.h"

namespace mindcore::ascend {

void run_random_bits(const Work& work) {
  constexpr int64_t kWordValues = int64_t{1} << 32;
  const auto number = [](int64_t value) { return filled(MC_INT64, {}, value); };
  const Array base = number(kWordValues);
  const Array mask = number(kWordValues - 1);
  const auto low = [&](const Array& x) { return x & mask; };
  const auto high = [&](const Array& x) { return apply(aclnn::kFloorDivide, x, base); };

  const Array& output = work.out[0];
  const int64_t block_count = ceil_div(output.size(), 4);
  const Array blocks = reshaped(iota(block_count), {block_count, 1});
  const Array seed = work.in[0].slice(0, 0, 1);
  const Array stream = work.in[0].slice(0, 1, 1);
  std::array words = {low(blocks), high(blocks), low(stream), low(high(stream))};
  std::array keys = {low(seed), low(high(seed))};
  const std::array key_steps = {number(0x9E3779B9), number(0xBB67AE85)};
  // Less 2**32, no product overflows. Adding the word to the high half makes up for it.
  const std::array factors = {number(0xD2511F53 - kWordValues), number(0xCD9E8D57 - kWordValues)};
  for (int round = 0; round < 10; ++round) {
    const Array first = words[0] * factors[0];
    const Array second = words[2] * factors[1];
    words = {(high(second) + words[2]) ^ words[1] ^ keys[0], low(second),
             (high(first) + words[0]) ^ words[3] ^ keys[1], low(first)};
    keys = {low(keys[0] + key_steps[0]), low(keys[1] + key_steps[1])};
  }

  const Array all = Array::temporary(MC_INT64, {block_count, 4});
  for (int64_t i = 0; i < 4; ++i) assign(all.slice(1, i, 1), words.at(i));
  store(reshaped(output, {output.size()}), reshaped(all, {all.size()}).slice(0, 0, output.size()));
}

}  // namespace mindcore::ascend
