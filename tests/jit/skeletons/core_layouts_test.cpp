// The CPU's schedules for operands that outgrow the caches, in plain and awkward layouts, beside its code for any
// layout.
//
// The elements are small whole numbers, so every order of summation gives the same bits.
#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

constexpr std::uint64_t intel_features = detail::bit(Feature::shy_prefetcher) | detail::bit(Feature::dear_loads);
constexpr std::uint64_t zen_5_features = detail::bit(Feature::keen_prefetcher);

struct Array {
  std::vector<std::int64_t> shape;
  Operand::Placement placement{};
};

/// With the features of a Zen 3, an Intel server and a Zen 5. The last array is the result. Gives the account of the
/// plan for the `told` ones.
std::string expect_as_for_any_layout(const jit::Program& program, const std::vector<Array>& arrays,
                                     std::uint64_t told = zen_5_features) {
  Chooser random(1);
  std::vector<Operand> operands;
  operands.reserve(arrays.size());
  for (const Array& array : arrays)
    operands.emplace_back(DType::f32, array.shape, array.placement, [&] { return random.between(-3, 3); });
  const Device cpu = device("cpu");
  DeviceProfile profile = cpu.profile();
  profile.l2_bytes = profile.last_level_bytes = 64 << 10;
  profile.compute_units = 2;
  const std::vector<double> expected =
      Staged(program, operands, cpu).run({.profile = profile, .fit = jit::Fit::any_layout});
  EXPECT_NE(expected, operands.back().values());
  std::string account;
  for (const std::uint64_t features : {std::uint64_t{0}, intel_features, zen_5_features}) {
    profile.feature_bits = (profile.feature_bits & ~(intel_features | zen_5_features)) | features;
    Staged staged(program, operands, cpu);
    EXPECT_TRUE(all_equal(staged.run({.profile = profile}), expected)) << staged.account;
    if (features == told) account = staged.account;
  }
  return account;
}

jit::Program below_peak() {
  return recorded([](In<float, 2> x, Out<float, 2> y) { y = x - max(x, axis<1>, keepdims); });
}

jit::Program running_sum() {
  return recorded([](In<float, 2> x, Out<float, 2> y) { y = cumulative_sum(x, axis<1>); });
}

jit::Program middle_sum() {
  return recorded([](In<float, 3> x, Out<float, 2> y) { y = sum(x, axis<1>); });
}

TEST(CoreLayouts, LongTransposedRowsAreReducedAcrossAndThenTransposed) {
  const jit::Program two_passes = recorded([](In<float, 2> x, Out<float, 2> y) {
    auto centred = x - sum(x, axis<1>, keepdims) / 16;
    y = centred + max(centred, axis<1>, keepdims);
  });
  const std::string account = expect_as_for_any_layout(two_passes, {{{21, 66'001}, {{0, 1}}}, {{21, 66'001}}});
  EXPECT_TRUE(mentions(account, "across rows on cores"));
  EXPECT_TRUE(mentions(account, "transposing"));
}

TEST(CoreLayouts, RowsWithGapsAreFetched) {
  for (const std::int64_t columns : {25, 64}) {
    const std::vector<Array> arrays{{{3001, columns}, {.multiple = 77, .offset = 3}}, {{3001, columns}}};
    EXPECT_TRUE(mentions(expect_as_for_any_layout(below_peak(), arrays), "prefetch"));
    EXPECT_TRUE(mentions(expect_as_for_any_layout(running_sum(), arrays), "prefetch"));
  }
}

TEST(CoreLayouts, NarrowTilesFetchPastTheLastRowWithoutHarm) {
  const jit::Program add = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> y) { y = a + b; });
  const std::vector<Array> arrays{{{9001, 9}, {{0, 1}}}, {{9001, 9}, {.multiple = 81}}, {{9001, 9}}};
  EXPECT_TRUE(mentions(expect_as_for_any_layout(add, arrays), "transposing"));
}

TEST(CoreLayouts, ManyLowMatricesAreGatheredFromMemory) {
  const jit::Program add = recorded([](In<float, 3> a, In<float, 3> b, Out<float, 3> y) { y = a + b; });
  const auto account = [&](std::int64_t batches, std::int64_t rows) {
    const std::vector<std::int64_t> shape{batches, rows, 70};
    return expect_as_for_any_layout(add, {{shape}, {shape, {{1, 2, 0}}}, {shape}});
  };
  EXPECT_FALSE(mentions(account(50, 9), "transposing"));
  EXPECT_TRUE(mentions(account(3, 9), "transposing"));
  EXPECT_TRUE(mentions(account(50, 40), "transposing"));
}

