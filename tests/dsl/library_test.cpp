// The accuracy of the library's formulas, as the reference interpreter runs them, against the definitions in double.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>

#include "support/programs.hpp"

namespace accy::testing {
namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();

template <class Body>
std::vector<float> on_row(const Body& body, const std::vector<float>& values) {
  return outcome(body, {row(values)}).template values<float>();
}

/// The error is relative even far out on the left, where the results are tiny.
template <class Body>
void expect_activation(const Body& body, double (*definition)(double), double tolerance, float at_infinity) {
  std::vector<float> inputs{-1e30F, 1e30F, std::numeric_limits<float>::max()};
  for (int step = -800; step <= 800; ++step) inputs.push_back(static_cast<float>(step) * 0.13F);
  const std::vector<float> got = on_row(body, inputs);
  for (std::size_t k = 0; k < inputs.size(); ++k) {
    const double want = definition(inputs[k]);
    ASSERT_NEAR(got[k], want, tolerance * std::abs(want) + 1e-36) << inputs[k];
  }
  const std::vector<float> ends = on_row(body, {-infinity, infinity, std::nanf("")});
  EXPECT_EQ(ends[0], 0);
  EXPECT_EQ(ends[1], at_infinity);
  EXPECT_TRUE(std::isnan(ends[2]));
}

double logistic(double x) { return 1 / (1 + std::exp(-x)); }

TEST(Library, ActivationsAreAccurateEverywhere) {
  expect_activation([](In<float, 1> x) { return sigmoid(x); }, logistic, 3e-7, 1);
  expect_activation([](In<float, 1> x) { return relu(x); }, [](double x) { return std::fmax(x, 0); }, 0, infinity);
  expect_activation([](In<float, 1> x) { return silu(x); }, [](double x) { return x * logistic(x); }, 3e-7, infinity);
  expect_activation([](In<float, 1> x) { return gelu(x); },
                    [](double x) { return x * std::erfc(-x / std::sqrt(2)) / 2; }, 2e-5, infinity);
  expect_activation(
      [](In<float, 1> x) { return gelu_tanh(x); },
      [](double x) { return x * logistic(2 * std::sqrt(2 / std::acos(-1)) * (x + 0.044715 * x * x * x)); }, 2e-5,
      infinity);
}

TEST(Library, SoftmaxAndItsKinTakeLargeValuesAndMasks) {
  const std::vector<float> masked{1e30F, -infinity, 1e30F};
  const auto total = [](In<float, 1> x) { return logsumexp(x, axis<0>); };
  EXPECT_EQ(on_row([](In<float, 1> x) { return softmax(x, axis<0>); }, masked), (std::vector<float>{0.5, 0, 0.5}));
  EXPECT_EQ(on_row([](In<float, 1> x) { return log_softmax(x, axis<0>); }, masked),
            (std::vector{-std::log(2.F), -infinity, -std::log(2.F)}));
  EXPECT_FLOAT_EQ(on_row(total, {1000, -infinity, 1000})[0], 1000 + std::log(2.F));
  EXPECT_EQ(on_row(total, {-infinity, -infinity})[0], -infinity);
  EXPECT_EQ(on_row(total, {infinity, 1})[0], infinity);
}

TEST(Library, AnEmptyAxisIsNoError) {
  EXPECT_TRUE(on_row([](In<float, 1> x) { return softmax(x) + log_softmax(x) + layer_norm(x, 1); }, {}).empty());
  EXPECT_EQ(on_row([](In<float, 1> x) { return logsumexp(x); }, {})[0], -infinity);
  EXPECT_TRUE(std::isnan(on_row([](In<float, 1> x) { return mean(x); }, {})[0]));
}

TEST(Library, StatisticsDoNotCancel) {
  const std::vector<float> offset{1e6F - 1, 1e6F + 1, 1e6F - 1, 1e6F + 1};
  EXPECT_EQ(on_row([](In<float, 1> x) { return var(x); }, offset)[0], 1);
  EXPECT_EQ(on_row([](In<float, 1> x) { return layer_norm(x, 3); }, offset),
            (std::vector<float>{-0.5, 0.5, -0.5, 0.5}));
}

TEST(Library, HalvesWorkInFloat) {
  const Array large = row<f16>({60000, 60000});
  EXPECT_EQ(outcome([](In<f16, 1> x) { return mean(x); }, {large}), Array::of<f16>({}, {60000}));
  EXPECT_EQ(outcome([](In<f16, 1> x, Scalar<float> epsilon) { return rms_norm(x, epsilon); }, {large}, {0}),
            row<f16>({1, 1}));
  EXPECT_EQ(outcome([](In<f16, 1> x) { return layer_norm(x, 1e-12); }, {large}), row<f16>({0, 0}));
}

}  // namespace
}  // namespace accy::testing
