// Hands graphs to a back end that compiles them whole, in place of layout, fusion and kernels.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "ccsrc/compile.h"
#include "mindcore/routine.h"

namespace mindcore {

struct GraphBackEnd {
  using Runner = std::function<Tensors(const Tensors& inputs)>;

  // For all of the plugin's devices, until the process ends.
  static void add(const Plugin& plugin, GraphBackEnd back_end);

  // With the dtypes that their inputs and outputs may have. Other composites are decomposed.
  std::map<std::string, std::set<DType>> ops;
  std::set<std::string> host_ops;  // The host computes them, and what they read, beforehand.
  // The graph has no control flow, no collective, no node with empty outputs, and only constants
  // of one element. Its outputs are distinct, and none is an input or a constant. No lock is held.
  std::function<Runner(const Graph& graph)> compile;
};

// For a graph without routines on the device of such a back end: the same with routines. They
// hold all of its work, or else what the host must do, such as collectives; the stretches between
// those come here again. Nothing for other devices, or for a graph without work.
std::optional<Graph> hand_over(const Graph& graph, const CompileOptions& options);

// Does nothing for a routine that hand_over() has not made.
void compile_if_handed_over(const Routine& routine);

// The passes before the hand-over. compile.cpp has them beside the others.
void optimize_for(const GraphBackEnd& back_end, Graph& graph, const CompileOptions& options);

}  // namespace mindcore
