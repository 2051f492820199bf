// The GPU's radix passes, with the long tiles of a real device and both ways of counting.
#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

class Sorts : public DeviceTest {};
ACCY_ON_EVERY_GPU(Sorts);

TEST_P(Sorts, AreStableWithLongTiles) {
  const jit::Program keys = recorded([](In<std::int16_t, 2> x, Out<std::int16_t, 2> y) { y = sort(x); });
  const jit::Program places =
      recorded([](In<std::int16_t, 2> x, Out<std::int32_t, 2> y) { y = cast<std::int32_t>(argsort(x)); });
  for_seeds(4, [&](std::uint32_t seed) {
    Chooser random(seed);
    DeviceProfile profile = dev().profile();
    profile.emulated = false;
    profile.compute_units = 1;
    const std::uint64_t quick = detail::bit(Feature::quick_subgroup_barriers);
    profile.feature_bits = seed % 2 == 0 ? profile.feature_bits | quick : profile.feature_bits & ~quick;
    const bool with_places = seed / 2 % 2 == 1;
    const std::vector<std::int64_t> shape{2, random.between(33'000, 40'000)};
    const auto draw = [&] { return random.one_in(2) ? 7 : random.between(-30'000, 30'000); };
    const std::vector<Operand> operands{{DType::i16, shape, {}, draw},
                                        {with_places ? DType::i32 : DType::i16, shape, {}, draw}};
    const jit::Program& program = with_places ? places : keys;
    Staged staged(program, operands, dev());
    EXPECT_TRUE(all_equal(staged.run({.profile = profile}), on_cpu(program, operands))) << staged.account;
    EXPECT_TRUE(mentions(staged.account, "radix pass"));
  });
}

}  // namespace
}  // namespace accy::testing
