// What indexing, loops, scans, ordering and random numbers mean, as the reference interpreter runs their programs.
#include <gtest/gtest.h>

#include <limits>
#include <numeric>

#include "support/devices.hpp"
#include "support/programs.hpp"

namespace accy::testing {
namespace {

using detail::to_bits;
using std::int64_t;
using std::uint32_t;

constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();
const Array matrix = Array::of<int>({2, 3}, {1, 5, 3, 4, 2, 6});

TEST(ByIndex, EachBorderHasItsOwnRule) {
  const auto program = recorded([](In<int, 1> x) {
    const auto shifted = [&](auto source) {
      return tabulate({x.shape(0) + 5}, [&](Index i) { return source(i - 4); });
    };
    return std::tuple{shifted(x), shifted(clamped(x)), shifted(wrapped(x * 10))};
  });
  const auto got = interpreted(program, {row<int>({1, 2, 3})});
  EXPECT_EQ(got[1], row<int>({0, 0, 0, 0, 1, 2, 3, 0}));
  EXPECT_EQ(got[2], row<int>({1, 1, 1, 1, 1, 2, 3, 3}));
  EXPECT_EQ(got[3], row<int>({30, 10, 20, 30, 10, 20, 30, 10}));
  EXPECT_EQ(interpreted(program, {row<int>({})})[3], row<int>({0, 0, 0, 0, 0}));
}

TEST(ByIndex, BodiesHoldArraysAndReadOutputs) {
  const auto ranks = [](InOut<int, 1> x) {
    x += 1;
    x = tabulate(x.shape(), [&](Index i) { return cast<int>(count_nonzero(x < x(i))) + x(std::uint8_t{0}); });
  };
  EXPECT_EQ(outcome(ranks, {row<int>({9, 30, 2})}), row<int>({11, 12, 10}));
}

TEST(ByIndex, TakePutsTheAxesOfTheIndicesInPlaceOfOne) {
  const auto columns = [](In<int, 2> x, In<std::int8_t, 2> at) { return take(x, at, axis<-1>); };
  EXPECT_EQ(outcome(columns, {matrix, Array::of<std::int8_t>({2, 1}, {2, 0})}),
            Array::of<int>({2, 2, 1}, {3, 1, 6, 4}));
  EXPECT_EQ(outcome([](In<int, 2> x) { return take(x, 1, axis<0>); }, {matrix}), row<int>({4, 2, 6}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index -1"},
                     [&] { outcome(columns, {matrix, Array::of<std::int8_t>({1, 1}, {-1})}); }));
}

TEST(ByIndex, ConcatNeedsTheOtherExtentsEqual) {
  const auto body = [](In<int, 2> a, In<int, 2> b) { return concat(axis<1>, a, b, -a); };
  EXPECT_EQ(outcome(body, {Array::of<int>({2, 1}, {7, 8}), matrix}),
            Array::of<int>({2, 5}, {7, 1, 5, 3, -7, 8, 4, 2, 6, -8}));
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {}, [&] { outcome(body, {matrix, Array::of<int>({1, 1}, {7})}); }));
}

TEST(ByIndex, ScatterAddsRowsAndCounts) {
  const auto rows = [](In<int, 1> at, In<int, 2> values, InOut<int, 2> out) { scatter_add(out, at, values); };
  EXPECT_EQ(outcome(rows, {row<int>({1, 1}), matrix, matrix}), Array::of<int>({2, 3}, {1, 5, 3, 9, 9, 15}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"index 2"}, [&] { outcome(rows, {row<int>({1, 2}), matrix, matrix}); }));
  EXPECT_EQ(outcome([](In<int, 2> x) { return bincount(x / 2, 5); }, {matrix}), row<int64_t>({1, 2, 2, 1, 0}));
  const auto halves = [](In<int, 1> at, In<f16, 1> weights) { return bincount(at, 1, weights); };
  EXPECT_EQ(outcome(halves, {row<int>({0, 0, 0}), row<f16>({2048, 1, 1})}), row<f16>({2050}));
}

