// iota and random_bits.
#include <algorithm>
#include <array>
#include <numeric>

#include "device/cpu/kernel.h"
#include "device/cpu/threads.h"

namespace mindcore::cpu {
namespace {

constexpr int64_t kBatch = 16;  // counters at a time, so that the rounds vectorise
using Words = std::array<std::array<uint32_t, kBatch>, 4>;

// Philox-4x32-10 (Salmon, Moraes, Dror and Shaw, 2011). The key is the seed, and the counter is the
// block's number followed by the stream.
Words philox(uint64_t seed, uint64_t stream, uint64_t first_block) {
  Words words;
  for (int64_t i = 0; i < kBatch; ++i) {
    words[0][i] = static_cast<uint32_t>(first_block + i);
    words[1][i] = static_cast<uint32_t>((first_block + i) >> 32);
    words[2][i] = static_cast<uint32_t>(stream);
    words[3][i] = static_cast<uint32_t>(stream >> 32);
  }
  auto low_key = static_cast<uint32_t>(seed);
  auto high_key = static_cast<uint32_t>(seed >> 32);
  for (int round = 0; round < 10; ++round, low_key += 0x9E3779B9, high_key += 0xBB67AE85) {
#pragma omp simd
    for (int64_t i = 0; i < kBatch; ++i) {
      const uint64_t first = uint64_t{0xD2511F53} * words[0][i];
      const uint64_t second = uint64_t{0xCD9E8D57} * words[2][i];
      words[0][i] = static_cast<uint32_t>(second >> 32) ^ words[1][i] ^ low_key;
      words[1][i] = static_cast<uint32_t>(second);
      words[2][i] = static_cast<uint32_t>(first >> 32) ^ words[3][i] ^ high_key;
      words[3][i] = static_cast<uint32_t>(first);
    }
  }
  return words;
}

}  // namespace

Kernel make_iota(const Node& node) {
  return {[size = node.outputs[0].size()](void* const* operands, std::byte*) {
    auto* out = static_cast<int64_t*>(operands[0]);
    std::iota(out, out + size, int64_t{0});
  }};
}

Kernel make_random_bits(const Node& node) {
  return {[size = node.outputs[0].size(), stride = node.inputs[0].strides[0]](void* const* operands,
                                                                              std::byte*) {
    constexpr int64_t kWords = 4 * kBatch;
    const auto* state = static_cast<const uint64_t*>(operands[0]);
    parallel_for(ceil_div(size, kWords), 8 * kWords, [&](int64_t batch, int) {
      const Words words = philox(state[0], state[stride], batch * kBatch);
      uint32_t* out = static_cast<uint32_t*>(operands[1]) + batch * kWords;
      const int64_t count = std::min(kWords, size - batch * kWords);
      for (int64_t i = 0; i < count; ++i) out[i] = words[i % 4][i / 4];
    });
  }};
}

}  // namespace mindcore::cpu
