// What the oneDNN kernels share. It covers both the 2.x and the 3.x API.
#pragma once

#include <dnnl.hpp>
#include <unordered_map>

#include "device/cpu/blocked_product.h"

namespace mindcore::cpu {

inline constexpr auto kFloat = dnnl::memory::data_type::f32;

inline const dnnl::engine& engine() {
  static const auto* const cpu = new dnnl::engine(dnnl::engine::kind::cpu, 0);  // outlives kernels
  return *cpu;
}

inline void check(dnnl::status status) {
  if (status == dnnl::status::out_of_memory) throw std::bad_alloc();
  if (status != dnnl::status::success)
    fail(MC_RUNTIME_ERROR, "oneDNN gave status ", static_cast<int>(status));
}

// Scratch memory comes from our workspace, so that a primitive may run on several threads at once.
inline dnnl::primitive_attr primitive_attributes() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// `arguments` are those of the operation's descriptor in 2.x, which 3.x takes directly.
template <typename Primitive, typename... Hint, typename... Arguments>
typename Primitive::primitive_desc describe(const std::tuple<Hint...>& hint,
                                            const Arguments&... arguments) {
  return std::apply(
      [&](const Hint&... forward) -> typename Primitive::primitive_desc {
#if DNNL_VERSION_MAJOR >= 3
        return {engine(), arguments..., forward..., primitive_attributes()};
#else
        return {typename Primitive::desc(arguments...), primitive_attributes(), engine(),
                forward...};
#endif
      },
      hint);
}

// One primitive, and the operand or the piece of the workspace behind each of its arguments.
struct PrimitiveCall {
  struct Argument {
    int name;
    dnnl::memory::desc layout;
    int64_t operand = -1;
    int64_t workspace_offset = 0;

    void* data(void* const* operands, std::byte* workspace) const {
      return operand >= 0 ? operands[operand] : workspace + workspace_offset;
    }
  };

  PrimitiveCall(const dnnl::primitive_desc_base& descriptor, std::vector<Argument> arguments,
                WorkspaceLayout& workspace)
      : primitive(descriptor.get()), arguments(std::move(arguments)) {
    const dnnl::memory::desc scratch = descriptor.scratchpad_desc();
    if (const auto bytes = static_cast<int64_t>(scratch.get_size()); bytes > 0) {
      this->arguments.push_back({DNNL_ARG_SCRATCHPAD, scratch, -1, workspace.reserve(bytes)});
    }
  }

  void operator()(void* const* operands, std::byte* workspace) const {
    std::unordered_map<int, dnnl::memory> memories;
    for (const Argument& argument : arguments) {
      void* data = argument.data(operands, workspace);
      memories.emplace(argument.name, dnnl::memory(argument.layout, engine(), data));
    }
    dnnl::stream stream(engine());
    primitive.execute(stream, memories);
    stream.wait();
  }

  dnnl::primitive primitive;
  std::vector<Argument> arguments;
};

}  // namespace mindcore::cpu
