// Among how many groups a GPU divides a sum across rows. The elements are small whole numbers, so any order is exact.
#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

class GroupCounts : public DeviceTest {
 protected:
  /// Gives the plan in words, for a device of eight units.
  static std::string sum_up(const jit::Program& program, const std::vector<std::int64_t>& shape) {
    Chooser random(1);
    const auto draw = [&] { return random.between(-3, 3); };
    const std::vector<Operand> operands{{DType::f32, shape, {}, draw}, {DType::f32, {shape.back()}, {}, draw}};
    DeviceProfile profile = dev().profile();
    profile.compute_units = 8;
    profile.emulated = false;
    Staged staged(program, operands, dev());
    EXPECT_TRUE(all_equal(staged.run({.profile = profile}), on_cpu(program, operands))) << staged.account;
    return staged.account;
  }
};
ACCY_ON_EVERY_GPU(GroupCounts);

TEST_P(GroupCounts, AreLowWhereMemorySetsThePace) {
  const jit::Program columns = recorded([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<0>); });
  EXPECT_TRUE(mentions(sum_up(columns, {4096, 2048}), "row_blocks=16 pieces=2 "));
}

TEST_P(GroupCounts, AreHighForAllPairs) {
  const jit::Program pairs =
      recorded([](In<float, 1> x, Out<float, 1> y) { y = sum(abs(x - expand_dims(x, axis<1>)), axis<1>); });
  EXPECT_TRUE(mentions(sum_up(pairs, {2048}), "row_blocks=16 pieces=16 "));
}

}  // namespace
}  // namespace accy::testing
