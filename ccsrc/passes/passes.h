// The graph passes, in the order in which compile() runs them. Each takes time linear in the graph
// (up to a logarithm), does not recurse over it, and keeps every value that the graph returns.
#pragma once

#include "ccsrc/memory_plan.h"

namespace mindcore::passes {

// Removes nodes that no output needs, except collectives and those that could report bad data.
void remove_dead_code(Graph& graph);

// Applies identities that are exact in floating point, and computes small constants.
void simplify(Graph& graph);

// Computes equal nodes once. It runs before decompose() only: a decomposition may repeat cheap
// work on purpose, to avoid storing it.
void merge_common_nodes(Graph& graph);

// Gives cross-entropy the half logits where a program widens them first, and takes their gradient
// from it in the half type. It widens them itself, so no float32 copy of either is stored.
void widen_in_cross_entropy(Graph& graph);

// Turns a product, elementwise steps, a softmax, more steps and a second product into one node, and
// their backward pass into another, if nothing else reads the scores and the device takes both.
void recognize_attention(Graph& graph);

// Expands each composite that the device has no kernel for.
void decompose(Graph& graph);

// Turns a sum of separate windows in zeros, which is the gradient of a tensor that was cut into
// slices, into pastes into one tensor. At most the sign of a zero differs.
void merge_windows(Graph& graph);

// Gives each fusable reader of a widened half tensor a cast of its own, which then fuses with it.
// Else readers in two regions would make the first store the wide copy.
void repeat_widening(Graph& graph);

// An asynchronous device reports a bad index only after the whole graph has run. So each update
// keeps its old value unless the checks have passed, as it would where the error comes at once.
void guard_updates(Graph& graph, const std::vector<Update>& updates);

// Moves the addition of a bias into the matmul or convolution before it, if the device takes that.
void fold_epilogues(Graph& graph);

// Gives kernels the channel blocks that they ask for, lets elementwise neighbours inherit them, and
// inserts a copy wherever two layouts meet.
void assign_layouts(Graph& graph);

// Inserts a copy before each reshape that strides cannot express, and before each collective whose
// input is not dense. After it, views cost nothing.
void copy_before_reshapes(Graph& graph);

// Lets a region compute a value again, in place of loading it, if a few cheap ops make it from what
// the region loads anyway. So the gradient of a norm and its ReLU reads only the norm's input.
void repeat_cheap_work(Graph& graph);

// Gathers elementwise ops and reductions into fused regions.
void fuse(Graph& graph);

// Moves each collective, with the nodes that only pack its input, up to where that input is ready.
// It then overlaps the kernels before its first reader. Collectives keep their order.
void start_collectives_early(Graph& graph);

// Orders the nodes so that producers come first, keeping the present order as far as possible, and
// always among collectives.
void schedule(Graph& graph);

// Raises RuntimeError unless the graph is well formed.
void verify(const Graph& graph);

}  // namespace mindcore::passes
