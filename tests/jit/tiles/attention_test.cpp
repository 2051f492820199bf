// Attention on GPUs, with every tile shape, on ragged sizes and on transposed and padded operands.
#include <cmath>

#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

using detail::bit;

enum class Variety : std::uint8_t { plain, causal, masked, fused };

/// Where `bias` is not above 0, the masked variety hides a key.
template <class T>
jit::Program attention_of(Variety variety) {
  return recorded([&](In<T, 3> q, In<T, 3> k, In<T, 3> v, In<T, 2> bias, InOut<T, 3> out) {
    if (variety == Variety::plain) out = attention(q, k, v);
    if (variety == Variety::causal) out = attention(q, k, v, causal);
    if (variety == Variety::masked) out = attention(q, k, v, bias > 0);
    if (variety == Variety::fused) out = attention(-q, k, abs(v), bias) + out;
  });
}

struct Case {
  DType dtype = DType::bf16;
  Variety variety = Variety::plain;
  std::int64_t heads = 1;
  std::int64_t queries = 0;
  std::int64_t keys = 0;
  std::int64_t features = 0;
  std::int64_t columns = 0;
  double magnitude = 2;  ///< Of queries and keys.
  std::vector<Operand::Placement> placements{4};

  [[nodiscard]] jit::Program program() const {
    return dtype == DType::f16 ? attention_of<f16>(variety) : attention_of<bf16>(variety);
  }

  [[nodiscard]] std::vector<Operand> operands() const {
    Chooser random(static_cast<std::uint32_t>(queries * keys));
    const auto unit = [&] { return random.between(-1000, 1000) / 1000.0; };
    const auto large = [&] { return magnitude * unit(); };
    // The mask's first row hides every key.
    const auto bias = [&, drawn = 0]() mutable { return drawn++ < keys ? -1 : unit(); };
    return {{dtype, {heads, queries, features}, placements[0], large},
            {dtype, {heads, keys, features}, placements[1], large},
            {dtype, {heads, keys, columns}, placements[2], unit},
            {dtype, {queries, keys}, {}, bias},
            {dtype, {heads, queries, columns}, placements[3], unit}};
  }

  /// All the memory of the result, worked out in double precision.
  [[nodiscard]] std::vector<double> expected(const std::vector<Operand>& all) const {
    std::vector<std::vector<double>> memory(all.size());
    std::ranges::transform(all, memory.begin(), &Operand::values);
    const auto row = [&](std::size_t k, std::int64_t head, std::int64_t line) {
      return std::pair(&memory[k][all[k].offset + head * all[k].strides[0] + line * all[k].strides[1]],
                       all[k].strides[2]);
    };
    const bool fused = variety == Variety::fused;
    for (std::int64_t line = 0; line < heads * queries; ++line) {
      const auto [head, query] = std::div(line, queries);
      const auto [q, q_step] = row(0, head, query);
      std::vector<double> weights(keys);
      for (std::int64_t key = 0; key < keys; ++key) {
        const auto [k, k_step] = row(1, head, key);
        double dot = 0;
        for (std::int64_t feature = 0; feature < features; ++feature) dot += q[feature * q_step] * k[feature * k_step];
        dot /= std::sqrt(features);
        const double bias = memory[3][query * keys + key];
        const bool hidden =
            variety == Variety::causal ? key > query + keys - queries : variety == Variety::masked && bias <= 0;
        weights[key] = hidden ? -std::numeric_limits<double>::infinity() : fused ? bias - dot : dot;
      }
      const double peak = std::max(std::ranges::max(weights), std::numeric_limits<double>::lowest());
      for (double& weight : weights) weight = std::exp(weight - peak);
      const double total = std::max(std::accumulate(weights.begin(), weights.end(), 0.0), 1.0);
      const auto [out, out_step] = row(4, head, query);
      for (std::int64_t column = 0; column < columns && !fused; ++column) out[column * out_step] = 0;
      for (std::int64_t key = 0; key < keys; ++key) {
        const auto [v, v_step] = row(2, head, key);
        const double weight = weights[key] / total;
        for (std::int64_t column = 0; column < columns; ++column) {
          out[column * out_step] += weight * (fused ? std::abs(v[column * v_step]) : v[column * v_step]);
        }
      }
    }
    return memory.back();
  }
};

