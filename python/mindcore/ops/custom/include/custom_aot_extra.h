// A custom kernel's attributes, workspaces and state, under the names that MindSpore gives them.
#ifndef MINDCORE_CUSTOM_AOT_EXTRA_H
#define MINDCORE_CUSTOM_AOT_EXTRA_H

// With these, a copy of MindSpore's header that is included later adds nothing.
#define MINDSPORE_CCSRC_UTILS_CUSTOM_AOT_EXTRA_H
#define ST_MINDSPORE_CCSRC_UTILS_CUSTOM_AOT_EXTRA_H

#include <algorithm>
#include <cstdint>
#include <iostream>  // Kernels that were written for MindSpore count on it.
#include <map>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <vector>

struct AotKernelData {
  virtual ~AotKernelData() = default;
};

class AotExtra {
 public:
  // Each key is "NAME as TYPE", and its value the bytes of that type.
  explicit AotExtra(std::map<std::string, std::string> readings) : readings_(std::move(readings)) {}

  bool HasAttr(const std::string& name) const {
    const std::string start = name + " as ";
    const auto next = readings_.lower_bound(start);
    return next != readings_.end() && next->first.compare(0, start.size(), start) == 0;
  }
  // T is bool, int64_t, float, std::string, or a vector of numbers or of such vectors.
  template <typename T>
  T Attr(const std::string& name) const {
    T value{};
    read(name + " as " + name_of(value), value);
    return value;
  }

  // In bytes. Their addresses follow those of the outputs.
  void SetWorkSpace(std::vector<size_t> sizes) { workspaces_ = std::move(sizes); }
  const std::vector<size_t>& WorkSpace() const { return workspaces_; }

  void SetKernelData(AotKernelData* data) { data_ = data; }
  AotKernelData* KernelData() const { return data_; }

 private:
  static std::string name_of(bool) { return "bool"; }
  static std::string name_of(int64_t) { return "int64_t"; }
  static std::string name_of(float) { return "float"; }
  static std::string name_of(const std::string&) { return "string"; }
  template <typename T>
  static std::string name_of(const std::vector<T>&) {
    return "vector<" + name_of(T{}) + ">";
  }

  const std::string& bytes(const std::string& key) const {
    const auto found = readings_.find(key);
    if (found == readings_.end()) throw std::invalid_argument("cannot read the attribute " + key);
    return found->second;
  }
  template <typename T>
  void read(const std::string& key, T& value) const {
    bytes(key).copy(reinterpret_cast<char*>(&value), sizeof value);
  }
  void read(const std::string& key, std::string& value) const { value = bytes(key); }
  template <typename T>
  void read(const std::string& key, std::vector<T>& values) const {
    if constexpr (std::is_arithmetic_v<T>) {
      values.resize(bytes(key).size() / sizeof(T));
      bytes(key).copy(reinterpret_cast<char*>(values.data()), bytes(key).size());
    } else {
      int64_t rows = 0;
      read(key, rows);
      for (int64_t i = 0; i < rows; ++i) read(key + std::to_string(i), values.emplace_back());
    }
  }

  std::map<std::string, std::string> readings_;
  std::vector<size_t> workspaces_;
  AotKernelData* data_ = nullptr;
};

// mindcore calls these two, so that no C++ type or exception leaves the library.
extern "C" {

[[gnu::used, gnu::visibility("default")]] inline AotExtra* mindcore_extra_make(
    int count, const char** keys, const char** values, const int64_t* sizes) {
  std::map<std::string, std::string> readings;
  for (int i = 0; i < count; ++i) readings[keys[i]].assign(values[i], sizes[i]);
  return new AotExtra(std::move(readings));
}

// Runs Init for its workspaces' sizes, or InferShape. `count` first says how many numbers fit into
// `answer`. Gives null, or what went wrong.
[[gnu::used, gnu::visibility("default")]] inline const char* mindcore_extra_ask(
    void (*function)(), int is_init, int* ranks, int64_t** shapes, const char** dtypes,
    AotExtra* extra, int64_t* answer, int* count) {
  using Init = int (*)(int*, int64_t**, const char**, AotExtra*);
  using InferShape = std::vector<int64_t> (*)(int*, int64_t**, AotExtra*);
  thread_local std::string failure;
  const auto fail = [](const std::string& why) { return (failure = why).c_str(); };
  try {
    std::vector<int64_t> numbers;
    if (is_init != 0) {
      const int result = reinterpret_cast<Init>(function)(ranks, shapes, dtypes, extra);
      if (result != 0) return fail("failed, and returned " + std::to_string(result));
      numbers.assign(extra->WorkSpace().begin(), extra->WorkSpace().end());
    } else {
      numbers = reinterpret_cast<InferShape>(function)(ranks, shapes, extra);
    }
    if (numbers.size() > static_cast<size_t>(*count))
      return fail("gives more than " + std::to_string(*count) + " sizes");
    *count = static_cast<int>(std::copy(numbers.begin(), numbers.end(), answer) - answer);
    return nullptr;
  } catch (const std::exception& error) {
    return fail(std::string("threw an exception: ") + error.what());
  } catch (...) {
    return "threw an exception";
  }
}
}

#endif  // MINDCORE_CUSTOM_AOT_EXTRA_H
