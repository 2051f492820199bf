// The GPU's product skeletons, with every tile shape, on ragged sizes and on transposed, padded and shifted operands.
//
// The elements are small whole numbers, so every order of summation and every tier gives the same bits.
#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

using detail::bit;

enum class Fusion : std::uint8_t { none, epilogue, both };

template <class T>
jit::Program product_of(Fusion fusion, Math math) {
  // A lane that loaded nothing would make the prologue infinite.
  return recorded(
      [&](In<T, 3> a, In<T, 3> b, In<T, 1> bias, InOut<T, 3> c) {
        if (fusion == Fusion::none) c = matmul(a, b);
        if (fusion == Fusion::epilogue) c = maximum(matmul(a, b) + bias, c);
        if (fusion == Fusion::both) c = matmul(2 / a, b * bias) - c;
      },
      math);
}

struct Case {
  DType dtype = DType::f32;
  Math math = Math::exact;
  Fusion fusion = Fusion::none;
  std::int64_t batch = 1;
  std::int64_t rows = 0;
  std::int64_t columns = 0;
  std::int64_t depth = 0;
  std::vector<Operand::Placement> placements{3};

  [[nodiscard]] jit::Program program(Math tier) const {
    switch (dtype) {
      case DType::f16: return product_of<f16>(fusion, tier);
      case DType::bf16: return product_of<bf16>(fusion, tier);
      case DType::f64: return product_of<double>(fusion, tier);
      case DType::i16: return product_of<std::int16_t>(fusion, tier);
      default: return product_of<float>(fusion, tier);
    }
  }

  [[nodiscard]] std::vector<Operand> operands() const {
    Chooser random(static_cast<std::uint32_t>(rows * depth));
    const auto draw = [&] { return random.pick({-2.0, -1.0, 1.0, 2.0}); };
    return {{dtype, {batch, rows, depth}, placements[0], draw},
            {dtype, {batch, depth, columns}, placements[1], draw},
            {dtype, {columns}, {}, draw},
            {dtype, {batch, rows, columns}, placements[2], draw}};
  }
};

/// `aligned` factors start each line at a multiple of 16 bytes.
Case random_case(Chooser& random, DType dtype, Math math, bool aligned, int longest) {
  const auto extent = [&](int least) {
    return jit::round_up(random.between(least, longest), random.pick({1, 2, 8, 8}));
  };
  Case test{dtype,
            math,
            random.pick({Fusion::none, Fusion::epilogue, aligned ? Fusion::none : Fusion::both}),
            random.pick({1, 1, 3}),
            extent(33),
            extent(33),
            extent(4)};
  for (Operand::Placement& placement : test.placements) {
    const bool is_free = !aligned || &placement == &test.placements[2];
    placement = {{2, 1, 0}, is_free ? random.pick({1, 8, 8}) : 8, is_free && random.one_in(6) ? 1 : 0};
    if (random.one_in(2)) std::swap(placement.order[0], placement.order[1]);
    if (random.one_in(5)) std::swap(placement.order[1], placement.order[2]);
  }
  return test;
}

class Products : public DeviceTest {
 protected:
  /// Gives the plan in words.
  static std::string compare(const Case& test, const DeviceProfile& profile, const jit::Tuning& tuning = {}) {
    const std::vector<Operand> operands = test.operands();
    Staged staged(test.program(test.math), operands, dev());
    const std::vector<double> got = staged.run({.profile = profile, .tuning = tuning});
    EXPECT_TRUE(all_equal(got, on_cpu(test.program(Math::exact), operands)))
        << detail::text(test.dtype, ' ', test.batch, 'x', test.rows, 'x', test.columns, 'x', test.depth, ", strides ",
                        operands[0].strides, operands[1].strides, operands[3].strides, '\n', staged.account);
    return staged.account;
  }

  /// Few compute units make groups take several tiles each.
  static std::string compare_tuned(Chooser& random, const Case& test, DeviceProfile profile, std::uint32_t seed) {
    profile.compute_units = random.pick({1, 2, 132});
    return compare(
        test, profile,
        {.unroll = random.pick({0, 1, 2}), .tile = static_cast<int>(seed) + 1, .waves = random.pick({1, 1, 2})});
  }

  static int longest() { return dev().profile().emulated ? 150 : 420; }
};
ACCY_ON_EVERY_GPU(Products);

