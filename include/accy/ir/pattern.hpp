// The notation that rules are written in: patterns of ops, variables and constants, and the conditions on a match.
#pragma once

#include <cstdint>
#include <string_view>

#include <accy/ir/dtype.hpp>
#include <accy/ir/op.hpp>

namespace accy::detail::ir {

/// The classes that a variable accepts.
enum class Accepts : std::uint8_t {
  anything,
  uniform,            ///< Of rank 0.
  power_of_two,       ///< A floating-point literal of either sign, which is normal, as is its reciprocal.
  even_exponent,      ///< A floating-point literal from 6 to 64.
  odd_exponent,       ///< From 5 to 63.
  negative_exponent,  ///< A whole number from -32 to -3.
};

/// Numbers that stand in a pattern for a literal of whichever type is being matched.
enum class Constant : std::uint8_t {
  zero,
  minus_zero,
  one,
  minus_one,  ///< All bits set, in an integer or a boolean.
  two,
  minus_two,
  three,
  four,
  half,
  minus_half,
  infinity,
  minus_infinity,
};

struct ConstantTable {
  static constexpr int count = static_cast<int>(Constant::minus_infinity) + 1;

  constexpr ConstantTable() {
    constexpr double values[count] = {0, -0.0, 1, -1, 2, -2, 3, 4, 0.5, -0.5, __builtin_inf(), -__builtin_inf()};
    for (int type = 0; type < dtype_count; ++type) {
      const auto dtype = static_cast<DType>(type);
      for (int k = 0; k < (is_float(dtype) ? count : static_cast<int>(Constant::half)); ++k) {
        bits[type][k] =
            is_float(dtype) ? float_bits(dtype, values[k]) : integer_bits(dtype, static_cast<int>(values[k]));
      }
    }
  }

  Bits bits[dtype_count][count]{};
};
inline constexpr ConstantTable constant_table;

inline constexpr int max_terms = 12;
inline constexpr int max_variables = 3;

struct Term {
  enum class Kind : std::uint8_t { op, variable, constant };

  Kind kind = Kind::op;
  std::uint8_t value = 0;  ///< The op, the number of the variable, or the constant.
  std::uint8_t size = 1;   ///< Terms in the subtree that starts here.
  Accepts accepts = Accepts::anything;
};

/// A tree of terms, each followed by its operands.
struct Pattern {
  Term terms[max_terms];
};

constexpr Pattern variable(std::uint8_t number, Accepts accepts = Accepts::anything) {
  return {{{Term::Kind::variable, number, 1, accepts}}};
}

constexpr Pattern constant(Constant which) { return {{{Term::Kind::constant, static_cast<std::uint8_t>(which)}}}; }

/// Makes patterns that have one op at the root.
struct PatternOp {
  Op op;

  template <class... Operands>
  constexpr Pattern operator()(const Operands&... operands) const {
    Pattern result{{{Term::Kind::op, static_cast<std::uint8_t>(op)}}};
    const Pattern* const parts[] = {&operands...};
    for (const Pattern* part : parts) {
      for (int k = 0; k < part->terms[0].size; ++k) result.terms[result.terms[0].size++] = part->terms[k];
    }
    return result;
  }
};

constexpr Pattern operator-(const Pattern& a) { return PatternOp{Op::negate}(a); }
constexpr Pattern operator~(const Pattern& a) { return PatternOp{Op::bit_not}(a); }

#define ACCY_PATTERN_OPERATOR(symbol, op) \
  constexpr Pattern operator symbol(const Pattern& a, const Pattern& b) { return PatternOp{Op::op}(a, b); }
ACCY_PATTERN_OPERATOR(+, add)
ACCY_PATTERN_OPERATOR(-, subtract)
ACCY_PATTERN_OPERATOR(*, multiply)
ACCY_PATTERN_OPERATOR(/, divide)
ACCY_PATTERN_OPERATOR(%, modulo)
ACCY_PATTERN_OPERATOR(&, bit_and)
ACCY_PATTERN_OPERATOR(|, bit_or)
ACCY_PATTERN_OPERATOR(^, bit_xor)
ACCY_PATTERN_OPERATOR(<<, shift_left)
ACCY_PATTERN_OPERATOR(>>, shift_right)
#undef ACCY_PATTERN_OPERATOR

/// A set of element types.
using Domain = std::uint16_t;

constexpr Domain types_between(DType first, DType last) {
  return static_cast<Domain>((2U << static_cast<unsigned>(last)) - (1U << static_cast<unsigned>(first)));
}

inline constexpr Domain booleans = types_between(DType::boolean, DType::boolean);
inline constexpr Domain integers = types_between(DType::i8, DType::u64);
inline constexpr Domain floats = types_between(DType::f16, DType::f64);
inline constexpr Domain wide_floats = types_between(DType::f32, DType::f64);
inline constexpr Domain numbers = integers | floats;
inline constexpr Domain bit_sets = booleans | integers;
inline constexpr Domain all_types = booleans | numbers;

constexpr bool contains(Domain domain, DType type) { return ((domain >> static_cast<unsigned>(type)) & 1U) != 0; }

/// What a match must satisfy beyond its pattern.
enum class Guard : std::uint8_t {
  none,
  /// A fast rule that regroups nothing, and so may work within a library function, though not across its edge.
  contraction,
  same_type,      ///< The first variable has the type of the root.
  lossless_cast,  ///< The root's operand is a cast that keeps every value.
  inverse_views,  ///< The root undoes the view that is its operand.
};

/// `left` may be replaced by `right`. An exact rule holds bit for bit, or for `pow` within the accuracy of `pow`. A
/// fast rule matches only where every floating-point op is itself fast. Where `right` drops an array, its shape is
/// kept by `broadcast_with`.
struct Rule {
  std::string_view name;
  bool is_fast = false;
  Pattern left;
  Pattern right;
  Domain domain = 0;  ///< For the type of the root, or of its operands when it is a predicate.
  Guard guard = Guard::none;
};

constexpr Rule exact(std::string_view name, const Pattern& left, const Pattern& right, Domain domain = numbers,
                     Guard guard = Guard::none) {
  return {name, false, left, right, domain, guard};
}

constexpr Rule fast(std::string_view name, const Pattern& left, const Pattern& right, Domain domain = wide_floats,
                    Guard guard = Guard::none) {
  return {name, true, left, right, domain, guard};
}

}  // namespace accy::detail::ir