TEST(CoreLayouts, TinyRowsThatLieApartAreReadOnce) {
  const std::vector<Array> arrays{{{901, 2, 2}, {.multiple = 33}}, {{901, 2}}};
  EXPECT_TRUE(mentions(expect_as_for_any_layout(middle_sum(), arrays), "in 901 groups"));
}

TEST(CoreLayouts, TinyRowsShareAGroup) {
  const std::string account = expect_as_for_any_layout(middle_sum(), {{{9001, 2, 2}}, {{9001, 2}}});
  EXPECT_EQ(mentions(account, "in 9001 groups"), device("cpu").profile().vector_bytes < 32) << account;
}

TEST(CoreLayouts, ResultsThatWouldScatterAreTurned) {
  const auto account = [](std::int64_t batches) {
    return expect_as_for_any_layout(middle_sum(), {{{70, 3, batches}, {{0, 1, 2}}}, {{70, batches}}});
  };
  EXPECT_TRUE(mentions(account(1024), "transposing"));
  EXPECT_FALSE(mentions(account(1001), "transposing"));
}

TEST(CoreLayouts, TurnedResultsMayHaveTheHighestRank) {
  const jit::Program last_sum = recorded([](In<float, 8> x, Out<float, 8> y) { y = sum(x, axis<7>, keepdims); });
  const std::vector<Array> arrays{{{1, 1, 1, 1, 2, 70, 1024, 3}, {{5, 7, 6, 4, 3, 2, 1, 0}}},
                                  {{1, 1, 1, 1, 2, 70, 1024, 1}}};
  EXPECT_TRUE(mentions(expect_as_for_any_layout(last_sum, arrays), "transposing"));
}

TEST(CoreLayouts, TurnedResultsMayReplaceWhatTheyRead) {
  const jit::Program update =
      recorded([](In<float, 3> x, InOut<float, 2> y) { y = y + max(x * expand_dims(y, axis<1>), axis<1>); });
  EXPECT_TRUE(mentions(expect_as_for_any_layout(update, {{{70, 9, 1024}, {{0, 1, 2}}}, {{70, 1024}}}), "transposing"));
}

TEST(CoreLayouts, TinyBlocksAreScannedElementByElement) {
  const jit::Program scan = recorded([](In<float, 3> x, Out<float, 3> y) { y = cumulative_sum(x, axis<1>); });
  EXPECT_TRUE(mentions(expect_as_for_any_layout(scan, {{{5001, 3, 2}, {.multiple = 3}}, {{5001, 3, 2}}}), "lanes=1 "));
  EXPECT_TRUE(mentions(expect_as_for_any_layout(scan, {{{501, 30, 2}}, {{501, 30, 2}}}), "across"));
}

TEST(CoreLayouts, RepeatedRowsKeepTheirPlaces) {
  const jit::Program repeated = recorded([](In<float, 2> x, Out<float, 2> y) {
    y = sum(broadcast_to(expand_dims(x, axis<2>), {x.shape(0), x.shape(1), y.shape(1)}), axis<1>);
  });
  expect_as_for_any_layout(repeated, {{{33, 700}}, {{33, 3}}});
}

TEST(CoreLayouts, StridedRowsEndAtAnyLane) {
  const jit::Program centred = recorded([](In<float, 3> x, Out<float, 3> y) { y = x - sum(x, axis<1>, keepdims); });
  for (int stride = 2; stride <= 4; ++stride) {
    for (const std::int64_t columns : {17, 18, 21, 22, 24, 25, 27, 31}) {
      expect_as_for_any_layout(centred, {{{5, columns, 1}, {.multiple = stride}}, {{5, columns, 1}}});
    }
  }
}

TEST(CoreLayouts, TheResultsOfShortReductionsMayStream) {
  for (const std::int64_t columns : {3, 11})
    expect_as_for_any_layout(middle_sum(), {{{1, columns, 40'009}}, {{1, 40'009}}});
}

TEST(CoreLayouts, ColumnSumsEndWithinAStretch) {
  for (const std::int64_t columns : {129, 256, 391}) {
    const std::string account = expect_as_for_any_layout(middle_sum(), {{{3, columns, 37}}, {{3, 37}}});
    EXPECT_TRUE(mentions(account, "compensated"));
  }
}

