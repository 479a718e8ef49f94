// float32 convolution on oneDNN. Operands are reordered into its layouts through the workspace.
#include <array>

#include "device/common/convolution.h"
#include "device/cpu/onednn.h"

namespace mindcore::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;

Layout activation_layout(const Sizes& shape, int64_t block) {
  const auto with_tag = [&](std::array<Tag, 3> by_rank) {
    return Layout(shape, kFloat, by_rank.at(shape.size() - 3));
  };
  if (block == 1) return with_tag({Tag::ncw, Tag::nchw, Tag::ncdhw});
  return with_tag({Tag::nwc, Tag::nhwc, Tag::ndhwc});
}

// oneDNN gives groups an axis of their own.
Sizes grouped(Sizes weight, int64_t groups) {
  if (groups > 1) {
    weight[0] /= groups;
    weight.insert(weight.begin(), groups);
  }
  return weight;
}

struct Choice {
  struct Slot {
    size_t operand;
    int name;
    Layout layout;
  };
  dnnl::primitive_desc descriptor;
  std::vector<Slot> slots;  // the inputs, then the output
};

Choice choose(const Node& node, const Convolution& conv) {
  const Layout x(conv.operands[conv.x].shape, kFloat, Tag::any);
  const Layout y(conv.operands[conv.y].shape, kFloat, Tag::any);
  const Layout weight(grouped(conv.operands[conv.weight].shape, conv.groups), kFloat, Tag::any);
  const Layout bias =
      conv.has_bias() ? Layout({conv.operands[conv.y].shape[1]}, kFloat, Tag::x) : Layout();
  const Sizes& stride = node.integers("stride");
  const Sizes& before = node.integers("pad_before");
  const Sizes& after = node.integers("pad_after");
  Sizes gaps = node.integers("dilation");
  for (int64_t& gap : gaps) --gap;

  constexpr auto kDirect = dnnl::algorithm::convolution_direct;
  const auto forward =
      describe<dnnl::convolution_forward>(std::tuple(), dnnl::prop_kind::forward_training, kDirect,
                                          x, weight, bias, y, stride, gaps, before, after);
  if (conv.unknown == Convolution::Unknown::kInput) {
    const auto chosen = describe<dnnl::convolution_backward_data>(
        std::tuple(forward), kDirect, x, weight, y, stride, gaps, before, after);
    return {chosen,
            {{conv.y, DNNL_ARG_DIFF_DST, chosen.diff_dst_desc()},
             {conv.weight, DNNL_ARG_WEIGHTS, chosen.weights_desc()},
             {conv.x, DNNL_ARG_DIFF_SRC, chosen.diff_src_desc()}}};
  }
  if (conv.unknown == Convolution::Unknown::kWeight) {
    const auto chosen = describe<dnnl::convolution_backward_weights>(
        std::tuple(forward), kDirect, x, weight, y, stride, gaps, before, after);
    return {chosen,
            {{conv.x, DNNL_ARG_SRC, chosen.src_desc()},
             {conv.y, DNNL_ARG_DIFF_DST, chosen.diff_dst_desc()},
             {conv.weight, DNNL_ARG_DIFF_WEIGHTS, chosen.diff_weights_desc()}}};
  }
  Choice choice{forward,
                {{conv.x, DNNL_ARG_SRC, forward.src_desc()},
                 {conv.weight, DNNL_ARG_WEIGHTS, forward.weights_desc()}}};
  if (conv.has_bias()) choice.slots.push_back({Convolution::kBias, DNNL_ARG_BIAS, bias});
  choice.slots.push_back({conv.y, DNNL_ARG_DST, forward.dst_desc()});
  return choice;
}

Layout given_layout(const Convolution& conv, const Choice::Slot& slot) {
  const Operand& operand = conv.operands[slot.operand];
  if (slot.name == DNNL_ARG_BIAS) return slot.layout;
  if (slot.operand != conv.weight) return activation_layout(operand.shape, operand.channel_block);
  const Operand weight = Operand::dense(MC_FLOAT32, grouped(operand.shape, conv.groups));
  return {weight.shape, kFloat, weight.strides};
}

Kernel conv_kernel(const Node& node) {
  const Convolution conv(node);
  const Choice choice = choose(node, conv);
  WorkspaceLayout workspace;
  std::vector<decltype(Kernel::run)> calls;
  std::optional<PrimitiveCall> final_reorder;
  const auto reorder = [&](PrimitiveCall::Argument from, PrimitiveCall::Argument to) {
    from.name = DNNL_ARG_FROM;
    to.name = DNNL_ARG_TO;
    const dnnl::reorder::primitive_desc descriptor(engine(), from.layout, engine(), to.layout,
                                                   primitive_attributes());
    return PrimitiveCall(descriptor, {from, to}, workspace);
  };

  std::vector<PrimitiveCall::Argument> arguments;
  for (const Choice::Slot& slot : choice.slots) {
    const PrimitiveCall::Argument given{slot.name, given_layout(conv, slot),
                                        static_cast<int64_t>(slot.operand)};
    if (given.layout == slot.layout) {
      arguments.push_back(given);
      continue;
    }
    arguments.push_back({slot.name, slot.layout, -1,
                         workspace.reserve(static_cast<int64_t>(slot.layout.get_size()))});
    if (&slot == &choice.slots.back()) {
      final_reorder = reorder(arguments.back(), given);
    } else {
      calls.emplace_back(reorder(given, arguments.back()));
    }
  }
  calls.emplace_back(PrimitiveCall(choice.descriptor, arguments, workspace));
  if (final_reorder) calls.emplace_back(*final_reorder);
  return {[calls](void* const* operands, std::byte* scratch) {
            for (const auto& call : calls) call(operands, scratch);
          },
          workspace.size()};
}

}  // namespace

Kernel make_onednn_conv(const Node& node) {
  return make_staged(node, densified(node, node.outputs[0].dtype, MC_FLOAT32), conv_kernel);
}

}  // namespace mindcore::cpu
