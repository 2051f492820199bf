// accy's types in the caller's own namespace, beside the caller's functions and the standard library's.
#include <gtest/gtest.h>

#include <accy/accy.hpp>
#include <bit>
#include <cmath>
#include <limits>
#include <ranges>
#include <sstream>
#include <vector>

namespace {

using std::vector;

// Each has the name of an internal function that would fit its arguments at least as well.
template <class X>
constexpr int plain(const X& /*x*/) {
  return 3;
}
template <class... X>
constexpr int first_traced(const X&... /*x*/) {
  return 4;
}

TEST(Lookup, FindsOperatorsWithNoUsingDirective) {
  constexpr auto square = accy::kernel<"square(x)">([](accy::InOut<float, 1> x) {
    x *= x;
    x = abs(x - 5);
  });
  vector<float> x{1, 3};
  square(x);
  EXPECT_EQ(x, (vector<float>{4, 4}));
  const auto counted = accy::tabulate(accy::Shape<1>{3}, [](accy::Index i) { return i; });
  EXPECT_EQ(eval(counted * 2).to_vector(), (vector<std::int64_t>{0, 2, 4}));
}

TEST(Lookup, FindsNoInternalFunction) {
  constexpr auto fill =
      accy::kernel<"fill(x, y)">([](accy::In<int, 1> x, accy::Out<int, 1> y) { y = plain(x) * first_traced(y); });
  const vector<int> x(1);
  vector<int> y(1);
  fill(x, y);
  EXPECT_EQ(y[0], 12);
  EXPECT_EQ(plain(accy::f16(1)), 3);
  EXPECT_EQ(plain(accy::zeros<int>(accy::device("cpu"), {1}) + 1), 3);
}

template <class Half>
void check_limits() {
  using Limits = std::numeric_limits<Half>;
  const auto step = [](Half x, int by) {
    return float{std::bit_cast<Half>(static_cast<std::uint16_t>(std::bit_cast<std::uint16_t>(x) + by))};
  };
  EXPECT_EQ(step(Limits::max(), 1), HUGE_VALF);
  EXPECT_EQ(step(Limits::lowest(), 1), -HUGE_VALF);
  EXPECT_EQ(step(1, 1), 1 + Limits::epsilon());
  EXPECT_EQ(step(0, 1), Limits::denorm_min());
  EXPECT_EQ(step(0, 1 << (Limits::digits - 1)), Limits::min());
  EXPECT_EQ(std::ilogb(float{Limits::min()}) + 1, Limits::min_exponent);
  EXPECT_EQ(std::ilogb(float{Limits::max()}) + 1, Limits::max_exponent);
  EXPECT_EQ(Limits::infinity(), HUGE_VALF);
  EXPECT_TRUE(std::isnan(float{Limits::quiet_NaN()}));
}

TEST(Halves, HaveNumericLimits) {
  check_limits<accy::f16>();
  check_limits<accy::bf16>();
}

TEST(HostRanges, MayBeViewsThatChangeAsTheyAreRead) {
  const accy::Device cpu = accy::device("cpu");
  const vector<int> numbers{1, 2, 3, 4, 5, 6};
  const auto is_odd = [](int n) { return n % 2 == 1; };
  EXPECT_EQ(tensor(cpu, numbers | std::views::filter(is_odd)).to_vector(), (vector{1, 3, 5}));
  EXPECT_EQ(tensor(cpu, numbers | std::views::take_while([](int n) { return n < 3; })).to_vector(), (vector{1, 2}));
  EXPECT_EQ(tensor(cpu, std::views::iota(0, 3) | std::views::transform(is_odd)).to_vector(),
            (vector{false, true, false}));
  std::istringstream text("7 8 9 10");
  EXPECT_EQ(tensor(cpu, std::views::istream<int>(text), {2, 2}).to_vector(), (vector{7, 8, 9, 10}));
}

}  // namespace
