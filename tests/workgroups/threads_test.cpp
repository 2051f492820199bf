// What each statement of a Group kernel does, on every device.
#include <limits>
#include <numeric>

#include "workgroups/agreement.hpp"

namespace accy::testing {
namespace {

using std::int64_t;
using Ints = std::vector<int>;

class Threads : public GroupTest {
 protected:
  /// Each thread applies each operation to a cell of a buffer, and to one of a shared array that is then copied out.
  template <class T>
  static void check_atomics() {
    const auto body = [](Group<48> g, In<T, 1> x, Shared<T, 6, 3> cells, InOut<T, 2> direct, Out<T, 3> copied) {
      auto t = g.local_id();
      cells.at(t / 3, t % 3) = direct(6, 0);
      g.barrier();
      auto value = x(g.global_id());
      const auto apply_all = [&](const auto& target) {
        atomic_add(target.at(0, t % 4), value);
        atomic_min(target.at(1, t % 4), value);
        atomic_max(target.at(2, t % 4), value);
        if constexpr (std::is_integral_v<T>) {
          atomic_and(target.at(3, t % 4), value | ~(T{1} << 4U));
          atomic_or(target.at(4, t % 4), value & 0x51);
          atomic_xor(target.at(5, t % 4), value);
        }
      };
      g.if_(t % 5 != 0, [&] {
        apply_all(cells);
        apply_all(direct);
      });
      g.barrier();
      copied.at(g.group_id(), t / 3, t % 3) = cells(t / 3, t % 3);
    };
    EXPECT_TRUE(agrees(body, groups(3), numbers<T>({144}), numbers<T>({7, 3}, 2), zeros<T>(dev(), {3, 6, 3})))
        << detail::name_of(detail::dtype_of<T>);
  }

  /// Each thread has cells of its own, so the old values are known.
  template <class T>
  static void check_exchanges() {
    const auto body = [](Group<20> g, Shared<T, 20> own, InOut<T, 1> x, Out<T, 2> old) {
      auto t = g.local_id();
      own.at(t) = x(t);
      const auto apply_all = [&](const auto& cell, int row) {
        auto first = atomic_exchange(cell, cast<T>(t % 2));
        auto second = atomic_compare_exchange(cell, 1, first);
        old.at(row, t) = first + 2 * second + 4 * atomic_add(cell, 3);
        old.at(row + 1, t) = cell;
      };
      apply_all(own.at(t), 0);
      apply_all(x.at(t), 2);
    };
    EXPECT_TRUE(agrees(body, groups(1), numbers<T>({17}), zeros<T>(dev(), {4, 20})))
        << detail::name_of(detail::dtype_of<T>);
  }

