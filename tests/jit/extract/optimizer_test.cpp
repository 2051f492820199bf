// What the optimizer makes of real kernels, for different devices and facts.
#include "jit/extract/optimizer.hpp"

#include <gtest/gtest.h>

#include <accy/ir/embedded.hpp>
#include <random>

#include "support/programs.hpp"

namespace accy::testing {
namespace {

using detail::to_bits;
using detail::ir::Op;
using jit::Extraction;
using jit::Optimizer;

const DeviceProfile conservative;
const DeviceProfile with_fma{.feature_bits = detail::bit(Feature::fused_multiply_add)};

template <class Body>
Extraction optimized(const Body& body, Math math = Math::exact) {
  return Optimizer(recorded(body, math), {}).extract({&with_fma});
}

bool used(const Extraction& extraction, std::string_view rule) {
  return std::ranges::count(extraction.rules_used, rule) == 1;
}

constexpr auto saxpy = [](Scalar<float> a, In<float, 1> x, InOut<float, 1> y) { y = a * x + y; };

TEST(Optimizer, OneGraphServesDevicesWithAndWithoutFma) {
  const Optimizer optimizer(recorded(saxpy, Math::fast), {});
  const Extraction fused = optimizer.extract({&with_fma});
  const Extraction plain = optimizer.extract({&conservative});
  EXPECT_EQ(count_ops(fused.program, Op::fma), 1);
  EXPECT_EQ(fused.rules_used, std::vector<std::string_view>{"fuse-multiply-add"});
  EXPECT_EQ(count_ops(plain.program, Op::fma), 0);
  EXPECT_TRUE(plain.rules_used.empty());
  EXPECT_LT(fused.cost, plain.cost);
  EXPECT_EQ(count_ops(optimized(saxpy).program, Op::fma), 0);
}

TEST(Optimizer, NoRuleDropsAValueThatMayFault) {
  const auto checked = [](In<int, 1> x) { return sum(take(x, x, axis<0>)) * 0; };
  const auto unchecked = [](In<int, 1> x) { return x(x(0)) * 0; };
  EXPECT_EQ(count_ops(optimized(checked).program, Op::sum), 1);
  EXPECT_EQ(count_ops(optimized(unchecked).program, Op::element), 0);
}

TEST(Optimizer, WorkInABodyCostsMoreThanWorkOutsideIt) {
  const auto shared = [](In<float, 1> x) { return tabulate(x.shape(), [&](Index i) { return x(i) / x(0); }); };
  const auto own = [](In<float, 1> x) { return tabulate(x.shape(), [&](Index i) { return x(0) / x(i); }); };
  EXPECT_TRUE(used(optimized(shared, Math::fast), "multiply-by-reciprocal"));
  EXPECT_FALSE(used(optimized(own, Math::fast), "multiply-by-reciprocal"));
}

TEST(Optimizer, NoVariableLeavesItsBinder) {
  const auto body = [](Scalar<std::int64_t> s, Scalar<std::int64_t> t, In<std::int64_t, 1> x) {
    const auto inside = tabulate(x.shape(), [&](Index i) { return x((i + s) + t) * (((i + s) + t) - i); });
    return inside + (s + t);
  };
  const Array x = row<std::int64_t>({1, 2, 3, 4});
  EXPECT_EQ(interpreted(optimized(body).program, {x}, {2, 0}).back(), row<std::int64_t>({8, 10, 2, 2}));
}

TEST(Optimizer, TheContextScalesRealCosts) {
  const Optimizer optimizer(recorded([](In<f16, 1> x) { return x * 3; }), {});
  const DeviceProfile tensor_cores{.feature_bits = detail::bit(Feature::f16) | detail::bit(Feature::tensor_cores)};
  const std::uint64_t hot = optimizer.extract({&conservative, true}).cost;
  EXPECT_EQ(optimizer.extract({&conservative, false}).cost, 3 * hot);
  EXPECT_LT(optimizer.extract({&tensor_cores, true}).cost, hot);
  EXPECT_LT(optimizer.extract({&conservative, true, jit::TuningHints{.unroll = 4}}).cost, hot);
}

TEST(Optimizer, ResumesTheEmbeddedGraph) {
  const jit::Program program = recorded([](In<float, 1> x) { return exp(x) + 1; });
  auto embedded = detail::ir::embed(program.nodes);
  embedded.members.items[1].leader = 0;  // No rule says that exp(x) is x.
  EXPECT_EQ(count_ops(Optimizer(program, embedded.view()).extract({}).program, Op::exp), 0);
}

TEST(Optimizer, DividesOnceForEachRowUnderFast) {
  constexpr auto normalize = [](In<float, 2> x) { return x / sum(x, axis<1>, keepdims); };
  EXPECT_TRUE(used(optimized(normalize, Math::fast), "multiply-by-reciprocal"));
  EXPECT_EQ(count_ops(optimized(normalize).program, Op::multiply), 0);
  EXPECT_EQ(
      count_ops(optimized([](In<float, 2> x, In<float, 2> y) { return x / y; }, Math::fast).program, Op::multiply), 0);
}

TEST(Optimizer, DoesNotContractAProductThatItNeedsAnyway) {
  constexpr auto by_hand = [](In<float, 2> x) { return exp(x * 0.3 - max(x * 0.3, axis<1>, keepdims)); };
  EXPECT_EQ(count_ops(optimized(by_hand, Math::fast).program, Op::fma), 0);
  EXPECT_EQ(count_ops(optimized([](In<float, 2> x) { return softmax(x * 0.3); }, Math::fast).program, Op::fma), 0);
  EXPECT_EQ(count_ops(optimized([](In<float, 2> x) { return gelu_tanh(x); }, Math::fast).program, Op::fma), 1);
}

TEST(Optimizer, ADroppedArrayLeavesItsShapeAndCostsNothing) {
  const Extraction zeros = optimized([](In<int, 1> x) { return x / 7 * 0; });
  EXPECT_TRUE(used(zeros, "multiply-by-zero"));
  EXPECT_LT(zeros.cost, 100U);
  EXPECT_EQ(interpreted(zeros.program, {row<int>({4, 5, 6})}).back(), row<int>({0, 0, 0}));
}

TEST(Optimizer, FactsSpecializeAPrivateCopy) {
  const Optimizer generic(recorded([](In<float, 1> x, Scalar<float> p, Scalar<float> d) { return pow(x, p + 1) / d; }),
                          {});
  const jit::ScalarFact facts[] = {{0, to_bits(2.F)}, {1, to_bits(4.F)}};
  const Extraction special = generic.specialized(facts).extract({});
  for (const Op gone : {Op::pow, Op::divide, Op::scalar}) EXPECT_EQ(count_ops(special.program, gone), 0);
  EXPECT_TRUE(used(special, "power-three") && used(special, "divide-by-power-of-two"));
  EXPECT_EQ(interpreted(special.program, {row<float>({2, -4})}, {facts[0].bits, facts[1].bits}).back(),
            row<float>({2, -16}));
  EXPECT_EQ(count_ops(generic.extract({}).program, Op::pow), 1);
  EXPECT_LT(special.cost, generic.extract({}).cost);
}

TEST(Optimizer, WholePowersBecomeProductsUnderFast) {
  const Optimizer generic(recorded([](In<float, 1> x, Scalar<float> p) { return pow(erfc(tan(x)), p); }, Math::fast),
                          {});
  for (int power = -32; power <= 64; ++power) {
    const jit::ScalarFact fact{0, to_bits(static_cast<float>(power))};
    EXPECT_EQ(count_ops(generic.specialized({&fact, 1}).extract({}).program, Op::pow), 0) << power;
  }
}

TEST(Optimizer, NamesTheTypeThatADeviceLacks) {
  DeviceProfile narrow{.identity = "a small device"};
  narrow.dtype_bits &= ~detail::bit(DType::f64);
  const Optimizer avoidable(recorded([](In<float, 1> x) { return cast<f16>(cast<double>(x)); }), {});
  EXPECT_EQ(count_ops(avoidable.extract({&narrow}).program, Op::cast), 1);
  try {
    (void)Optimizer(recorded([](In<float, 1> x) { return cast<double>(x) + 1; }), {}).extract({&narrow});
    FAIL();
  } catch (const Error& error) {
    EXPECT_EQ(error.code(), ErrorCode::capability_mismatch);
    EXPECT_STREQ(error.what(), "\"test\" needs f64, which a small device does not support");
  }
}

TEST(Optimizer, KeepsStatementsAndTheirTargets) {
  const jit::Program written = recorded([](In<int, 1> x, InOut<int, 1> y) {
    y = x;
    y = y * 1 + 1;
    slice(flip(flip(y)), axis<0>, 0, x.shape(0) - 2).assign(9);
    return y + 0;
  });
  const jit::Program extracted = Optimizer(written, {}).extract({}).program;
  EXPECT_EQ(extracted.signature, written.signature);
  EXPECT_EQ(extracted.statements.size(), written.statements.size());
  EXPECT_EQ(interpreted(extracted, {row<int>({1, 2, 3}), row<int>({0, 0, 0})}).back(), row<int>({9, 3, 4}));
}

TEST(Optimizer, LongProgramsStayLinearAndAreContractedToTheEnd) {
  const Extraction polynomial = optimized(
      [](In<float, 1> x) {
        auto p = x + 1;
        for (int k = 0; k < 3000; ++k) p = p * x + (k + 1);
        return p;
      },
      Math::fast);
  EXPECT_EQ(count_ops(polynomial.program, Op::fma), 3000);
  const Extraction squares = optimized([](In<std::uint32_t, 1> x) {
    auto e = x;
    for (int k = 0; k < 100; ++k) e = e * e;
    return e;
  });
  EXPECT_EQ(squares.program.nodes.size(), 101U);
}

TEST(Optimizer, RandomIntegerProgramsKeepTheirResults) {
  std::mt19937 engine(7);
  const auto random_body = [&](In<int, 2> x, In<int, 2> y, Scalar<int> s) {
    std::vector<Expr<int, 2>> values{x, y};
    for (int step = 0; step < 14; ++step) {
      const Expr<int, 2> a = values[values.size() - 1 - engine() % 2];
      const Expr<int, 2> b = values[engine() % values.size()];
      const int k = static_cast<int>(engine() % 4) - 1;
      const Expr<int, 2> choices[] = {a + b,
                                      a - b,
                                      a * b,
                                      a ^ b,
                                      a & k,
                                      a * k,
                                      a + k,
                                      a * s,
                                      a + s,
                                      -a,
                                      ~a,
                                      a / k,
                                      where(a < b, a, k),
                                      where(s == k, a, b),
                                      flip(a)};
      values.push_back(choices[engine() % std::size(choices)]);
    }
    return std::tuple{values.back(), values[8]};
  };
  const std::vector inputs{Array::of<int>({3, 1}, {5, -7, INT32_MIN}), Array::of<int>({1, 2}, {-1, 11})};
  for (int trial = 0; trial < 300; ++trial) {
    const jit::Program written = recorded(random_body);
    const jit::ScalarFact fact{0, to_bits(trial % 4 - 1)};
    const Optimizer generic(written, detail::ir::embed(written.nodes, trial).view());
    for (const Optimizer& optimizer : {generic, generic.specialized({&fact, 1})}) {
      ASSERT_EQ(interpreted(optimizer.extract({}).program, inputs, {fact.bits}),
                interpreted(written, inputs, {fact.bits}))
          << to_string(written);
    }
  }
}

}  // namespace
}  // namespace accy::testing
