// A running error analysis. Each op adds what docs/numerics.md allows it, and passes on the effect of moving each of
// its operands to either end of that operand's bound. So a sum is allowed an error by the size of its terms, a
// comparison that is too close to call may go either way, and what must be exact has no slack at all.
#include "judge/tolerance.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include <accy/ir/products.hpp>

#include "judge/elements.hpp"
#include "judge/products.hpp"
#include "judge/reorder.hpp"

namespace accy::judging {
namespace {

using ir::Node;
using ir::NodeId;
using ir::Op;

constexpr double anything = std::numeric_limits<double>::infinity();
/// Of an f32 function under `fast`.
constexpr double fast_relative = 1e-5;
constexpr double fast_absolute = 1e-6;

double at(const Array& array, std::size_t k) { return static_cast<double>(number_of(array.dtype, array.elements[k])); }

/// The gap between 1 and the next value.
double epsilon(DType type) { return float_value(type, float_bits(type, 1) + 1) - 1; }
double working_epsilon(DType type, Math math) {
  return math == Math::tf32_tensor && type == DType::f32 ? 0x1p-10 : epsilon(is_half(type) ? DType::f32 : type);
}
/// At least the gap between `value` and the next.
double ulp(DType type, double value) { return epsilon(type) * std::abs(value) + float_value(type, 1); }

/// What a sum of `count` products may lose where they are subnormal, and so are rounded to a fixed step.
double underflow(DType type, double count) { return count * float_value(is_half(type) ? DType::f32 : type, 1); }

/// Where a value is not finite, neither is its bound, and then it must be exact.
template <class Element>
Array bounds_for(const Array& value, const Element& element) {
  Array bound{DType::f64, value.shape, std::vector<Bits>(value.elements.size())};
  for (std::size_t k = 0; k < bound.elements.size(); ++k) {
    const double allowed = std::isfinite(at(value, k)) ? element(k) : 0;
    bound.elements[k] = to_bits(std::isnan(allowed) ? anything : allowed);
  }
  return bound;
}

double largest(const Array& bound) {
  double most = 0;
  for (std::size_t k = 0; k < bound.elements.size(); ++k) most = std::max(most, at(bound, k));
  return most;
}

Array uniform(const Dimensions& shape, double bound) { return broadcast({DType::f64, {}, {to_bits(bound)}}, shape); }

Array reduced(Node node, Op op, const Array& array) {
  node.op = op;
  node.dtype = array.dtype;
  return reduce(node, array);
}

enum class Rounding : std::uint8_t { none, correct, function };

Rounding rounding_of(const Node& node, DType operand) {
  if (!is_float(node.dtype)) return Rounding::none;
  switch (node.op) {
    case Op::negate:
    case Op::abs:
    case Op::maximum:
    case Op::minimum:
    case Op::where:
    case Op::bit_cast:
    case Op::floor:
    case Op::ceil:
    case Op::trunc:
    case Op::round: return Rounding::none;
    case Op::cast: return size_of(node.dtype) > size_of(operand) ? Rounding::none : Rounding::correct;
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::fma: return Rounding::correct;
    case Op::divide:
    case Op::sqrt: return node.math == Math::exact ? Rounding::correct : Rounding::function;
    default: return Rounding::function;
  }
}

/// What an op may lose by itself.
double own_error(const Node& node, Rounding rounding, double value, const double (&operands)[3]) {
  if (rounding == Rounding::none) return 0;
  const bool is_fast = node.math != Math::exact;
  if (rounding == Rounding::function)
    return 5 * ulp(node.dtype, value) + (is_fast ? fast_relative * std::abs(value) + fast_absolute : 0);
  const bool may_regroup = is_fast && (node.op == Op::add || node.op == Op::subtract);
  if (may_regroup) return ulp(node.dtype, std::abs(operands[0]) + std::abs(operands[1]));
  return ulp(node.dtype, is_fast && node.op == Op::fma ? std::abs(value) + std::abs(operands[2]) : value);
}

/// How far the result moves when the operands, of type `operand`, move within `slack`.
double passed_on(const Node& node, DType operand, const double (&operands)[3], const double (&slack)[3]) {
  if (node.op == Op::where) {
    const double apart = std::abs(operands[1] - operands[2]) + std::max(slack[1], slack[2]);
    return slack[0] > 0 ? apart : slack[operands[0] != 0 ? 1 : 2];
  }
  if (slack[0] + slack[1] + slack[2] == 0) return 0;
  if (!is_float(operand) && (node.op == Op::cast || node.op == Op::add || node.op == Op::subtract))
    return slack[0] + slack[1];
  if (!is_float(operand) || node.op == Op::bit_cast || slack[0] + slack[1] + slack[2] == anything)
    return node.dtype == DType::boolean ? 1 : anything;

  const DType result = is_float(node.dtype) ? DType::f64 : node.dtype;
  const auto evaluate = [&](int moved, double distance) {
    const auto bits = [&](int k) { return to_bits(operands[k] + (k == moved ? distance : 0)); };
    return number_of(result, apply(node.op, result, DType::f64, bits(0), bits(1), bits(2)));
  };
  const long double centre = evaluate(0, 0);
  double total = 0;
  for (int k = 0; k < 3; ++k) {
    if (slack[k] == 0) continue;
    // `fmax` ignores a side that leaves the function's domain.
    total += static_cast<double>(
        std::fmax(std::abs(evaluate(k, slack[k]) - centre), std::abs(evaluate(k, -slack[k]) - centre)));
  }
  // Two values that may meet are not found to by moving either to an end.
  const bool compares = info(node.op).op_class == ir::OpClass::predicate;
  return compares && std::abs(operands[0] - operands[1]) <= slack[0] + slack[1] ? 1 : total;
}

/// A position may be any where a second element is within reach of the extreme one.
Array of_extreme_position(const Node& node, const Array& value, const Array& operand, const Array& slack) {
  const Array extreme = broadcast(reduced(node, node.op == Op::argmax ? Op::max : Op::min, operand), operand.shape);
  const Array reach = broadcast(reduced(node, Op::max, slack), operand.shape);
  const Array rivals =
      reduced(node, Op::sum, bounds_for(operand, [&](std::size_t k) {
                return std::abs(at(operand, k) - at(extreme, k)) <= 2 * at(reach, k) && at(reach, k) > 0 ? 1.0 : 0.0;
              }));
  return bounds_for(value, [&](std::size_t k) { return at(rivals, k) > 1 ? anything : 0; });
}

/// The same where a neighbour in the sorted order is.
Array of_sorted_positions(Node node, const Array& operand, double reach) {
  node.op = Op::sort;
  node.dtype = operand.dtype;
  const Array sorted = sort(node, operand);
  Array bound = uniform(operand.shape, 0);
  const Lines lines(operand.shape, ir::sort_axis(node));
  for (std::int64_t line = 0; line < lines.count && reach > 0; ++line) {
    for (std::int64_t step = 1; step < lines.length; ++step) {
      const std::int64_t before = lines.position(line, step - 1);
      const std::int64_t here = lines.position(line, step);
      if (std::abs(at(sorted, here) - at(sorted, before)) <= 2 * reach)
        bound.elements[before] = bound.elements[here] = to_bits(anything);
    }
  }
  return bound;
}

}  // namespace

long double number_of(DType type, Bits bits) {
  if (is_float(type)) return float_value(type, bits);
  return is_signed(type) ? static_cast<long double>(integer_value(type, bits)) : static_cast<long double>(bits);
}

double peak_of(const Array& array) {
  double peak = 0;
  for (std::size_t k = 0; k < array.elements.size(); ++k) {
    if (std::isfinite(at(array, k))) peak = std::max(peak, std::abs(at(array, k)));
  }
  return peak;
}

Bound rough_bound(const Array& value, Math math, double doubt, double terms) {
  double relative = 2 * doubt;
  if (is_float(value.dtype)) {
    relative += epsilon(value.dtype) + 32 * working_epsilon(value.dtype, Math::exact);
    if (math != Math::exact) relative += 2 * fast_relative + working_epsilon(value.dtype, math);
  }
  if (relative == 0) return std::nullopt;
  const double peak = std::max(peak_of(value), terms);
  return bounds_for(value, [&](std::size_t k) { return relative * (std::abs(at(value, k)) + peak); });
}

Tolerances::Tolerances(const ir::ProgramView& program)
    : program_(program), scopes_(program.nodes), bounds_(program.nodes.size()), doubts_(program.nodes.size()) {}

void Tolerances::add(NodeId id, const Values& values) {
  const Node& node = program_.nodes[id];
  for (const NodeId operand : node.operands) {
    if (operand != ir::no_node) doubts_[id] = std::max(doubts_[id], doubts_[operand]);
  }
  const bool is_read_by_others = node.op == Op::tuple || (ir::is_binder(node.op) && node.op != Op::tabulate);
  if (!scopes_.is_closed(id) || is_read_by_others) return;
  bounds_[id] = bound_of(id, values);
  const double most = bounds_[id] ? largest(*bounds_[id]) : 0;
  doubts_[id] = most > 0 ? most / peak_of(values[id]) : 0;
}

Bound Tolerances::of_buffer(std::uint32_t buffer, const Dimensions& shape, std::size_t statements) const {
  Bound bound;
  for (const ir::Statement& statement : program_.statements.first(statements)) {
    if (statement.buffer != buffer || statement.kind != ir::StatementKind::store) continue;
    const Bound& stored = bounds_[statement.value];
    if (statement.target == ir::no_node) {
      bound = stored ? Bound(broadcast(*stored, shape)) : std::nullopt;
    } else if (stored) {
      bound = uniform(shape, std::max(largest(*stored), bound ? largest(*bound) : 0));
    }
  }
  return bound;
}

Bound Tolerances::bound_of(NodeId id, const Values& values) const {
  const Node& node = program_.nodes[id];
  const Array& value = values[id];
  if (node.op == Op::read) return of_buffer(ir::read_buffer(node), value.shape, ir::read_token(node));
  if (info(node.op).op_class == ir::OpClass::leaf || node.op == Op::list) return std::nullopt;
  if (ir::is_elementwise(node.op)) return of_elementwise(id, values);
  if (node.op == Op::sum) return of_sum(id, values);
  if (ir::is_product(node.op) && is_float(node.dtype)) return of_product(id, values);

  const Array& operand = values[node.operands[0]];
  const Bound& slack = bounds_[node.operands[0]];
  if (node.op == Op::materialize || node.op == Op::convolvable) return slack;
  if (info(node.op).op_class == ir::OpClass::view)
    return slack ? Bound(view(node, *slack, values[node.operands[1]])) : slack;
  const bool is_exact = !slack || operand.elements.empty();
  switch (node.op) {
    case Op::max:
    case Op::min:
    case Op::any:
    case Op::all: return is_exact ? Bound() : reduced(node, Op::max, *slack);
    case Op::argmax:
    case Op::argmin: return is_exact ? Bound() : of_extreme_position(node, value, operand, *slack);
    case Op::sort: return is_exact ? Bound() : uniform(value.shape, largest(*slack));
    case Op::argsort: return is_exact ? Bound() : of_sorted_positions(node, operand, largest(*slack));
    default: return of_other(id, values);
  }
}

Bound Tolerances::of_other(NodeId id, const Values& values) const {
  const Node& node = program_.nodes[id];
  const Node& first = program_.nodes[node.operands[0]];
  const auto root_of_ratio = [&](const Array& parts) {
    return std::sqrt(static_cast<double>(parts.elements.size()) / std::max<double>(values[id].elements.size(), 1));
  };
  double doubt = doubts_[id];
  double terms = 0;
  double floor = 0;
  if (is_float(node.dtype) && (node.op == Op::prod || node.op == Op::scatter_add)) {
    // These may work in sequence.
    const Array& parts = values[node.operands[node.op == Op::prod ? 0 : 2]];
    doubt += root_of_ratio(parts) * working_epsilon(node.dtype, Math::exact);
    terms = node.op == Op::prod ? 0 : peak_of(parts) * root_of_ratio(parts);
  } else if (node.op == Op::project && first.op == Op::scan) {
    const Array& parts = values[ir::member(program_.nodes, first.operands[0], node.payload)];
    terms = peak_of(parts) * root_of_ratio(parts);
  } else if (node.op == Op::attend) {
    // The weights may be rounded to the type of the values.
    const Array& weighed = values[node.operands[1]];
    doubt += epsilon(weighed.dtype);
    const double keys = std::max<double>(weighed.shape.end()[-2], 1);
    terms = peak_of(weighed) / std::sqrt(keys);
    floor = underflow(weighed.dtype, keys);
  }
  Bound rough = rough_bound(values[id], std::max(node.math, program_.math), doubt, terms);
  if (!rough || floor == 0) return rough;
  return bounds_for(values[id], [&](std::size_t k) { return at(*rough, k) + floor; });
}

Bound Tolerances::of_product(NodeId id, const Values& values) const {
  Node wide = program_.nodes[id];
  const DType dtype = std::exchange(wide.dtype, DType::f64);
  const auto magnitudes = [&](int k, bool with_slack) {
    const Array& factor = values[wide.operands[k]];
    const Bound& slack = bounds_[wide.operands[k]];
    return bounds_for(
        factor, [&](std::size_t e) { return std::abs(at(factor, e)) + (with_slack && slack ? at(*slack, e) : 0); });
  };
  const Array terms = multiply(wide, magnitudes(0, false), magnitudes(1, false));
  const bool has_slack = bounds_[wide.operands[0]] || bounds_[wide.operands[1]];
  const Array most = has_slack ? multiply(wide, magnitudes(0, true), magnitudes(1, true)) : terms;

  const Dimensions& shape = values[wide.operands[0]].shape;
  double count = 1;
  for (int axis = 0; axis < std::ssize(shape); ++axis)
    count *= label_of(wide, 0, axis) >= wide.rank ? static_cast<double>(shape[axis]) : 1;
  const double relative =
      (2 + std::sqrt(count) / 2) * working_epsilon(dtype, Math::exact) + 2 * working_epsilon(dtype, wide.math);
  return bounds_for(values[id], [&](std::size_t k) {
    return at(most, k) * (1 + relative) - at(terms, k) + ulp(dtype, at(values[id], k)) + underflow(dtype, count);
  });
}

Bound Tolerances::of_elementwise(NodeId id, const Values& values) const {
  const Node& node = program_.nodes[id];
  const Array& value = values[id];
  const int arity = info(node.op).arity;
  const DType operand = program_.nodes[node.operands[arity - 1]].dtype;
  const Rounding rounding = rounding_of(node, operand);
  const bool has_slack =
      std::any_of(node.operands, node.operands + arity, [&](NodeId used) { return bounds_[used].has_value(); });
  const bool rounds_alike = rounding == Rounding::none || (rounding == Rounding::correct && node.math == Math::exact);
  if (!has_slack && rounds_alike) return std::nullopt;

  Array spread[3];
  Bound spread_slack[3];
  for (int k = 0; k < arity; ++k) {
    spread[k] = broadcast(values[node.operands[k]], value.shape);
    if (const Bound& slack = bounds_[node.operands[k]]) spread_slack[k] = broadcast(*slack, value.shape);
  }
  return bounds_for(value, [&](std::size_t element) {
    double operands[3] = {};
    double slack[3] = {};
    for (int k = 0; k < arity; ++k) {
      operands[k] = at(spread[k], element);
      slack[k] = spread_slack[k] ? at(*spread_slack[k], element) : 0;
    }
    return passed_on(node, operand, operands, slack) + own_error(node, rounding, at(value, element), operands);
  });
}

Bound Tolerances::of_sum(NodeId id, const Values& values) const {
  const Node& node = program_.nodes[id];
  const Array& value = values[id];
  const Array& terms = values[node.operands[0]];
  const Bound& slack = bounds_[node.operands[0]];
  if (terms.elements.empty() || (!slack && !is_float(node.dtype))) return std::nullopt;

  double relative = 0;
  if (is_float(node.dtype)) {
    const double count = static_cast<double>(terms.elements.size()) / static_cast<double>(value.elements.size());
    relative = (2 + std::log2(count) / 2) * working_epsilon(node.dtype, Math::exact);
    const Node* term = &program_.nodes[node.operands[0]];
    if (term->op == Op::cast) term = &program_.nodes[term->operands[0]];
    // A contraction may add in sequence, and need not round its products.
    if (term->op == Op::multiply && is_float(term->dtype)) {
      relative += std::sqrt(count) / 2 * working_epsilon(node.dtype, Math::exact) +
                  std::max(epsilon(term->dtype), working_epsilon(term->dtype, node.math));
    }
  }
  const Array total = reduced(node, Op::sum, bounds_for(terms, [&](std::size_t k) {
                                return relative * std::abs(at(terms, k)) + (slack ? at(*slack, k) : 0);
                              }));
  return bounds_for(
      value, [&](std::size_t k) { return at(total, k) + (is_float(node.dtype) ? ulp(node.dtype, at(value, k)) : 0); });
}

}  // namespace accy::judging
