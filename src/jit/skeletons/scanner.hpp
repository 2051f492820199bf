// The arithmetic of a stage's scan. A partial result has one part for each member of the scanned tuple.
#pragma once

#include <vector>

#include "jit/schedule/scans.hpp"
#include "jit/skeletons/reducer.hpp"

namespace accy::jit {

/// `a` where the condition holds, and otherwise `b`.
Partial choose(Value condition, const Partial& a, const Partial& b);

class Scanner {
 public:
  /// `group` must outlive the scanner.
  Scanner(Frame& frame, Scope& group);

  [[nodiscard]] ir::ScanKind kind() const { return kind_of(frame_.stage[term_]); }
  /// Not so for a total, nor for a row of one column.
  [[nodiscard]] bool stores_per_column() const { return frame_.stage.is_per_column(frame_.stage.stores.front()); }
  [[nodiscard]] Partial identity(int lanes) const;
  /// The element at the scope's point in each of its lanes.
  [[nodiscard]] Partial element(Scope& scope) const;
  /// The identity where `valid` is given and false.
  [[nodiscard]] Partial or_identity(const Partial& partial, Value valid) const;
  /// Need not commute.
  [[nodiscard]] Partial combine(const Partial& left, const Partial& right) const;
  /// Combines the lanes of a vector pairwise and in order.
  [[nodiscard]] Partial narrow(Partial partial) const;
  /// Gives the scan's results their values in the scope.
  void define(Scope& scope, const Partial& result) const;
  /// Makes the stage's stores in the scope, given the scan's results there.
  void store(Scope& scope, const Partial& result) const;
  /// Joins the scope's element to `so_far`. Unless only a total is wanted, also stores its result, after any `before`.
  void advance(Scope& scope, const Carried& so_far, const Partial& before = {}) const;

  /// A running total is a partial result, followed in a compensated schedule by the error of each part that is a sum.
  [[nodiscard]] Partial start_total(int lanes) const;
  [[nodiscard]] Partial add_to_total(const Partial& total, const Partial& more) const;
  [[nodiscard]] Partial add_before_total(const Partial& more, const Partial& total) const;
  [[nodiscard]] Partial finish_total(Partial total) const;

 private:
  /// `sum` is `total` and `more` combined in either order.
  [[nodiscard]] Partial with_errors(Partial sum, const Partial& total, const Partial& more) const;

  Frame& frame_;
  Scope& group_;
  TermId term_;
  ScanParts parts_;
  std::vector<std::size_t> compensated_;
};

}  // namespace accy::jit
