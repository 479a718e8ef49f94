// The graph compiler's pipeline.
#pragma once

#include <filesystem>

#include "ccsrc/program.h"

namespace mindcore {

struct CompileOptions {
  // If set, the IR after each pass is written to this folder.
  std::filesystem::path dump_folder;
};

// The verifier runs after every pass if the variable MINDCORE_VERIFY_GRAPHS is set, as in the
// tests.
std::unique_ptr<const Program> compile(Graph graph, const std::vector<Update>& updates = {},
                                       const CompileOptions& options = {});

// Lets eager mode run each composite as a small compiled graph.
void compile_eager_composites();

}  // namespace mindcore
