// The rewrite rules. Ops that commute match in either order, so each rule is written for one.
//
// No fast rule assumes that values are finite, splits an exponential, or factors a floating-point sum: those would
// break `-inf` as a mask, or overflow in code that was written not to.
#pragma once

#include <cstdint>
#include <string_view>

#include <accy/ir/egraph_view.hpp>
#include <accy/ir/pattern.hpp>

namespace accy::detail::ir {
namespace rules {

inline constexpr Pattern a = variable(0), b = variable(1), c = variable(2);
inline constexpr Pattern s = variable(1, Accepts::uniform), t = variable(2, Accepts::uniform);
inline constexpr Pattern power_of_two = variable(1, Accepts::power_of_two), even = variable(1, Accepts::even_exponent),
                         odd = variable(1, Accepts::odd_exponent), negative = variable(1, Accepts::negative_exponent);

inline constexpr Pattern zero = constant(Constant::zero), minus_zero = constant(Constant::minus_zero),
                         one = constant(Constant::one), minus_one = constant(Constant::minus_one),
                         two = constant(Constant::two), minus_two = constant(Constant::minus_two),
                         three = constant(Constant::three), four = constant(Constant::four),
                         half = constant(Constant::half), minus_half = constant(Constant::minus_half),
                         infinity = constant(Constant::infinity), minus_infinity = constant(Constant::minus_infinity);

inline constexpr PatternOp abs{Op::abs}, maximum{Op::maximum}, minimum{Op::minimum}, fma{Op::fma}, where{Op::where},
    cast{Op::cast}, sqrt{Op::sqrt}, rsqrt{Op::rsqrt}, pow{Op::pow}, exp{Op::exp}, exp2{Op::exp2},
    floor_divide{Op::floor_divide}, remainder{Op::remainder}, equal{Op::equal}, not_equal{Op::not_equal},
    less{Op::less}, less_equal{Op::less_equal}, permute{Op::permute}, flip{Op::flip}, squeeze{Op::squeeze},
    expand_dims{Op::expand_dims}, broadcast_with{Op::broadcast_with};

// clang-format off
inline constexpr Rule table[] = {
    exact("double-negation", -(-a), a),
    exact("add-negative-zero", a + minus_zero, a),
    exact("add-negation", a + -b, a - b),
    exact("subtract-zero", a - zero, a),
    exact("subtract-negation", a - -b, a + b),
    exact("multiply-by-one", a * one, a),
    exact("multiply-by-minus-one", a * minus_one, -a),
    exact("multiply-negations", -a * -b, a * b),
    exact("square-of-magnitude", abs(a) * abs(a), a * a),
    exact("divide-by-one", a / one, a),
    exact("divide-by-power-of-two", a / power_of_two, a * (one / power_of_two), floats),
    exact("magnitude-of-negation", abs(-a), abs(a), floats),
    exact("magnitude-of-magnitude", abs(abs(a)), abs(a)),
    exact("maximum-of-equals", maximum(a, a), a),
    exact("minimum-of-equals", minimum(a, a), a),

    exact("power-zero", pow(a, zero), one, floats),
    exact("power-one", pow(a, one), a, floats),
    exact("power-two", pow(a, two), a * a, floats),
    exact("power-three", pow(a, three), a * a * a, floats),
    exact("power-four", pow(a, four), (a * a) * (a * a), floats),
    exact("power-minus-one", pow(a, minus_one), one / a, floats),
    exact("power-minus-two", pow(a, minus_two), (one / a) * (one / a), floats),
    exact("power-half", pow(a, half), where(equal(a, minus_infinity), infinity, abs(sqrt(a))), floats),
    exact("power-minus-half", pow(a, minus_half), abs(rsqrt(where(equal(a, minus_infinity), infinity, a))), floats),
    exact("power-of-two", pow(two, a), exp2(a), floats),

    exact("where-true", where(one, a, b), a, all_types),
    exact("where-false", where(zero, a, b), b, all_types),
    exact("where-equal-arms", where(c, a, a), a, all_types),
    exact("where-not", where(~c, a, b), where(c, b, a), all_types),
    exact("cast-to-same-type", cast(a), a, all_types, Guard::same_type),
    exact("cast-of-widening", cast(cast(a)), cast(a), all_types, Guard::lossless_cast),
    exact("not-equal", ~equal(a, b), not_equal(a, b), booleans),
    exact("not-unequal", ~not_equal(a, b), equal(a, b), booleans),

    exact("multiply-by-zero", a * zero, zero, integers),
    exact("subtract-self", a - a, zero, integers),
    exact("subtract-from-zero", zero - a, -a, integers),
    exact("subtract-addend", (a + b) - b, a, integers),
    exact("add-subtrahend", (a - b) + b, a, integers),
    exact("gather-integer-addends", (a + s) + t, a + (s + t), integers),
    exact("gather-integer-factors", (a * s) * t, a * (s * t), integers),
    exact("common-factor", a * c + b * c, (a + b) * c, integers),
    exact("modulo-one", a % one, zero, integers),
    exact("floor-divide-by-one", floor_divide(a, one), a, integers),
    exact("remainder-by-one", remainder(a, one), zero, integers),
    exact("shift-left-by-zero", a << zero, a, integers),
    exact("shift-right-by-zero", a >> zero, a, integers),

    exact("double-complement", ~~a, a, bit_sets),
    exact("and-self", a & a, a, bit_sets),
    exact("and-zero", a & zero, zero, bit_sets),
    exact("and-ones", a & minus_one, a, bit_sets),
    exact("or-self", a | a, a, bit_sets),
    exact("or-zero", a | zero, a, bit_sets),
    exact("or-ones", a | minus_one, minus_one, bit_sets),
    exact("xor-self", a ^ a, zero, bit_sets),
    exact("xor-zero", a ^ zero, a, bit_sets),
    exact("equal-self", equal(a, a), one, bit_sets),
    exact("unequal-self", not_equal(a, a), zero, bit_sets),
    exact("less-than-self", less(a, a), zero, integers),
    exact("at-most-self", less_equal(a, a), one, integers),

    exact("undo-permute", permute(permute(a)), a, all_types, Guard::inverse_views),
    exact("undo-flip", flip(flip(a)), a, all_types, Guard::inverse_views),
    exact("undo-squeeze", expand_dims(squeeze(a)), a, all_types, Guard::inverse_views),
    exact("undo-expand-dims", squeeze(expand_dims(a)), a, all_types, Guard::inverse_views),
    exact("broadcast-with-self", broadcast_with(a, a), a, all_types),

    fast("fuse-multiply-add", a * b + c, fma(a, b, c), wide_floats, Guard::contraction),
    fast("fuse-multiply-subtract", a * b - c, fma(a, b, -c), wide_floats, Guard::contraction),
    fast("fuse-subtract-product", c - a * b, fma(-a, b, c), wide_floats, Guard::contraction),
    fast("add-zero", a + zero, a, floats),
    fast("gather-addends", (a + s) + t, a + (s + t)),
    fast("gather-factors", (a * s) * t, a * (s * t)),
    fast("multiply-by-reciprocal", a / b, a * (one / b)),
    fast("reciprocal-root", one / sqrt(a), rsqrt(a), floats),
    fast("product-of-exponentials", exp(a) * exp(b), exp(a + b)),
    fast("even-power", pow(a, even), pow(a * a, even * half)),
    fast("odd-power", pow(a, odd), pow(a, odd - one) * a),
    fast("negative-power", pow(a, negative), pow(one / a, -negative)),
};
// clang-format on

}  // namespace rules

inline constexpr RuleId rule_count = sizeof(rules::table) / sizeof(Rule);

/// The sources of equalities that are not in the table. The JIT has the last four, which choose algorithms.
enum : RuleId {
  constant_folding = rule_count,
  known_scalar,
  recognise_product,
  regroup_products,
  stream_attention,
  use_tensor_cores,
};
static_assert(use_tensor_cores < no_rule);

constexpr std::string_view rule_name(RuleId rule) {
  constexpr std::string_view others[] = {"fold-constants",   "known-scalar",     "recognise-product",
                                         "regroup-products", "stream-attention", "use-tensor-cores"};
  return rule < rule_count ? rules::table[rule].name : others[rule - rule_count];
}

/// For each op, a list of the rules that have it at the root of their left side.
struct RuleIndex {
  constexpr RuleIndex() {
    for (RuleId& rule : first) rule = no_rule;
    for (RuleId rule = rule_count; rule-- > 0;) {
      RuleId& head = first[rules::table[rule].left.terms[0].value];
      next[rule] = head;
      head = rule;
    }
  }

  RuleId first[op_count]{};
  RuleId next[rule_count]{};
};
inline constexpr RuleIndex rule_index;

}  // namespace accy::detail::ir