  template <class T>
  static void check_round_trip() {
    const auto body = [](Group<32> g, In<int, 1> x, Shared<T, 32> tile, Out<T, 2> y) {
      auto t = g.local_id();
      auto kept = g.var(cast<T>(x(t) % 3));
      tile.at(t) = kept;
      g.barrier();
      g.if_(t % 3 == 0, [&] { kept = tile(31 - t); });
      y.at(0, t) = kept;
      y.at(1, t) = g.shuffle(kept, x(t));
    };
    EXPECT_TRUE(agrees(body, groups(1), numbers<int>({32}), zeros<T>(dev(), {2, 30})))
        << detail::name_of(detail::dtype_of<T>);
  }
};
ACCY_ON_EVERY_DEVICE(Threads);

TEST_P(Threads, KnowTheirPlaceInThreeDimensions) {
  auto y = zeros<int64_t>(dev(), {4 * 2, 3 * 3, 2 * 5});
  const auto body = [](Group<5, 3, 2> g, Out<int64_t, 3> y) {
    y.at(g.global_id(2), g.global_id(1), g.global_id(0)) =
        (g.global_id(2) * g.global_size(1) + g.global_id(1)) * g.global_size(0) + g.global_id(0);
  };
  EXPECT_TRUE(agrees(body, groups(2, 3, 4), y));
  std::vector<int64_t> expected(y.size());
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(all_equal(y.to_vector(), expected));
}

TEST_P(Threads, TransposeThroughATileWhateverTheStrides) {
  const auto body = [](Group<16, 4> g, In<float, 2> x, Shared<float, 16, 17> tile, Out<float, 2> y) {
    auto tx = g.local_id(0);
    auto left = g.group_id(0) * 16;
    auto top = g.group_id(1) * 16;
    g.for_(g.local_id(1), 16, 4, [&](Index row) { tile.at(row, tx) = x(top + row, left + tx); });
    g.barrier();
    g.for_(g.local_id(1), 16, 4, [&](Index row) { y.at(left + row, top + tx) = tile(tx, row); });
  };
  const auto x = numbers<float>({37, 53});
  const auto y = zeros<float>(dev(), {53, 37});
  EXPECT_TRUE(agrees(body, groups(4, 3), x, y));
  EXPECT_TRUE(all_equal(y.to_vector(), transpose(x).to_vector()));
  EXPECT_TRUE(agrees(body, groups(3, 4), flip(transpose(x), axis<1>), transpose(y)));
}

TEST_P(Threads, ReadZeroAndWriteNothingOutOfRange) {
  const auto body = [](Group<8> g, In<int64_t, 1> at, In<int, 1> x, Out<int, 1> read, Out<int, 1> written) {
    auto i = at(g.local_id());
    read.at(g.local_id()) = x(i) + 100 * clamped(x)(i) + 10'000 * wrapped(x)(i);
    written.at(i) = 9;
  };
  const auto at = tensor(dev(), std::vector<int64_t>{-1, 1, 3, (int64_t{1} << 32U) + 2, INT64_MIN, INT64_MAX, 1, -3});
  const auto all = zeros<int>(dev(), {5});
  const auto read = zeros<int>(dev(), {8});
  EXPECT_TRUE(agrees(body, groups(1), at, tensor(dev(), Ints{1, 2, 3}), read, slice(all, axis<0>, 1, 4)));
  EXPECT_EQ(read.to_vector(), (Ints{30100, 20202, 10300, 10300, 20100, 20300, 20202, 10100}));
  EXPECT_EQ(all.to_vector(), (Ints{0, 0, 9, 0, 0}));
  EXPECT_TRUE(agrees(body, groups(1), at, zeros<int>(dev(), {0}), read, zeros<int>(dev(), {0})));
}

TEST_P(Threads, LoopForDifferentLengths) {
  const auto steps = zeros<int>(dev(), {27});
  const auto body = [](Group<27> g, Out<int, 1> steps) {
    auto n = g.var(g.local_id() + 1);
    auto count = g.var(0);
    g.while_([&] { return n != 1; },
             [&] {
               g.if_(n % 2 == 0, [&] { n /= 2; }, [&] { n = 3 * n + 1; });
               count += 1;
             });
    g.for_(0, 5, g.local_id() - 30, [&](Index /*i*/) { count = -1; });
    steps.at(g.local_id()) = count;
  };
  EXPECT_TRUE(agrees(body, groups(1), steps));
  EXPECT_EQ(steps.to_vector().back(), 111);
}

TEST_P(Threads, MeetInALoopThatSharedMemoryEnds) {
  const auto x = numbers<int>({50});
  Ints sorted = x.to_vector();
  std::ranges::sort(sorted);
  const auto body = [](Group<50> g, InOut<int, 1> x, Shared<int, 1> moved) {
    auto t = g.local_id();
    auto going = g.var(true);
    g.while_([&] { return going.value(); },
             [&] {
               g.if_(t == 0, [&] { moved.at(0) = 0; });
               g.for_(0, 2, [&](Index parity) {
                 g.barrier();
                 g.if_(t % 2 == parity && t + 1 < x.shape(0), [&] {
                   auto left = x(t);
                   auto right = x(t + 1);
                   x.at(t) = minimum(left, right);
                   x.at(t + 1) = maximum(left, right);
                   g.if_(right < left, [&] { atomic_or(moved.at(0), 1); });
                 });
               });
               g.barrier();
               going = moved(0) != 0;
               g.barrier();
             });
  };
  EXPECT_TRUE(agrees(body, groups(1), x));
  EXPECT_EQ(x.to_vector(), sorted);
}

TEST_P(Threads, ReadAnInputWhereItIsWrittenInTheSource) {
  const auto x = tensor(dev(), Ints{1, 2, 3, 4});
  trace("reverse", [](Group<4> g, In<int, 1> from, Out<int, 1> to) {
    auto before = from(3 - g.local_id());
    g.barrier();
    to.at(g.local_id()) = before;
    to.at(g.local_id()) += 10 * from(g.local_id());
  }).launch(groups(1), x, x);
  EXPECT_EQ(x.to_vector(), (Ints{44, 33, 22, 11}));
}

TEST_P(Threads, TakeValuesOfRankZeroAndInlineKernels) {
  static constexpr auto twice = kernel<"twice">([](In<int, 0> x) { return 2 * x; });
  const auto total = full<int>(dev(), {}, 1);
  const auto body = [](Group<1> g, Scalar<int> a, In<int, 0> b, InOut<int, 0> total) {
    auto first = g.var(a);
    auto copy = first;
    copy += b;
    atomic_add(total.at(), twice(copy) + first);
  };
  EXPECT_TRUE(agrees(body, groups(5), 100, full<int>(dev(), {}, 7), total));
  EXPECT_EQ(total.item(), 1 + 5 * 314);
}

TEST_P(Threads, StrideThroughABufferAndReadRowsOfATile) {
  const auto body = [](Group<24> g, In<float, 1> x, Shared<float, 24, 4> tile, Out<float, 1> y) {
    auto t = g.local_id();
    auto sum = g.var(0.F);
    g.for_(g.global_id(), x.shape(0), g.global_size(), [&](Index i) { sum += x(i) * cast<float>(i % 3); });
    g.for_(0, 9, [&](Index k) { sum -= x(k * 24 + t); });
    for (int k = 0; k < 4; ++k) tile.at(t, k) = sum + k * x(t);
    g.barrier();
    auto pair = tile(t, 2) * tile(t, 3);
    tile.at(t, 3) = pair;
    sum = tile(t, 3) - tile(t, 1) + tile(t, 0);
    g.barrier();
    for (int k = 0; k < 4; ++k) sum = 2 * sum + tile(23 - t, k);
    y.at(g.global_id()) = sum + floor(8 * random_uniform_at<float>(1, t));
  };
  for (const int count : {10, 500})
    EXPECT_TRUE(agrees(body, groups(2), numbers<float>({count}), zeros<float>(dev(), {48})));
}

TEST_P(Threads, ScaleNarrowValuesPast32Bits) {
  const auto body = [](Group<4> g, In<int, 1> x, Out<int64_t, 2> y) {
    auto t = g.local_id();
    auto v = cast<int64_t>(x(t));
    constexpr int64_t top = int64_t{1} << 31U;
    const std::array results{t << 31, v * top, v * -top, v * (top + 1), v * (2 * top - 1), (v << 24) * 128, v << 32};
    for (std::size_t k = 0; k < results.size(); ++k) y.at(k, t) = results.at(k);
  };
  EXPECT_TRUE(agrees(body, groups(1), tensor(dev(), Ints{1, -1, INT32_MAX, INT32_MIN}), zeros<int64_t>(dev(), {7, 4})));
}

TEST_P(Threads, KeepValuesOfEveryWidth) {
  check_round_trip<bool>();
  check_round_trip<std::int8_t>();
  check_round_trip<f16>();
  check_round_trip<double>();
}

TEST_P(Threads, ApplyAtomics) {
  check_atomics<int>();
  check_atomics<std::uint32_t>();
  check_atomics<float>();
  check_exchanges<int>();
  check_exchanges<float>();
}

TEST_P(Threads, ApplyWideAtomics) {
  if (!dev().profile().supports(Feature::atomic_i64)) {
    EXPECT_TRUE(throws(ErrorCode::capability_mismatch, {"no atomic operations on 64 bits"}, check_atomics<int64_t>));
    return;
  }
  check_atomics<int64_t>();
  check_atomics<double>();
  check_exchanges<std::uint64_t>();
  check_exchanges<double>();
}

TEST_P(Threads, KeepNanAndSubnormalsInAtomics) {
  constexpr float tiny = std::numeric_limits<float>::denorm_min();
  const auto y = zeros<float>(dev(), {2});
  trace("special", [](Group<4> g, Scalar<float> small, InOut<float, 1> y) {
    atomic_max(y.at(0), where(g.local_id() == 1, std::numeric_limits<float>::quiet_NaN(), small + 1));
    atomic_add(y.at(1), small);
  }).launch(groups(2), tiny, y);
  EXPECT_TRUE(std::isnan(y.to_vector()[0]));
  if (!dev().profile().supports(Feature::subnormals)) return;
  EXPECT_EQ(y.to_vector()[1], 8 * tiny);
}

TEST_P(Threads, ExchangeWithinSubgroups) {
  const auto body = [](Group<16, 4> g, In<int, 1> x, Out<int, 2> y) {
    auto t = g.local_id(1) * 16 + g.local_id(0);
    auto v = x(t);
    const std::array results{g.shuffle(v, 3),
                             g.shuffle_xor(v, 5),
                             g.shuffle_down(v, 2),
                             g.shuffle_up(v, 1),
                             g.subgroup_sum(v),
                             g.subgroup_prod(v | 1),
                             g.subgroup_max(v),
                             g.subgroup_min(v),
                             cast<int>(g.ballot(v > 0)),
                             cast<int>(g.subgroup_any(v > 48)),
                             cast<int>(g.subgroup_all(v > -48)),
                             cast<int>(g.subgroup_id() * g.subgroup_size() + g.lane_id() - t)};
    for (std::size_t k = 0; k < results.size(); ++k) y.at(k, t) = results.at(k);
  };
  const auto x = numbers<int>({64});
  const auto y = zeros<int>(dev(), {12, 64});
  EXPECT_TRUE(agrees(body, groups(1), x, y));
  const Ints in = x.to_vector();
  const Ints out = y.to_vector();
  EXPECT_EQ(out[2 * 64], in[2]);
  EXPECT_EQ(out[3 * 64], in[0]);
  EXPECT_EQ(out[4 * 64], std::accumulate(in.begin(), in.begin() + dev().profile().subgroup_size, 0));
}

TEST_P(Threads, ReduceInTwoLevelsWhateverTheSubgroupSize) {
  const auto x = numbers<float>({1000});
  const auto total = zeros<float>(dev(), {});
  const auto body = [](Group<128> g, In<float, 1> x, Shared<float, 128> partial, InOut<float, 0> total) {
    auto sum = g.var(0.F);
    g.for_(g.global_id(), x.shape(0), g.global_size(), [&](Index i) { sum += x(i); });
    auto own = g.subgroup_sum(sum);
    g.if_(g.lane_id() == 0, [&] { partial.at(g.subgroup_id()) = own; });
    g.barrier();
    g.if_(g.subgroup_id() == 0, [&] {
      sum = 0;
      g.for_(g.lane_id(), g.subgroup_count(), g.subgroup_size(), [&](Index k) { sum += partial(k); });
      auto all = g.subgroup_sum(sum);
      g.if_(g.lane_id() == 0, [&] { atomic_add(total.at(), all); });
    });
  };
  EXPECT_TRUE(agrees(body, groups(3), x, total));
  const std::vector<float> values = x.to_vector();
  EXPECT_EQ(total.item(), std::accumulate(values.begin(), values.end(), 0.F));
}

}  // namespace
}  // namespace accy::testing
