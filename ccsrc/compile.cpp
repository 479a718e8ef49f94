#include "ccsrc/compile.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <functional>

#include "ccsrc/passes/passes.h"
#include "ccsrc/rewriter.h"
#include "ccsrc/whole_graph.h"
#include "mindcore/eager.h"
#include "mindcore/error.h"
#include "mindcore/trace.h"

namespace mindcore {
namespace {

struct Pass {
  const char* name;
  std::function<void(Graph&)> run;
};

std::vector<Pass> pipeline(const std::vector<Update>& updates) {
  return {
      {"traced", [](Graph&) {}},
      {"simplify", passes::simplify},
      {"common_nodes", passes::merge_common_nodes},
      {"cross_entropy", passes::widen_in_cross_entropy},
      {"attention", passes::recognize_attention},
      {"decompose", passes::decompose},
      {"simplify", passes::simplify},
      {"windows", passes::merge_windows},
      {"widening", passes::repeat_widening},
      {"guard_updates", [&updates](Graph& graph) { passes::guard_updates(graph, updates); }},
      {"epilogues", passes::fold_epilogues},
      {"layouts", passes::assign_layouts},
      {"reshapes", passes::copy_before_reshapes},
      {"cheap_work", passes::repeat_cheap_work},
      {"fusion", passes::fuse},
      {"overlap", passes::start_collectives_early},
  };
}

void dump(const CompileOptions& options, size_t stage, const char* name, const auto& content) {
  if (options.dump_folder.empty()) return;
  std::error_code ignored;  // The write below fails too, and names the file.
  std::filesystem::create_directories(options.dump_folder, ignored);
  const auto path = options.dump_folder / str(stage < 10 ? "0" : "", stage, '_', name, ".ir");
  std::ofstream file(path);
  file << content << std::flush;
  if (!file) fail(MC_RUNTIME_ERROR, "save_graphs cannot write ", path);
}

void run_passes(const std::vector<Pass>& stages, Graph& graph, const CompileOptions& options) {
  static const bool verifying = std::getenv("MINDCORE_VERIFY_GRAPHS") != nullptr;
  for (size_t stage = 0; stage < stages.size(); ++stage) {
    stages[stage].run(graph);
    dump(options, stage, stages[stage].name, graph);
    if (verifying) passes::verify(graph);
  }
}

// Expands the composites that the back end lacks, and makes constants of empty values.
void decompose_for(const GraphBackEnd& back_end, Graph& graph) {
  Rewriter::run(graph, [&](Node& node, Rewriter& rewriter) -> Rewriter::Replacement {
    const auto is_empty = [&](ValueId output) { return graph.shape(output).contains(0); };
    if (!node.constant && std::ranges::all_of(node.outputs, is_empty)) {
      Tensors empty;
      for (const ValueId output : node.outputs)
        empty.push_back(Tensor::allocate(*graph.device, graph.type(output)));
      return empty;
    }
    if (node.op->decompose == nullptr || back_end.ops.contains(node.op->name)) return std::nullopt;
    return node.op->decompose({rewriter.tensors(node.inputs), node.attrs});
  });
}

}  // namespace

void optimize_for(const GraphBackEnd& back_end, Graph& graph, const CompileOptions& options) {
  const ScopedRecorders unrecorded;
  const DeviceScope scope(*graph.device);
  run_passes({{"traced", [](Graph&) {}},
              {"simplify", passes::simplify},
              {"common_nodes", passes::merge_common_nodes},
              {"decompose", std::bind_front(decompose_for, std::cref(back_end))},
              {"simplify", passes::simplify},
              {"windows", passes::merge_windows}},
             graph, options);
}

std::unique_ptr<const Program> compile(Graph graph, const std::vector<Update>& updates,
                                       const CompileOptions& options) {
  const ScopedRecorders unrecorded;
  const SourceScope unknown;  // The program is kept for other callers.
  const DeviceScope scope(*graph.device);
  const std::vector<Pass> stages = pipeline(updates);
  run_passes(stages, graph, options);
  auto program = std::make_unique<const Program>(graph, updates);
  dump(options, stages.size(), "launches", *program);
  // Its constants were made on this thread's stream, and it may run on any.
  if (const Device& device = *graph.device; device.is_asynchronous())
    device.check(device.api().streams->synchronize_stream(device.index(), device.stream()));
  return program;
}

void compile_eager_composites() {
  set_composite_compiler([](const Op& op, const Call& call) -> CompiledComposite {
    Graph graph{.device = &call.inputs[0].device()};
    {
      Trace trace(graph);
      Call symbolic{.attrs = call.attrs};
      for (const Tensor& input : call.inputs)
        symbolic.inputs.push_back(trace.add_input(input.type()));
      graph.outputs = trace.values_of(op.decompose(symbolic));
    }
    for (Node& node : graph.nodes) {
      node.origin = &op;
      node.source = nullptr;  // Each call brings its own.
    }
    const std::shared_ptr<const Program> program = compile(std::move(graph));
    return [program](const Tensors& inputs) { return program->run(inputs); };
  });
}

}  // namespace mindcore
