// The present value of each node of a program. A binder works out its body anew for each value of its variables.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "jit/extract/scopes.hpp"
#include "judge/arrays.hpp"

namespace accy::judging {

class Values {
 public:
  /// A `read` gives what `buffers` holds when it is evaluated.
  Values(std::span<const ir::Node> nodes, const std::vector<Array>& buffers, std::span<const Bits> scalars);

  /// Leaves a node that depends on a variable to its binder. The closed nodes that it needs must have their values.
  void evaluate_if_closed(ir::NodeId id);

  /// An absent operand is the empty list.
  const Array& operator[](ir::NodeId id) const { return id == ir::no_node ? empty_list_ : values_[id]; }

 private:
  /// The nodes whose innermost binder is this one, in order, and the results that `project` reads.
  struct Body {
    std::vector<ir::NodeId> variables;
    std::vector<ir::NodeId> condition;  ///< Those that the condition of a `while_loop` needs.
    std::vector<ir::NodeId> rest;
    std::vector<Array> results;
  };

  void evaluate(ir::NodeId id);
  void evaluate(const std::vector<ir::NodeId>& ids);
  bool evaluate_single_element(ir::NodeId id);
  [[nodiscard]] Array array_of(const ir::Node& node) const;
  [[nodiscard]] std::vector<Array> members(ir::NodeId tuple) const;
  void bind(ir::NodeId binder, std::span<const Bits> variables);
  void bind_arrays(ir::NodeId binder, const std::vector<Array>& variables);

  void evaluate_binder(ir::NodeId id);
  Dimensions rehearse(ir::NodeId id);
  void tabulate(ir::NodeId id, const Dimensions& shape);
  void fold(ir::NodeId id);
  void loop_while(ir::NodeId id, const Dimensions& shape);
  void scan(ir::NodeId id);
  void scan_line(ir::NodeId id, std::vector<Bits>& line);

  std::span<const ir::Node> nodes_;
  const std::vector<Array>& buffers_;
  std::span<const Bits> scalars_;
  jit::Scopes scopes_;
  std::vector<Array> values_;
  std::vector<Body> bodies_;  ///< By binder number.
  /// Only shapes matter: no loop repeats, and no index faults.
  bool rehearsing_ = false;
  /// The elements for which the enclosing `while_loop` goes on. An inner loop might never end for the others.
  const Array* running_ = nullptr;
  Array empty_list_{DType::i64, {0}, {}};
};

}  // namespace accy::judging
