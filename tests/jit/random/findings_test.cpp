// The faults that random programs have found, each as it was shrunk. A seed makes another program whenever the
// generator changes, and these do not.
#include "jit/random/fixture.hpp"
#include "support/programs.hpp"

namespace accy::testing {
namespace {

class Findings : public RandomTest {
 protected:
  /// With dense buffers.
  template <class Body>
  static Case plain_case(const Body& body, const std::vector<Dimensions>& shapes, Math math = Math::exact) {
    const Tape blank;
    Choices plainest(blank);
    return case_of(plainest, recorded(body, math), shapes);
  }

  static ::testing::AssertionResult matches(const Case& test) {
    const Trial trial = try_case(test, state_of(dev()));
    if (!trial.mismatch) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << *trial.mismatch << "\n" << to_string(test) << trial.account;
  }
};
ACCY_ON_EVERY_DEVICE(Findings);

TEST_P(Findings, AStreamedStoreWhoseRowsAreNotOneRun) {
  Case test = plain_case([](In<float, 2> x, Out<float, 2> y) { flip(y, axis<0>).assign(x + 1); }, {{300, 2}, {300, 2}});
  test.setting.tuning.streaming = true;
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, AStreamedStoreTunedToOneLane) {
  for (const std::int64_t columns : {63, 819}) {
    Case test = plain_case([](In<int, 2> a, In<int, 1> b) { return a + b; }, {{2, columns}, {columns}});
    test.setting.tuning = {.lanes = 1, .streaming = true};
    EXPECT_TRUE(matches(test));
  }
}

TEST_P(Findings, AGroupKernelTunedToOneLane) {
  Case test = plain_case([](Group<3, 5> g, Out<int, 2> y) { y.at(g.local_id(1), g.local_id(0)) = 7; }, {{5, 3}});
  test.scalars = {1, 1, 1};
  test.setting.tuning.lanes = 1;
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, ANegationAmongThreeIntegersOfWhichTheGreatestIsTaken) {
  const auto check = []<class T>(T /*type*/) {
    const auto body = [](In<T, 2> a, In<T, 2> b, In<T, 2> c) {
      const auto greater = [](const auto& x, const auto& y) { return where(x < y, y, x); };
      return std::tuple{maximum(maximum(a, -b), c),
                        minimum(minimum(0 - a, b), c),
                        greater(greater(a, ~c + 1), b),
                        minimum(a, minimum(b - (b + c), b)),
                        max(-c, axis<0>),
                        min(b * T(-1), axis<1>)};
    };
    EXPECT_TRUE(matches(plain_case(body, {{3, 200}, {3, 200}, {3, 200}})));
  };
  check(int{});
  check(std::uint32_t{});
  check(std::int16_t{});
}

TEST_P(Findings, TheParityOfAScalarAsARow) {
  const auto check = []<class T>(T /*type*/) {
    const auto body = [](Group<1> g, In<int, 2> x, Shared<int, 1> kept, InOut<std::int64_t, 1> y, Scalar<T> pick) {
      const auto found = x((pick & 1) % 4, remainder(g.local_id(), x.shape(1)));
      g.barrier();
      kept.at(g.local_id()) = found;
      g.barrier();
      y.at(g.global_id()) = y(g.global_id()) * 3 + cast<std::int64_t>(found);
    };
    const auto kernel = trace("parity", body);
    for (const T pick : {0, 1, 2, 3}) {
      const auto y = tensor<std::int64_t>(dev(), {100});
      kernel.launch(groups(1), reshape(tensor(dev(), {0, 1, 2, 3, 4, 5, 6, 7}), {4, 2}), y, pick);
      EXPECT_EQ(y.item(), 300 + 2 * (pick & 1)) << pick << " in " << sizeof(T) << " bytes";
    }
  };
  check(std::int64_t{});
  check(std::uint64_t{});
  check(int{});
}

TEST_P(Findings, AScanInManyGroupsOfOneThread) {
  Case test = plain_case([](In<int, 1> x) { return cumulative_sum(x, axis<0>); }, {{600}});
  test.setting.scan_schedule = "1x1";
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, TheBitsOfAByteAreCountedInALoop) {
  const auto walk = trace("walk", [](In<std::uint8_t, 1> x, In<int, 1> start) {
    return tabulate(start.shape(), [&](Index i) {
      const auto first = x(remainder(cast<std::int64_t>(start(i)), 5));
      return std::get<0>(while_loop(
          std::tuple{first, cast<int>(first) % 9}, [](auto value, auto left) { return (left > 0) & (value != 1); },
          [&](auto value, auto left) { return std::tuple{popcount(clamped(x)(value)), left - 1}; }));
    });
  });
  EXPECT_EQ(walk(tensor<std::uint8_t>(dev(), {40, 253, 10, 152, 138}), tensor(dev(), {4})).item(), 3);
}

TEST_P(Findings, AMaskOnNumbersThatWereJustRoundedToSixteenBits) {
  const auto check = []<class T>(T /*type*/) {
    const auto body = [](In<T, 1> a, In<T, 1> b) {
      return std::tuple{abs(a * b), bit_cast<std::uint16_t>(a - b) & 0x3f0};
    };
    EXPECT_TRUE(matches(plain_case(body, {{4096}, {4096}})));
  };
  check(f16{});
  check(bf16{});
}

TEST_P(Findings, AChoiceBetweenANegativeZeroAndOne) {
  const auto body = [](In<int, 1> a, In<float, 1> b) {
    return std::tuple{-cast<float>(cast<bool>(a)), where(b > 0, 1.0F, -0.0F), where(b > 1, -0.0F, -1.0F)};
  };
  EXPECT_TRUE(matches(plain_case(body, {{4096}, {4096}})));
}

TEST_P(Findings, AWrappedIndexBeyondThirtyOneBitsAmongEightAxes) {
  const auto body = [](In<std::int64_t, 8> x) {
    const auto moved = [&](Index a, Index b, Index c, Index d, Index e, Index f, Index g, Index h) {
      return wrapped(x)(a * 2, floor_divide(b, 2) + 1, c - 1, d, e, f + 2'147'483'648 - 1, g - 1, h);
    };
    return permute<7, 6, 5, 4, 3, 2, 1, 0>(tabulate(x.shape(), moved));
  };
  Case test = plain_case(body, {{1, 2, 1, 1, 1, 2, 1, 1}});
  const std::array<std::int64_t, 4> values{-4, 3, 1, 3};
  std::ranges::copy(std::as_bytes(std::span(values)), test.regions.front().bytes.begin() + test.buffers.front().offset);
  test.setting.compute_units = 1;
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, AStandInThatWritesToPartOfAnAxisOfOne) {
  const auto check = [](const auto& value_of) {
    const auto body = [&](In<int, 1> x, InOut<int, 0> y) {
      slice(expand_dims(y, axis<0>), axis<0>, 0, x.shape(0)).assign(value_of(x));
    };
    for (const std::int64_t length : {0, 1}) {
      Case test = plain_case(body, {{length}, {}});
      test.setting.fit = jit::Fit::any_layout;
      EXPECT_TRUE(matches(test));
    }
  };
  check([](const auto& x) { return x + 7; });
  check([](const auto& x) { return cumulative_sum(x + 7, axis<0>); });
}

TEST_P(Findings, OneQueryWhoseLastTileOfValuesEndsWithinAPart) {
  Case test = plain_case([](In<float, 2> q, In<float, 2> k, In<float, 2> v) { return attention(q, k, v); },
                         {{1, 16}, {1, 16}, {1, 272}});
  test.regions.back().bytes.resize(272 * sizeof(float));
  test.regions.back().fenced_at_end = true;
  test.accuracies.back() = Accuracy::close;
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, ABoundThatEqualsAValueOfTheData) {
  const auto body = [](In<int, 1> x, Out<std::int64_t, 0> z, InOut<std::int64_t, 1> y) {
    auto next = argmax(x) + 1;
    auto one = (next - next) + 1;  // NOLINT(misc-redundant-expression): a rule is to find that this is 0.
    z = one;
    slice(y, axis<0>, 0, 1).assign(expand_dims(one, axis<0>));
  };
  EXPECT_TRUE(matches(plain_case(body, {{1}, {}, {3}})));
}

TEST_P(Findings, TheToleranceOfAttentionOverSubnormalValues) {
  if (dev().backend() != Backend::cpu) GTEST_SKIP() << "subnormals may be flushed";
  Case test = plain_case(
      [](In<float, 2> q, In<float, 2> k, In<int, 2> v) { return attention(q, k, cast<float>(v % 5) * 1e-45F); },
      {{3, 1}, {6, 1}, {6, 40}});
  test.accuracies.back() = Accuracy::close;
  EXPECT_TRUE(matches(test));
}

TEST_P(Findings, TheToleranceOfAConvolutionOfInexactImages) {
  Case test =
      plain_case([](In<float, 4> x, In<float, 4> w) { return conv2d(exp(x), w); }, {{1, 1, 3, 3}, {1, 1, 2, 2}});
  test.accuracies.back() = Accuracy::close;
  EXPECT_TRUE(matches(test));
}

}  // namespace
}  // namespace accy::testing
