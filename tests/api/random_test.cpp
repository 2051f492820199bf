// Random numbers through the public interface: their exact bits, and their distributions.
#include <gtest/gtest.h>

#include <cmath>
#include <cstdint>
#include <vector>

#include <accy/accy.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

using std::uint64_t;
using std::vector;

class Random : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Random);

constexpr auto uniform = kernel<"uniform(seed, rows)">(
    [](Scalar<uint64_t> seed, Scalar<int> rows) { return random_uniform<float>(seed, {rows, 7}); });

TEST_P(Random, TheFirstNumbersAreThePublishedBlock) {
  const vector<float> got = uniform.on(dev())(0, 1).to_vector();
  EXPECT_EQ(vector(got.begin(), got.begin() + 4),
            (vector<float>{0x6627e8p-24, 0xe169c5p-24, 0xbc57acp-24, 0x9b00dbp-24}));
}

TEST_P(Random, ANumberDependsOnlyOnSeedAndPosition) {
  constexpr uint64_t seed = 0xfedc'ba98'7654'3210;
  const vector<float> got = uniform.on(dev())(seed, 143).to_vector();
  EXPECT_EQ(got, uniform.on(device("cpu"))(seed, 143).to_vector());
  EXPECT_NE(got, uniform.on(dev())(seed ^ (uint64_t{1} << 63U), 143).to_vector());
  const auto positions = tensor(dev(), vector{1000, 0, 6});
  EXPECT_EQ(eval(random_uniform_at<float>(seed, positions)).to_vector(), (vector{got[1000], got[0], got[6]}));
}

template <class T>
double moment(const vector<T>& values, int power) {
  double total = 0;
  for (const T value : values) total += std::pow(value, power);
  return total / static_cast<double>(values.size());
}

TEST_P(Random, HalvesStayBelowOne) {
  const auto x = empty<f16>(dev(), {100'000});
  x.assign(random_uniform<f16>(3, x.shape()));
  EXPECT_EQ(static_cast<float>(eval(max(x)).item()), 1 - 0x1p-11F);
  EXPECT_EQ(static_cast<float>(eval(min(x)).item()), 0);
}

// Each bound is about five standard errors.
TEST_P(Random, NormalNumbersHaveTheRightMoments) {
  const auto x = empty<float>(dev(), {100'000});
  x.assign<Math::fast>(random_normal<float>(11, {100'000}));
  const vector<float> got = x.to_vector();
  EXPECT_NEAR(moment(got, 1), 0, 0.016);
  EXPECT_NEAR(moment(got, 2), 1, 0.023);
  EXPECT_NEAR(moment(got, 4), 3, 0.16);
}

TEST_P(Random, ALoopDrawsWhatAnArrayHolds) {
  constexpr auto largest = kernel<"largest(n)">([](Scalar<int> n) {
    const auto drawn =
        fold(0, n, 0.F, [](Index k, auto best) { return maximum(best, random_uniform_at<float>(9, k)); });
    return std::tuple{drawn, max(random_uniform<float>(9, {n}))};
  });
  const auto [drawn, held] = largest.on(dev())(100);
  EXPECT_EQ(drawn.item(), held.item());
  EXPECT_GT(drawn.item(), 0.9);
}

}  // namespace
}  // namespace accy::testing
