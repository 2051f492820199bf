// The arithmetic of one reduction: its identity, how two partial results combine, and a running total.
#pragma once

#include <functional>
#include <vector>

#include "jit/skeletons/chunks.hpp"

namespace accy::jit {

/// A partial result. A search has two parts: the best element so far and its position.
using Partial = std::vector<Value>;

/// Applies `change` to each part.
Partial each_part(const Partial& partial, const std::function<Value(Value)>& change);

/// Kahan's step: `total` and the result are a sum and the amount by which it is too large.
Partial add_with_error(const Partial& total, Value more);

class Reducer {
 public:
  Reducer(Frame& frame, TermId term);

  [[nodiscard]] TermId term() const { return term_; }
  [[nodiscard]] Partial identity(int lanes) const;
  /// The element at the scope's point in each of its lanes, and the identity where `valid` is given and false.
  [[nodiscard]] Partial element(Scope& scope, Value valid = {}) const;
  /// `so_far`, which has the scope's lanes, combined with that element.
  [[nodiscard]] Partial take(const Partial& so_far, Scope& scope, Value valid = {}) const;
  /// Whether `take` multiplies and adds in one operation.
  [[nodiscard]] bool sums_products() const;
  [[nodiscard]] Partial or_identity(const Partial& partial, Value valid) const;
  /// Commutative, so that all threads that combine the same parts agree to the bit.
  [[nodiscard]] Partial combine(const Partial& a, const Partial& b) const;
  /// Combines pairwise.
  [[nodiscard]] Partial combine(std::vector<Partial> partials) const;
  /// Of all elements of the chunks, in so many lanes.
  [[nodiscard]] Partial over(std::vector<Chunk>& chunks, int lanes) const;
  /// Combines the halves of a vector until `lanes` are left.
  [[nodiscard]] Partial narrow(Partial partial, int lanes) const;
  [[nodiscard]] Value result(const Partial& partial) const;

  /// A running total is a partial result, and for a compensated sum also the error so far.
  [[nodiscard]] Partial start_total(int lanes) const;
  [[nodiscard]] Partial add_to_total(const Partial& total, const Partial& more) const;
  [[nodiscard]] Partial finish_total(const Partial& total) const;

 private:
  Frame& frame_;
  TermId term_;
  ir::Op op_;
  DType type_;
  bool searches_;
  bool compensated_;
};

std::vector<Reducer> reducers_of(Frame& frame, int phase);

/// A partial result or a total that is carried around a loop.
class Carried {
 public:
  explicit Carried(const Partial& initial);

  [[nodiscard]] Partial get() const;
  void set(const Partial& partial) const;

 private:
  std::vector<kir::Local> locals_;
};

/// One for each reducer.
std::vector<Carried> carry(const std::vector<Reducer>& reducers, const std::function<Partial(const Reducer&)>& initial);

/// An array of partial results in scratch memory. A vector takes one element for each lane.
class PartialArray {
 public:
  PartialArray(Frame& frame, const Partial& like, std::int64_t count);

  /// `at` is a multiple of the lanes.
  [[nodiscard]] Partial load(Value at, int lanes = 1) const;
  void store(Value at, const Partial& partial) const;

 private:
  [[nodiscard]] kir::AccessHints aligned(kir::MemoryId part, int lanes) const;

  kir::Builder& builder_;
  std::vector<kir::MemoryId> parts_;
};

}  // namespace accy::jit
