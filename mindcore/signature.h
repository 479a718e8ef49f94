// Keys made of everything that a compiled kernel depends on, and a bounded cache under such keys.
#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <span>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "mindcore/attrs.h"
#include "mindcore/tensor.h"

namespace mindcore {

class Signature {
 public:
  void clear() { size_ = 0; }
  void add(int64_t word) { *extend(1) = word; }
  void add(const void* identity) { add(reinterpret_cast<intptr_t>(identity)); }
  void add(const Dims& dims) {
    int64_t* word = extend(1 + dims.size());
    *word = dims.size();
    for (const int64_t value : dims) *++word = value;
  }
  void add(const TensorType& type) {
    add(to_abi(type.dtype));
    add(type.shape);
  }
  void add(const Attrs& attrs) {
    for (const Attr& attr : attrs) {
      add(static_cast<int64_t>(std::hash<std::string_view>{}(attr.name)));
      add(attr.integers);
      add(std::bit_cast<int64_t>(attr.real));
    }
  }

  bool operator==(const Signature& other) const {
    return std::ranges::equal(words(), other.words());
  }

  struct Hash {
    size_t operator()(const Signature& signature) const {
      uint64_t hash = 0;
      for (const int64_t word : signature.words())
        hash = (std::rotl(hash, 5) ^ word) * 0x9E3779B97F4A7C15;
      return hash;
    }
  };

 private:
  std::span<const int64_t> words() const { return {buffer_.data(), size_}; }
  // Room for so many more words. Every eager op comes here, and this is faster than push_back.
  int64_t* extend(size_t count) {
    if (size_ + count > buffer_.size()) [[unlikely]]
      buffer_.resize(size_ * 3 / 2 + count + 8);
    return buffer_.data() + std::exchange(size_, size_ + count);
  }

  std::vector<int64_t> buffer_;
  size_t size_ = 0;
};

// Keeps what was used in the last two generations: nearly LRU, with no bookkeeping on a hit.
template <typename Value>
class SignatureCache {
 public:
  explicit SignatureCache(size_t generation_size) : generation_size_(generation_size) {}

  // The key is copied before `make` runs, so `make` may reuse both it and the cache.
  template <typename Make>
  Value find_or_make(const Signature& key, const Make& make) {
    if (const auto hit = young_.find(key); hit != young_.end()) return hit->second;
    Signature own_key = key;
    auto survivor = old_.extract(own_key);
    Value value = survivor ? std::move(survivor.mapped()) : make();
    if (young_.size() >= generation_size_) old_ = std::exchange(young_, {});
    young_.emplace(std::move(own_key), value);
    return value;
  }

  size_t size() const { return young_.size() + old_.size(); }

 private:
  size_t generation_size_;
  std::unordered_map<Signature, Value, Signature::Hash> young_;
  std::unordered_map<Signature, Value, Signature::Hash> old_;
};

}  // namespace mindcore