/// `aligned` operands are plain loads that start each line at a multiple of 16 bytes.
Case random_case(Chooser& random, bool aligned) {
  const auto features = [&] { return random.pick({8, 32, 44, 64, 80, 128, 128, 136, 256}); };
  Case test{random.pick({DType::f16, DType::bf16}),
            random.pick({Variety::plain, Variety::causal, Variety::masked, aligned ? Variety::causal : Variety::fused}),
            random.between(1, 3),
            random.between(33, 280),
            random.pick({random.between(2, 130), 256, random.between(130, 600)}),
            features()};
  test.columns = random.one_in(3) ? features() : test.features;
  for (Operand::Placement& placement : test.placements) {
    const bool is_free = !aligned || &placement == &test.placements.back();
    placement = {{2, 1, 0}, is_free ? random.pick({1, 8, 8}) : 8, is_free && random.one_in(8) ? 1 : 0};
    if (random.one_in(4)) std::swap(placement.order[0], placement.order[1]);
    if (random.one_in(3)) std::swap(placement.order[1], placement.order[2]);
  }
  return test;
}

class TensorAttention : public DeviceTest {
 protected:
  /// Gives the plan in words. The result and the weights are each rounded to 8 bits, or for f16 to 11.
  static std::string compare(const Case& test, const DeviceProfile& profile, const jit::Tuning& tuning = {}) {
    const std::vector<Operand> operands = test.operands();
    Staged staged(test.program(), operands, dev());
    const std::vector<double> got = staged.run({.profile = profile, .tuning = tuning});
    EXPECT_TRUE(all_close(got, test.expected(operands), test.dtype == DType::f16 ? 0x1p-10 : 0x1p-7)) << detail::text(
        "variety ", static_cast<int>(test.variety), ", shapes ", operands[0].shape, operands[2].shape, ", strides ",
        operands[0].strides, operands[1].strides, operands[2].strides, '\n', staged.account);
    return staged.account;
  }

  static void compare_random(const DeviceProfile& profile, bool pipelined) {
    for_seeds(24, [&](std::uint32_t seed) {
      Chooser random(seed);
      const Case test = random_case(random, pipelined || random.one_in(2));
      const jit::Tuning tuning{.tile = random.pick({1, 1, 2}), .waves = random.pick({1, 1, 3})};
      EXPECT_TRUE(
          mentions(compare(test, profile, tuning), pipelined ? "pipelined attention" : "attention by fragments"));
    });
  }
};
INSTANTIATE_TEST_SUITE_P(, TensorAttention, ::testing::Values("cuda"),
                         [](const auto& backend) { return std::string(backend.param); });

TEST_P(TensorAttention, ByFragments) {
  DeviceProfile profile = dev().profile();
  if (!profile.supports(Feature::tensor_cores)) GTEST_SKIP() << "no tensor cores";
  profile.feature_bits &= ~bit(Feature::matrix_pipeline);
  compare_random(profile, false);
}

TEST_P(TensorAttention, ThroughThePipeline) {
  if (!dev().profile().supports(Feature::matrix_pipeline)) GTEST_SKIP() << "no matrix pipeline";
  compare_random(dev().profile(), true);
}

TEST_P(TensorAttention, SharesAUnitAmongGroupsWithFewFeatures) {
  DeviceProfile profile = dev().profile();
  if (!profile.supports(Feature::matrix_pipeline)) GTEST_SKIP() << "no matrix pipeline";
  profile.compute_units = 1;
  for_seeds(8, [&](std::uint32_t seed) {
    Chooser random(seed);
    Case test = random_case(random, true);
    test.heads = 3;
    test.features = random.pick({8, 44, 64});
    test.columns = random.pick({8, 32, 64});
    EXPECT_TRUE(mentions(compare(test, profile), "buffers=3"));
  });
}

