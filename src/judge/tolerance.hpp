// How far a right result may lie from the interpreter's: a bound for each element, carried through the program.
#pragma once

#include <optional>
#include <vector>

#include "judge/values.hpp"

namespace accy::judging {

/// An f64 array in the shape of a value, or nothing where the value must be exact.
using Bound = std::optional<Array>;

/// The value of an element of any type.
long double number_of(DType type, Bits bits);

/// The largest finite magnitude.
double peak_of(const Array& array);

/// For a value whose terms are not known one by one: some rounding errors, and `doubt`, times the sum of the element
/// and the largest one or `terms`.
Bound rough_bound(const Array& value, Math math, double doubt = 0, double terms = 0);

class Tolerances {
 public:
  explicit Tolerances(const ir::ProgramView& program);

  /// Takes each node once the interpreter has passed it.
  void add(ir::NodeId id, const Values& values);

  /// Of a buffer of this shape, as the first `statements` leave it.
  [[nodiscard]] Bound of_buffer(std::uint32_t buffer, const Dimensions& shape, std::size_t statements) const;

 private:
  [[nodiscard]] Bound bound_of(ir::NodeId id, const Values& values) const;
  [[nodiscard]] Bound of_elementwise(ir::NodeId id, const Values& values) const;
  [[nodiscard]] Bound of_sum(ir::NodeId id, const Values& values) const;
  [[nodiscard]] Bound of_product(ir::NodeId id, const Values& values) const;
  [[nodiscard]] Bound of_other(ir::NodeId id, const Values& values) const;

  ir::ProgramView program_;
  jit::Scopes scopes_;
  std::vector<Bound> bounds_;
  /// The largest bound over the largest value, or for a node in a body, the most among what it is made from.
  std::vector<double> doubts_;
};

}  // namespace accy::judging