TEST_P(Products, ByMultiplyAdds) {
  DeviceProfile profile = dev().profile();
  profile.fragment = {};
  for_seeds(18, [&](std::uint32_t seed) {
    Chooser random(seed);
    // The second round of seeds gives an emulator the tiles of real GPUs.
    profile.emulated = dev().profile().emulated && seed % 18 < 9;
    const DType dtype = random.pick({DType::f32, DType::f32, DType::f32, DType::f64, DType::bf16, DType::i16});
    const Case test = random_case(random, dtype, Math::exact, random.one_in(2), longest());
    EXPECT_TRUE(mentions(compare_tuned(random, test, profile, seed), "tiled product"));
  });
}

TEST_P(Products, WithAShortSide) {
  DeviceProfile profile = dev().profile();
  profile.fragment = {};
  profile.emulated = false;
  for_seeds(14, [&](std::uint32_t seed) {
    Chooser random(seed);
    const DType dtype = random.pick({DType::f32, DType::bf16});
    Case test = random_case(random, dtype, Math::exact, random.one_in(2), 300);
    const bool is_shallow = random.one_in(3);
    (seed % 2 == 0 ? test.rows : test.columns) = is_shallow ? random.between(16, 24) : random.between(3, 24);
    test.depth = is_shallow ? random.between(4, 24) : test.depth + 128;
    // The thin tiles that suit follow the nine others, of which a device may have room for fewer.
    EXPECT_TRUE(mentions(compare_tuned(random, test, profile, 5 + seed % 14), "tiled product"));
  });
}

TEST_P(Products, OverTheWindowsOfAConvolution) {
  DeviceProfile profile = dev().profile();
  profile.emulated = false;
  const jit::Program program = recorded([](In<float, 4> x, In<float, 4> filters, Out<float, 4> y) {
    y = conv2d(x, filters, {.padding = filters.shape(3) / 2});
  });
  for_seeds(9, [&](std::uint32_t seed) {
    Chooser random(seed);
    const auto draw = [&] { return random.pick({-2.0, -1.0, 1.0, 2.0}); };
    const std::int64_t inputs = random.between(3, 9);
    const std::int64_t outputs = random.between(33, 100);
    const std::int64_t side = random.between(7, 13);
    const std::int64_t window = random.pick({3, 5});
    const Operand::Placement images{.order = random.one_in(3) ? std::vector{1, 3, 2, 0} : std::vector<int>{}};
    const std::vector<Operand> operands{{DType::f32, {2, inputs, side, side}, images, draw},
                                        {DType::f32, {outputs, inputs, window, window}, {}, draw},
                                        {DType::f32, {2, outputs, side, side}, images, draw}};
    Staged staged(program, operands, dev());
    const std::vector<double> got = staged.run({.profile = profile, .tuning = {.tile = static_cast<int>(seed) + 1}});
    EXPECT_TRUE(all_equal(got, on_cpu(program, operands))) << staged.account;
    EXPECT_TRUE(mentions(staged.account, "tiled product"));
  });
}

TEST_P(Products, OfSmallMatricesLoadTheLeftFactorInRuns) {
  for (const std::int64_t depth : {16, 22}) {
    const Case test{DType::f32, Math::exact, Fusion::epilogue, 700, 8, 16, depth, {{.multiple = 4}, {}, {}}};
    DeviceProfile profile = dev().profile();
    profile.compute_units = 1;
    EXPECT_TRUE(mentions(compare(test, profile), "run=4"));
  }
}

TEST_P(Products, ByFragments) {
  DeviceProfile profile = dev().profile();
  if (profile.fragment.rows == 0) GTEST_SKIP() << "no matrix fragments";
  profile.feature_bits &= ~bit(Feature::matrix_pipeline);
  for_seeds(21, [&](std::uint32_t seed) {
    Chooser random(seed);
    const DType dtype =
        profile.supports(Feature::tensor_cores) ? random.pick({DType::f16, DType::bf16, DType::f32}) : DType::f16;
    const Case test =
        random_case(random, dtype, dtype == DType::f32 ? Math::tf32_tensor : Math::exact, random.one_in(2), longest());
    EXPECT_TRUE(mentions(compare_tuned(random, test, profile, seed), "product by fragments"));
  });
}

