// What the operations and statements of the language mean, as the reference interpreter runs their programs.
#include <gtest/gtest.h>

#include <boost/hana/define_struct.hpp>
#include <limits>

#include "support/programs.hpp"

namespace accy::testing {
namespace {

using detail::to_bits;
using detail::ir::StatementKind;
using std::int64_t;
using std::int8_t;
using std::uint8_t;

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
const Array matrix = Array::of<int>({2, 3}, {1, 5, 3, 4, 2, 6});

TEST(Elementwise, NumbersTakeTheTypeOfTheArray) {
  EXPECT_EQ(outcome([](In<uint8_t, 1> x) { return 200 + x; }, {row<uint8_t>({1, 100})}), row<uint8_t>({201, 44}));
  EXPECT_EQ(outcome([](In<f16, 1> x) { return x * 0.5 + f16(1); }, {row<f16>({3})}), row<f16>({2.5}));
  EXPECT_EQ(outcome([](In<int, 1> x) { return where(x >= 2, 1, 0.5F); }, {row<int>({1, 2})}), row<float>({0.5, 1}));
}

TEST(Elementwise, LogicTakesAnyValueButZeroAsTrue) {
  const auto body = [](In<int, 1> x, In<float, 1> y) { return (x && !y) || maximum(x > 5, x < -5) > false; };
  EXPECT_EQ(outcome(body, {row<int>({2, 2, 0, -9}), row<float>({0, 3, 0, 1})}), row<bool>({true, false, false, true}));
}

TEST(Elementwise, CompositesHandleSpecialValues) {
  const auto got = interpreted(
      recorded([](In<float, 1> x) { return std::tuple{isnan(x), isinf(x), isfinite(x), sign(x), clip(x, -1, 2)}; }),
      {row<float>({-infinity, -0.F, 7, not_a_number})});
  EXPECT_EQ(got[1], row<bool>({false, false, false, true}));
  EXPECT_EQ(got[2], row<bool>({true, false, false, false}));
  EXPECT_EQ(got[3], row<bool>({false, true, true, false}));
  EXPECT_EQ(got[4], row<float>({-1, -0.F, 1, not_a_number}));
  EXPECT_EQ(got[5], row<float>({-1, -0.F, 2, not_a_number}));
}

TEST(Elementwise, SaturateCastClampsToTheTarget) {
  const auto got =
      interpreted(recorded([](In<int, 1> x) {
                    return std::tuple{saturate_cast<int8_t>(x),          saturate_cast<uint8_t>(x),
                                      saturate_cast<std::uint64_t>(x),   saturate_cast<f16>(x),
                                      saturate_cast<f16>(cast<bf16>(x)), saturate_cast<int>(bit_cast<unsigned>(x))};
                  }),
                  {row<int>({-100'000, 100, 100'000})});
  EXPECT_EQ(got[1], row<int8_t>({-128, 100, 127}));
  EXPECT_EQ(got[2], row<uint8_t>({0, 100, 255}));
  EXPECT_EQ(got[3], row<std::uint64_t>({0, 100, 100'000}));
  EXPECT_EQ(got[4], row<f16>({-65504, 100, 65504}));
  EXPECT_EQ(got[5], got[4]);
  EXPECT_EQ(got[6], row<int>({INT32_MAX, 100, 100'000}));
}

TEST(Reductions, TakeAxesAndKeepdims) {
  const auto got = interpreted(recorded([](In<int, 2> x) {
                                 return std::tuple{sum(x),
                                                   prod(x, axis<0>),
                                                   max(x, axis<-1>, keepdims),
                                                   argmin(x, axis<1>),
                                                   min(x, keepdims),
                                                   count_nonzero(x > 2, axis<1, 0>),
                                                   all(x - 1, axis<1>),
                                                   sum<int64_t>(x > 3),
                                                   argmax(sum(x)),
                                                   max(x > 5, axis<1>)};
                               }),
                               {matrix});
  EXPECT_EQ(got[1], Array::of<int>({}, {21}));
  EXPECT_EQ(got[2], row<int>({4, 10, 18}));
  EXPECT_EQ(got[3], Array::of<int>({2, 1}, {5, 6}));
  EXPECT_EQ(got[4], row<int64_t>({0, 1}));
  EXPECT_EQ(got[5], Array::of<int>({1, 1}, {1}));
  EXPECT_EQ(got[6], Array::of<int64_t>({}, {4}));
  EXPECT_EQ(got[7], row<bool>({false, true}));
  EXPECT_EQ(got[8], Array::of<int64_t>({}, {3}));
  EXPECT_EQ(got[9], Array::of<int64_t>({}, {0}));
  EXPECT_EQ(got[10], row<bool>({false, true}));
}

TEST(Views, TakeBoundsFromNumbersScalarsAndShapes) {
  const auto got = interpreted(recorded([](In<int, 2> x, Scalar<int> n) {
                                 return std::tuple{transpose(x),
                                                   reshape(x, {n, -1}),
                                                   slice(x, axis<1>, 0, x.shape(-1), 2),
                                                   flip(x, axis<0>),
                                                   permute<2, 0, 1>(expand_dims(x, axis<0>)),
                                                   broadcast_to(n, x.shape()),
                                                   reshape(squeeze(max(x, keepdims), axis<0>), {})};
                               }),
                               {matrix}, {3});
  EXPECT_EQ(got[1], Array::of<int>({3, 2}, {1, 4, 5, 2, 3, 6}));
  EXPECT_EQ(got[2], Array::of<int>({3, 2}, {1, 5, 3, 4, 2, 6}));
  EXPECT_EQ(got[3], Array::of<int>({2, 2}, {1, 3, 4, 6}));
  EXPECT_EQ(got[4], Array::of<int>({2, 3}, {4, 2, 6, 1, 5, 3}));
  EXPECT_EQ(got[5], Array::of<int>({3, 1, 2}, {1, 4, 5, 2, 3, 6}));
  EXPECT_EQ(got[6], Array::of<int>({2, 3}, {3, 3, 3, 3, 3, 3}));
  EXPECT_EQ(got[7], Array::of<int>({}, {6}));
}

TEST(Statements, AWholeWriteIsForwardedAndReplacesTheOneBefore) {
  const jit::Program program = recorded([](InOut<int, 1> y, Out<int, 1> z) {
    const auto before = y.value();
    y = 2;
    y *= sum(y) + before;
    z = y;
  });
  EXPECT_EQ(program.statements[0].kind, StatementKind::check);
  EXPECT_EQ(program.statements[1].kind, StatementKind::store);
  EXPECT_EQ(interpreted(program, {row<int>({1, 2, 3}), row<int>({0, 0, 0})})[1], row<int>({14, 16, 18}));
}

TEST(Statements, AViewWritesInPlaceAndIsReadWhenUsed) {
  const auto got = interpreted(recorded([](Out<int, 1> y) {
                                 const auto head = slice(y, axis<0>, 0, 2);
                                 y = 1;
                                 slice(flip(y), axis<0>, 0, 2).assign(5);
                                 head += 1;
                                 const Expr<int, 1> seen = head;
                                 y = y * 10;
                                 return seen;
                               }),
                               {row<int>({0, 0, 0})});
  EXPECT_EQ(got[0], row<int>({20, 60, 50}));
  EXPECT_EQ(got[1], row<int>({2, 6}));
}

struct Step {
  BOOST_HANA_DEFINE_STRUCT(Step, (float, gain), (int, shift), (float, offset));
};

constexpr auto stepped = kernel<"stepped(p, x)", Math::fast>([](Scalar<Step> p, In<float, 1> x) {
  return x * p[&Step::gain] + p[&Step::offset] + cast<float>(p[&Step::shift]);
});
constexpr auto fill_pair = kernel<"fill_pair(y, v)">([](Out<int, dims<2>> y, Scalar<int> v) { y = v; });
constexpr auto pair_sum = kernel<"pair_sum(x)">([](In<int, dims<2>> x) { return sum(x); });

TEST(Inlining, AKernelKeepsItsOwnMathAndTakesStructs) {
  const jit::Program program =
      recorded([](Scalar<Step> p, In<float, 1> x) { return stepped(Step{1, 0, 0.5}, stepped(p, x)) / 2; });
  for (const auto& node : program.nodes) {
    if (detail::ir::is_elementwise(node.op)) {
      EXPECT_EQ(node.math, node.op == detail::Op::divide ? Math::exact : Math::fast);
    }
  }
  EXPECT_EQ(program.signature->scalars[1].name, "shift");
  EXPECT_EQ(interpreted(program, {row<float>({1})}, {to_bits(2.F), 3, to_bits(0.5F)}).back(), row<float>({3}));
}

TEST(Inlining, WritesThroughAViewAndChecksFixedExtents) {
  const auto body = [](InOut<int, 1> y, Scalar<int> from) { fill_pair(slice(y, axis<0>, from, 3), 7); };
  EXPECT_EQ(outcome(body, {row<int>({1, 2, 3})}, {1}), row<int>({1, 7, 7}));
  EXPECT_THROW(outcome(body, {row<int>({1, 2, 3})}, {0}), Error);
  EXPECT_THROW(outcome(body, {row<int>({1, 2, 3})}, {2}), Error);
  const auto total = [](In<int, 1> x) { return pair_sum(x); };
  EXPECT_EQ(outcome(total, {row<int>({1, 2})}), Array::of<int>({}, {3}));
  EXPECT_THROW(outcome(total, {row<int>({1})}), Error);
}

}  // namespace
}  // namespace accy::testing