TEST(Loops, StatesKeepTheirTypes) {
  const auto fibonacci = [](Scalar<std::uint8_t> n) {
    return fold(0, n, std::tuple{0, 1, 0.5}, [](Index, auto a, auto b, auto c) { return std::tuple{b, a + b, c * 2}; });
  };
  const auto got = interpreted(recorded(fibonacci), {}, {10});
  EXPECT_EQ(got[0], Array::of<int>({}, {55}));
  EXPECT_EQ(got[2], Array::of<double>({}, {512}));
  EXPECT_EQ(interpreted(recorded(fibonacci), {}, {0})[1], Array::of<int>({}, {1}));
}

TEST(Loops, EachElementOfAnArrayStateRunsItsOwn) {
  const auto digits = [](In<int, 2> x) {
    return std::get<1>(while_loop(
        std::tuple{x, 0}, [](auto n, auto) { return n > 0; },
        [](auto n, auto count) { return std::tuple{n / 2, count + 1}; }));
  };
  EXPECT_EQ(outcome(digits, {matrix}), Array::of<int>({2, 3}, {1, 3, 2, 3, 2, 3}));
  const auto horner = [](In<int, 1> c, In<int, 2> x) {
    return fold(0, c.shape(0), 0, [&](Index k, auto total) { return total * x + c(k); });
  };
  EXPECT_EQ(outcome(horner, {row<int>({2, 1}), matrix}), Array::of<int>({2, 3}, {3, 11, 7, 9, 5, 13}));
  EXPECT_EQ(outcome(horner, {row<int>({}), matrix}), Array::of<int>({2, 3}, {0, 0, 0, 0, 0, 0}));
}

TEST(Loops, AStepThatIsNotTakenCannotFault) {
  const auto chase = [](In<int, 1> next) {
    return while_loop(next(0), [](auto at) { return at >= 0; }, [&](auto at) { return take(next, at, axis<0>); });
  };
  EXPECT_EQ(outcome(chase, {row<int>({2, -7, 1})}), Array::of<int>({}, {-7}));
}

TEST(Scans, RunAlongAnyAxis) {
  const auto program = recorded([](In<int, 2> x) {
    return std::tuple{cumulative_sum(x, axis<1>), cumulative_prod(x, axis<0>, exclusive),
                      cumulative_sum<int64_t>(x > 2, axis<-1>)};
  });
  const auto got = interpreted(program, {matrix});
  EXPECT_EQ(got[1], Array::of<int>({2, 3}, {1, 6, 9, 4, 6, 12}));
  EXPECT_EQ(got[2], Array::of<int>({2, 3}, {1, 1, 1, 1, 5, 3}));
  EXPECT_EQ(got[3], Array::of<int64_t>({2, 3}, {0, 1, 2, 1, 1, 2}));
  EXPECT_EQ(outcome([](In<f16, 1> x) { return cumulative_sum(x, axis<0>); }, {row<f16>({2048, 1, 1})}),
            row<f16>({2048, 2048, 2050}));
}

TEST(Scans, KeepTheOrderOfOperands) {
  const auto program = recorded([](In<uint32_t, 1> b) {
    const auto separate = [](auto a1, auto b1, auto a2, auto b2) { return std::tuple{a1 * a2, b1 * a2 + b2}; };
    const auto paired = [&](auto left, auto right) { return std::apply(separate, std::tuple_cat(left, right)); };
    return std::tuple{std::get<1>(scan(std::tuple{31U, b}, axis<0>, std::tuple{1, 0}, separate)),
                      std::get<1>(reduce(std::tuple{31U, b}, axis<0>, std::tuple{1, 0}, paired))};
  });
  for (uint32_t length = 0; length < 40; ++length) {
    std::vector<uint32_t> values(length);
    std::iota(values.begin(), values.end(), 5U);
    const auto got = interpreted(program, {row(values)});
    std::partial_sum(values.begin(), values.end(), values.begin(),
                     [](uint32_t hash, uint32_t next) { return hash * 31 + next; });
    EXPECT_EQ(got[1], row(values));
    EXPECT_EQ(got[2], Array::of<uint32_t>({}, {length == 0 ? 0 : values.back()}));
  }
}

