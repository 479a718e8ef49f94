// The device of a whole-graph back end. Its buffers and eager kernels are the host's, and each
// buffer may have a twin in the back end's own memory. What a graph computes exists only as that
// twin until the host reads it, and a write on the host drops the twin.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "mindcore/tensor.h"

namespace mindcore::mirrored {

// A dense tensor in a back end's memory. It never changes.
class Twin {
 public:
  Twin() = default;
  Twin(const Twin&) = delete;
  Twin& operator=(const Twin&) = delete;
  virtual ~Twin() = default;

  virtual void copy_to_host(void* destination, size_t bytes) const = 0;
};

struct Identity {
  std::string name;
  std::function<std::string()> report;
};

// It has one device. The table never leaves this library, so exceptions of `identity` and of twins
// pass through it.
const Plugin& make_plugin(const Plugin& host, Identity identity);

struct Sighting {
  std::shared_ptr<const Twin> twin;
  bool is_repeated = false;  // It has no twin, but has been asked for before with this value.
};
// Only a tensor that is a whole buffer can have a twin.
Sighting look_up(const Tensor& tensor);
// For a tensor whose sighting was repeated.
void attach(const Tensor& tensor, std::shared_ptr<const Twin> twin);
Tensor adopt(const Device& device, const TensorType& type, std::shared_ptr<const Twin> twin);

}  // namespace mindcore::mirrored
