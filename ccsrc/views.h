// Where each value of a graph lies. A view is no launch: it is a place inside another value.
#pragma once

#include "mindcore/graph.h"

namespace mindcore {

struct Location {
  ValueId root;  // the value that owns the memory
  Placement placement;
};

class Locations {
 public:
  explicit Locations(const Graph& graph) : graph_(graph) {}
  // For a graph that has been through copy_before_reshapes().
  static Locations of(const Graph& graph);

  // Notes a view node. False if strides cannot express it.
  bool add_view(const Node& node);

  ValueId root(ValueId value) const { return is_view(value) ? views_[value].root : value; }
  Placement placement(ValueId value) const {
    return is_view(value) ? views_[value].placement : Placement{dense_strides(graph_.shape(value))};
  }
  // True if the value is all of its root, in the same order.
  bool covers_root(ValueId value) const;

 private:
  bool is_view(ValueId value) const {
    return value < std::ssize(views_) && views_[value].root >= 0;
  }

  const Graph& graph_;
  std::vector<Location> views_;
};

}  // namespace mindcore