TEST(CoreLayouts, SmallProductsFetchLaterOnes) {
  const jit::Program product = recorded([](In<float, 3> a, In<float, 3> b, Out<float, 3> c) { c = matmul(a, b); });
  const std::string account = expect_as_for_any_layout(product, {{{301, 13, 11}}, {{301, 11, 15}}, {{301, 13, 15}}});
  EXPECT_TRUE(mentions(account, "prefetch"));
}

TEST(CoreLayouts, ShallowProductsFetchWhatTheyTranspose) {
  const jit::Program product = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> c) { c = matmul(a, b); });
  const std::string account = expect_as_for_any_layout(product, {{{4, 7}}, {{7, 9001}, {{0, 1}}}, {{4, 9001}}});
  EXPECT_TRUE(mentions(account, "packs right"));
  EXPECT_TRUE(mentions(account, "prefetch"));
}

TEST(CoreLayouts, DearLoadsGetThePartWithTheFewestInstructions) {
  const jit::Program product = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> c) { c = matmul(a, b); });
  const std::pair<std::int64_t, std::string_view> parts[] = {
      {255, "part=6x64"}, {143, "part=8x48"}, {157, "part=12x32"}};
  for (const auto& [columns, part] : parts) {
    const std::string account =
        expect_as_for_any_layout(product, {{{215, 300}}, {{300, columns}}, {{215, columns}}}, intel_features);
    EXPECT_TRUE(mentions(account, device("cpu").profile().vector_bytes == 64 ? part : "packs right"));
  }
}

TEST(CoreLayouts, ShallowProductsFetchResultsThatAreFar) {
  const jit::Program product = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> c) { c = matmul(a, b); });
  const auto account = [&](std::int64_t rows) {
    return expect_as_for_any_layout(product, {{{rows, 3}}, {{3, 141}}, {{rows, 141}}}, intel_features);
  };
  EXPECT_TRUE(mentions(account(301), "fetches results"));
  EXPECT_FALSE(mentions(account(31), "fetches results"));
}

TEST(Prefetchers, ChangeNoProductWithFewColumns) {
  const jit::Program product = recorded([](In<float, 2> a, In<float, 2> b, Out<float, 2> c) { c = matmul(a, b); });
  const auto account = [&](std::int64_t rows, std::int64_t columns, const Operand::Placement& left) {
    return expect_as_for_any_layout(product, {{{rows, 1031}, left}, {{1031, columns}}, {{rows, columns}}},
                                    intel_features);
  };
  EXPECT_TRUE(mentions(account(523, 15, {}), "x512 part="));
  EXPECT_TRUE(mentions(account(523, 15, {{0, 1}}), "x32 part="));
  const int vector_bytes = device("cpu").profile().vector_bytes;
  EXPECT_EQ(mentions(account(27, vector_bytes / 2 - 1, {}), "packs left"), vector_bytes == 64);
}

TEST(Prefetchers, ChangeNoProductWithAVector) {
  const jit::Program left = recorded([](In<float, 1> x, In<float, 2> a, Out<float, 1> y) { y = matmul(x, a); });
  for (const std::int64_t columns : {1024, 1031})
    expect_as_for_any_layout(left, {{{77}}, {{77, columns}}, {{columns}}});
  const jit::Program right = recorded([](In<float, 2> a, In<float, 1> x, Out<float, 1> y) { y = matmul(a, x); });
  expect_as_for_any_layout(right, {{{19, 5003}}, {{5003}}, {{19}}});
}

TEST(Prefetchers, LeaveOneCodeForAnyLayout) {
  DeviceProfile profile = device("cpu").profile();
  profile.feature_bits = (profile.feature_bits & ~zen_5_features) | intel_features;
  const jit::Program program = below_peak();
  const auto key = [&](std::int64_t columns) {
    const auto dense = [&](std::uint32_t origin) {
      return jit::Layout::dense(DType::f32, {{3, false}, {columns, false}}, origin);
    };
    jit::Dump silent;
    return make_plan(program, program, {{dense(0), dense(1)}, {}}, {.profile = profile, .fit = jit::Fit::any_layout},
                     silent)
        .key;
  };
  EXPECT_EQ(key(5), key(100'000'000));
}

TEST(Prefetchers, ChangeNoSum) {
  expect_as_for_any_layout(recorded([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<0>); }),
                           {{{533, 2051}}, {{2051}}});
  expect_as_for_any_layout(recorded([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<1>); }),
                           {{{3, 200'003}}, {{3}}});
}

TEST(Prefetchers, ChangeNoScanOfShortRows) { expect_as_for_any_layout(running_sum(), {{{9000, 7}}, {{9000, 7}}}); }

}  // namespace
}  // namespace accy::testing
