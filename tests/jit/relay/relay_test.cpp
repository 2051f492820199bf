// Relays of long rows, on a device that is said to have a small cache, against the CPU's row pipeline.
#include <cstdlib>

#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

using detail::bit;

enum class Variety : std::uint8_t { softmax, layer_norm, in_place, two_reductions, last };

template <class T>
jit::Program rows_of(Variety variety) {
  return recorded(
      [&](In<T, 2> x, In<T, 1> weight, InOut<T, 2> y) {
        const auto for_rows = [](auto reduced) { return expand_dims(reduced, axis<1>); };
        if (variety == Variety::softmax) y = softmax(x, axis<1>) * 1000;
        if (variety == Variety::layer_norm) y = layer_norm(x + 3, 1e-5) * weight;
        if (variety == Variety::in_place) y = rms_norm(x + y, 1e-5) * weight;
        if (variety == Variety::two_reductions)
          y = where(for_rows(any(x > 3.99, axis<1>)), x, for_rows(min(x, axis<1>)));
      },
      Math::fast);
}

std::vector<Operand> operands_of(DType dtype, std::int64_t rows, std::int64_t columns,
                                 const Operand::Placement& placement = {}) {
  Chooser random(static_cast<std::uint32_t>(rows * columns));
  const auto draw = [&] { return random.between(-40000, 40000) / 10000.0; };
  return {{dtype, {rows, columns}, placement, draw}, {dtype, {columns}, {}, draw}, {dtype, {rows, columns}, {}, draw}};
}

class Relay : public DeviceTest {
 protected:
  /// Without threads lavapipe runs groups one after another, which is forward progress too. No other test shares this
  /// process.
  static void SetUpTestSuite() { setenv("LP_NUM_THREADS", "0", 1); }

  void SetUp() override {
    DeviceTest::SetUp();
    if (IsSkipped()) return;
    profile = dev().profile();
    if (profile.emulated) profile.feature_bits |= bit(Feature::forward_progress);
    if (!profile.supports(Feature::forward_progress)) GTEST_SKIP() << "groups may not wait for each other";
  }

  /// Gives the plan in words.
  std::string compare(const jit::Program& program, const std::vector<Operand>& operands,
                      const jit::Tuning& tuning = {}) {
    profile.last_level_bytes = std::ssize(operands[0].bytes) * 3 / 2;
    Staged staged(program, operands, dev());
    const std::vector<double> got = staged.run({.profile = profile, .tuning = tuning});
    EXPECT_TRUE(all_close(got, on_cpu(program, operands), operands[0].dtype == DType::bf16 ? 0x1p-6 : 1e-4))
        << detail::text(operands[0].shape, operands[0].strides, '\n', staged.account);
    return staged.account;
  }

  DeviceProfile profile;
};
ACCY_ON_EVERY_GPU(Relay);

TEST_P(Relay, GivesWhatWholeRowsDo) {
  for_seeds(12, [&](std::uint32_t seed) {
    Chooser random(seed);
    const auto variety = static_cast<Variety>(seed % static_cast<int>(Variety::last));
    const DType dtype = random.pick({DType::f32, DType::f32, DType::f64, DType::bf16});
    const jit::Program program = dtype == DType::f64    ? rows_of<double>(variety)
                                 : dtype == DType::bf16 ? rows_of<bf16>(variety)
                                                        : rows_of<float>(variety);
    const std::int64_t columns = jit::round_up(random.between(33'000, 50'000), random.pick({1, 2, 8, 8192}));
    const auto operands = operands_of(dtype, random.between(8, 11), columns,
                                      {.multiple = random.pick({1, 8}), .offset = random.pick({0, 0, 1})});
    const jit::Tuning tuning{.threads = random.pick({0, 0, 128}), .unroll = random.pick({0, 0, 4})};
    EXPECT_TRUE(mentions(compare(program, operands, tuning), "relay of rows"));
  });
}

TEST_P(Relay, AlsoStoresWhatBelongsToARow) {
  const jit::Program program = recorded([](In<float, 2> x, In<float, 1> weight, Out<float, 2> y, Out<float, 1> peaks) {
    auto peak = max(x, axis<1>);
    y = (x - expand_dims(peak, axis<1>)) * weight;
    peaks = peak;
  });
  std::vector<Operand> operands = operands_of(DType::f32, 9, 40'001);
  operands.push_back({DType::f32, {9}, {}, [] { return 0.0; }});
  EXPECT_TRUE(mentions(compare(program, operands), "relay of rows"));
}

TEST_P(Relay, IsNotUsedWhereGroupsMayNotWaitOrRowsOutgrowTheCache) {
  const jit::Program program = rows_of<float>(Variety::softmax);
  EXPECT_FALSE(mentions(compare(program, operands_of(DType::f32, 2, 70'000)), "relay"));
  profile.feature_bits &= ~bit(Feature::forward_progress);
  EXPECT_FALSE(mentions(compare(program, operands_of(DType::f32, 8, 40'000)), "relay"));
}

}  // namespace
}  // namespace accy::testing
