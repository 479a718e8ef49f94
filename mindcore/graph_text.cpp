// The readable form of a graph, which save_graphs writes. It is for people, and is never read back.
#include <bit>
#include <ostream>

#include "mindcore/graph.h"

namespace mindcore {
namespace {

const char* opcode_name(McOpcode opcode) {
  // clang-format off
  switch (opcode) {
    case MC_LOAD: return "load";
    case MC_CONSTANT: return "constant";
    case MC_CAST: return "cast";
    case MC_REDUCE_SUM: return "reduce_sum";
    case MC_REDUCE_PROD: return "reduce_prod";
    case MC_REDUCE_MAX: return "reduce_max";
    case MC_REDUCE_MIN: return "reduce_min";
#define NAME_OF_ROW(opcode, name, arity, domain, formula) case opcode: return #name;
    MC_ELEMENTWISE_OPS(NAME_OF_ROW)
#undef NAME_OF_ROW
    default: return "?";
  }
  // clang-format on
}

void print_element(std::ostream& out, DType dtype, uint64_t bits) {
  if (dtype == DType::kFloat32) {
    out << ' ' << std::bit_cast<float>(static_cast<uint32_t>(bits));
  } else if (dtype == DType::kFloat64) {
    out << ' ' << std::bit_cast<double>(bits);
  } else {
    out << " 0x" << std::hex << bits << std::dec;
  }
}

void print_values(std::ostream& out, const Graph& graph, const std::vector<ValueId>& values,
                  bool with_types) {
  for (size_t i = 0; i < values.size(); ++i) {
    out << (i > 0 ? ", %" : "%") << values[i];
    if (!with_types) continue;
    const Value& value = graph.values[values[i]];
    out << ": " << value.type;
    if (value.channel_block > 1) out << " block " << value.channel_block;
  }
}

void print_region(std::ostream& out, const Node& node) {
  const Region& region = *node.region;
  Dims reduced;
  for (int64_t axis = 0; axis < region.extents.size(); ++axis) {
    if ((region.reduced_axes >> axis & 1U) != 0) reduced.push_back(axis);
  }
  out << " over " << region.extents;
  if (!reduced.empty()) out << " reducing " << reduced;
  for (size_t i = 0; i < region.instructions.size(); ++i) {
    const McInstruction& instruction = region.instructions[i];
    const auto dtype = static_cast<DType>(instruction.dtype);
    out << "\n      r" << i << ": " << dtype << " = " << opcode_name(instruction.opcode);
    if (instruction.opcode == MC_LOAD) {
      out << " %" << node.inputs[instruction.args[0]];
    } else if (instruction.opcode == MC_CONSTANT) {
      print_element(out, dtype, instruction.bits);
    } else {
      for (const int32_t arg : instruction.args) {
        if (arg >= 0) out << " r" << arg;
      }
    }
  }
  for (size_t i = 0; i < region.results.size(); ++i) {
    out << "\n      store r" << region.results[i] << " in %" << node.outputs[i];
  }
}

}  // namespace

std::ostream& operator<<(std::ostream& out, const Graph& graph) {
  out << "graph(";
  print_values(out, graph, graph.inputs, true);
  out << ") on " << graph.device->name() << '\n';
  for (const Node& node : graph.nodes) {
    out << "  ";
    print_values(out, graph, node.outputs, true);
    out << " = " << node.op->name << '(';
    print_values(out, graph, node.inputs, false);
    out << ')' << node.attrs;
    if (node.constant && node.constant.size() == 1) {
      print_element(out, node.constant.dtype(), element_bits(node.constant));
    }
    if (node.region) print_region(out, node);
    out << '\n';
  }
  out << "  return ";
  print_values(out, graph, graph.outputs, false);
  return out << '\n';
}

}  // namespace mindcore