TEST_P(TensorAttention, PacksWhatThePipelineCannotRead) {
  if (!dev().profile().supports(Feature::matrix_pipeline)) GTEST_SKIP() << "no matrix pipeline";
  EXPECT_TRUE(
      mentions(compare({DType::bf16, Variety::fused, 2, 520, 530, 36, 36}, dev().profile()), "pipelined attention"));
}

TEST_P(TensorAttention, TakesHugeScores) {
  compare({DType::bf16, Variety::causal, 1, 70, 300, 64, 64, 1e8}, dev().profile());
}

class PlainAttention : public TensorAttention {};
ACCY_ON_EVERY_GPU(PlainAttention);

TEST_P(PlainAttention, KeepsQueriesResidentWhereThereIsRoom) {
  DeviceProfile profile = dev().profile();
  profile.feature_bits &= ~bit(Feature::tensor_cores);
  // The scheduler leaves room for three groups, of which this needs only one.
  profile.limits.shared_bytes = 3 * std::min<std::int64_t>(profile.limits.shared_bytes, 32 << 10);
  for_seeds(6, [&](std::uint32_t seed) {
    Chooser random(seed);
    Case test = random_case(random, false);
    test.features = random.pick({5, 16, 20, 40});
    test.columns = random.pick({7, 16, 30});
    if (seed % 3 == 2) profile.feature_bits &= ~bit(Feature::subgroup_shuffle);
    EXPECT_TRUE(mentions(compare(test, profile, {.unroll = random.pick({2, 4})}), "resident\n"));
  });
}

TEST_P(PlainAttention, ShortensItsBlocksOfKeysToKeepQueriesResident) {
  DeviceProfile profile = dev().profile();
  profile.feature_bits &= ~bit(Feature::tensor_cores);
  profile.emulated = false;
  profile.limits.shared_bytes = 32 << 10;
  for (const auto& [features, part] : {std::pair{64, "part=4x1x3"}, {88, "part=4x1x2"}}) {
    const std::string account =
        compare({DType::bf16, Variety::causal, 2, 70, 150, features, 9}, profile, {.unroll = 4});
    EXPECT_TRUE(mentions(account, part));
    EXPECT_TRUE(mentions(account, "resident\n"));
  }
}

TEST_P(PlainAttention, SplitsItsKeysInLessThanHalfTheMemoryOfTheScores) {
  DeviceProfile profile = dev().profile();
  profile.feature_bits &= ~bit(Feature::tensor_cores);
  profile.compute_units = 1000;
  for (const std::int64_t columns : {1, 64, 150}) {
    const Case test{DType::bf16, Variety::causal, 2, 40, 2000, 64, columns};
    const std::vector<Operand> operands = test.operands();
    Staged staged(test.program(), operands, dev());
    EXPECT_TRUE(all_close(staged.run({.profile = profile}), test.expected(operands), 0x1p-7)) << staged.account;
    EXPECT_TRUE(mentions(staged.account, "splits="));
    EXPECT_LT(staged.temporary_bytes, test.heads * test.queries * test.keys * 4 / 2) << staged.account;
  }
}

using AttentionCode = CudaCodeTest;

TEST_F(AttentionCode, UsesTheTensorCoresOfEachArchitecture) {
  const Case test{DType::bf16, Variety::causal, 2, 200, 200, 64, 64};
  const std::vector<Operand> operands = test.operands();
  Staged staged(test.program(), operands, device("cpu"));
  EXPECT_TRUE(mentions(staged.emit(Target::cuda(90)), "wgmma.mma_async.sync.aligned.m64n128k16.f32.bf16.bf16"));
  EXPECT_TRUE(mentions(staged.emit(Target::cuda(80)), "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32"));
}

}  // namespace
}  // namespace accy::testing