TEST(Ordering, IsStableWithNanGreatest) {
  const auto program = recorded([](In<float, 1> x) {
    const auto [values, positions] = top_k(x, 3);
    return std::tuple{sort(x), argsort(x), argsort(x, axis<0>, descending), values, positions};
  });
  const auto got = interpreted(program, {row<float>({2, not_a_number, 0, -0.F, 2, -1})});
  EXPECT_EQ(got[1], row<float>({-1, 0, -0.F, 2, 2, not_a_number}));
  EXPECT_EQ(got[2], row<int64_t>({5, 2, 3, 0, 4, 1}));
  EXPECT_EQ(got[3], row<int64_t>({1, 0, 4, 2, 3, 5}));
  EXPECT_EQ(got[4], row<float>({not_a_number, 2, 2}));
  EXPECT_EQ(got[5], row<int64_t>({1, 0, 4}));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {}, [&] { interpreted(program, {row<float>({1, 2})}); }));
}

TEST(Ordering, SearchSortedTakesEitherSide) {
  const auto program = recorded([](In<float, 1> sorted, In<float, 1> x) {
    return std::tuple{searchsorted(sorted, x), searchsorted(sorted, x, side_right)};
  });
  const Array sought = row<float>({0, 2, 2.5, 9, not_a_number});
  const auto got = interpreted(program, {row<float>({1, 2, 2, 3, not_a_number}), sought});
  EXPECT_EQ(got[2], row<int64_t>({0, 1, 3, 4, 4}));
  EXPECT_EQ(got[3], row<int64_t>({0, 3, 3, 4, 5}));
  EXPECT_EQ(interpreted(program, {row<float>({}), sought})[3], row<int64_t>({0, 0, 0, 0, 0}));
  const auto columns = [](In<int, 2> x) { return searchsorted(sort(x, axis<0>), x, axis<0>); };
  EXPECT_EQ(outcome(columns, {matrix}), Array::of<int64_t>({2, 3}, {0, 1, 0, 1, 0, 1}));
}

TEST(Random, PhiloxGivesThePublishedVectors) {
  const auto program = recorded([](In<uint32_t, 1> x) {
    const auto block = detail::philox(std::array{x(0), x(1), x(2), x(3)}, std::array{x(4), x(5)});
    return tabulate({x.shape(0) - 2}, [&](Index i) {
      return where(i < 2, where(i == 0, block[0], block[1]), where(i == 2, block[2], block[3]));
    });
  });
  const auto block_for = [&](const std::vector<uint32_t>& words) { return interpreted(program, {row(words)}).back(); };
  EXPECT_EQ(block_for({0, 0, 0, 0, 0, 0}), row<uint32_t>({0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8}));
  EXPECT_EQ(block_for(std::vector<uint32_t>(6, 0xffffffff)),
            row<uint32_t>({0x408f276d, 0x41c83b0e, 0xa20bc7c6, 0x6d5451fd}));
  EXPECT_EQ(block_for({0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344, 0xa4093822, 0x299f31d0}),
            row<uint32_t>({0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1}));
}

TEST(Random, ANumberTakesItsOwnWordsOfTheStream) {
  const auto got =
      interpreted(recorded([](Scalar<int> seed) {
                    return std::tuple{random_uniform<float>(seed, {2, 2}), random_uniform<double>(0, {seed + 2}),
                                      random_uniform_at<f16>(seed, 1)};
                  }),
                  {}, {0});
  EXPECT_EQ(got[0], Array::of<float>({2, 2}, {0x6627e8p-24, 0xe169c5p-24, 0xbc57acp-24, 0x9b00dbp-24}));
  EXPECT_EQ(got[1], row<double>({0x6627e8d5e169c0p-56, 0xbc57ac4c9b00d8p-56}));
  EXPECT_EQ(got[2], Array::of<f16>({}, {0xe16p-12}));
}

TEST(Binders, AreNumberedAlikeWhateverTheOrderOfTracing) {
  const auto pair = [](bool sums_first) {
    return recorded([=](In<int, 1> x) {
      Expr<int, 1> sums = x;
      if (sums_first) sums = cumulative_sum(x, axis<0>);
      const auto products = cumulative_prod(x, axis<0>);
      if (!sums_first) sums = cumulative_sum(x, axis<0>);
      return sums - products;
    });
  };
  EXPECT_EQ(pair(true).nodes, pair(false).nodes);
  EXPECT_NE(to_string(pair(true)).find("binder 1, axis 0, inclusive)"), std::string::npos);
}

}  // namespace
}  // namespace accy::testing
