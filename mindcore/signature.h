// Keys made of everything that a compiled kernel depends on, and a bounded cache under such keys.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "mindcore/attrs.h"
#include "mindcore/tensor.h"

namespace mindcore {

class Signature {
 public:
  void clear() { words_.clear(); }
  void add(int64_t word) { words_.push_back(word); }
  void add(const void* identity) { add(reinterpret_cast<intptr_t>(identity)); }
  void add(const Dims& dims) {
    add(dims.size());
    for (const int64_t value : dims) add(value);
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

  bool operator==(const Signature&) const = default;

  struct Hash {
    size_t operator()(const Signature& signature) const {
      uint64_t hash = 0;
      for (const int64_t word : signature.words_)
        hash = (std::rotl(hash, 5) ^ word) * 0x9E3779B97F4A7C15;
      return hash;
    }
  };

 private:
  std::vector<int64_t> words_;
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