TEST_P(Products, ThroughThePipeline) {
  if (!dev().profile().supports(Feature::matrix_pipeline)) GTEST_SKIP() << "no matrix pipeline";
  for_seeds(36, [&](std::uint32_t seed) {
    Chooser random(seed);
    const DType dtype = random.pick({DType::f16, DType::bf16, DType::f32, DType::f32});
    Case test = random_case(random, dtype, dtype == DType::f32 ? Math::tf32_tensor : Math::exact, true, 600);
    // TF32 needs one factor that runs along the depth.
    if (dtype == DType::f32 && test.placements[0].order[0] != 2) test.placements[1].order = {1, 2, 0};
    EXPECT_TRUE(mentions(compare_tuned(random, test, dev().profile(), seed), "pipelined product"));
  });
}

TEST_P(Products, PackWhatThePipelineCannotRead) {
  if (!dev().profile().supports(Feature::matrix_pipeline)) GTEST_SKIP() << "no matrix pipeline";
  const Case cases[] = {
      {DType::bf16, Math::exact, Fusion::epilogue, 1, 701, 703, 705},
      {DType::f16, Math::exact, Fusion::both, 2, 520, 528, 536},
      {DType::f32, Math::tf32_tensor, Fusion::none, 1, 704, 712, 720, {{.order = {1, 2, 0}}, {}, {}}}};
  for (const Case& test : cases) {
    const std::string account = compare(test, dev().profile());
    EXPECT_TRUE(mentions(account, "pipelined product"));
    EXPECT_TRUE(mentions(account, "launch 2"));
  }
}

TEST_P(Products, SplitALongDepth) {
  DeviceProfile profile = dev().profile();
  profile.compute_units = 132;
  for (const Case& test : {Case{DType::f32, Math::exact, Fusion::epilogue, 1, 40, 33, 20001},
                           Case{DType::f16, Math::exact, Fusion::none, 2, 9, 21, 5000}}) {
    EXPECT_TRUE(mentions(compare(test, profile), "splits="));
  }
}

TEST_P(Products, TakeTheirDeepestTilesThroughOneBuffer) {
  DeviceProfile profile = dev().profile();
  profile.emulated = false;
  profile.compute_units = 2;
  profile.limits.shared_bytes = 32 << 10;
  EXPECT_TRUE(mentions(compare({DType::f32, Math::exact, Fusion::epilogue, 1, 13, 21, 9001}, profile), "16x32x128"));
  EXPECT_TRUE(mentions(compare({DType::f32, Math::exact, Fusion::both, 1, 30, 11, 8192}, profile), "32x16x128"));
}

using ProductCode = CudaCodeTest;

std::string code_of(const Case& test, int architecture) {
  const std::vector<Operand> operands = test.operands();
  return Staged(test.program(test.math), operands, device("cpu"))
      .emit(Target::cuda(architecture), {.tile = 1, .waves = 1});
}

TEST_F(ProductCode, UsesTheTensorCoresOfEachArchitecture) {
  const Case halves{DType::bf16, Math::exact, Fusion::epilogue, 1, 72, 80, 88};
  const Case singles{DType::f32, Math::tf32_tensor, Fusion::none, 1, 72, 80, 88};
  const std::string hopper = code_of(halves, 90);
  EXPECT_TRUE(mentions(hopper, "wgmma.mma_async.sync.aligned.m64n256k16.f32.bf16.bf16"));
  EXPECT_TRUE(mentions(hopper, "cp.async.bulk.tensor"));
  EXPECT_TRUE(mentions(code_of(singles, 90), "m64n256k8.f32.tf32.tf32"));
  const std::string ampere = code_of(halves, 80);
  EXPECT_TRUE(mentions(ampere, "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"));
  EXPECT_TRUE(mentions(ampere, "cp.async.cg"));
  EXPECT_TRUE(mentions(code_of(singles, 80), "m16n8k8.row.col.f32.tf32.tf32.f32"));
}

TEST_F(ProductCode, KeepsF32OffTheTensorCoresUnlessAsked) {
  const std::string code = code_of({DType::f32, Math::fast, Fusion::none, 1, 72, 80, 88}, 90);
  EXPECT_TRUE(mentions(code, "fma.rn.f32"));
  EXPECT_FALSE(mentions(code, "tf32"));
}

}  // namespace
}  // namespace accy::testing
