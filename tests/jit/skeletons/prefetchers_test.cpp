// The CPU's schedules with and without a keen prefetcher, whichever the processor at hand has.
//
// The elements are small whole numbers, so every order of summation gives the same bits.
#include "jit/tiles/harness.hpp"

namespace accy::testing {
namespace {

/// The last of the shapes is the result's.
void expect_same_with_either(const jit::Program& program, const std::vector<std::vector<std::int64_t>>& shapes) {
  Chooser random(1);
  std::vector<Operand> operands;
  operands.reserve(shapes.size());
  for (const auto& shape : shapes)
    operands.emplace_back(DType::f32, shape, Operand::Placement{}, [&] { return random.between(-3, 3); });
  const Device cpu = device("cpu");
  DeviceProfile profile = cpu.profile();
  profile.l2_bytes = profile.last_level_bytes = 64 << 10;
  const auto run = [&] { return Staged(program, operands, cpu).run({.profile = profile}); };
  const std::vector<double> usual = run();
  profile.feature_bits ^= detail::bit(Feature::keen_prefetcher);
  EXPECT_TRUE(all_equal(run(), usual));
  EXPECT_NE(usual, operands.back().values());
}

TEST(Prefetchers, ChangeNoProductWithAVector) {
  const jit::Program left = recorded([](In<float, 1> x, In<float, 2> a, Out<float, 1> y) { y = matmul(x, a); });
  for (const std::int64_t columns : {1024, 1031}) expect_same_with_either(left, {{77}, {77, columns}, {columns}});
  const jit::Program right = recorded([](In<float, 2> a, In<float, 1> x, Out<float, 1> y) { y = matmul(a, x); });
  expect_same_with_either(right, {{19, 5003}, {5003}, {19}});
}

TEST(Prefetchers, ChangeNoSum) {
  expect_same_with_either(recorded([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<0>); }),
                          {{533, 2051}, {2051}});
  expect_same_with_either(recorded([](In<float, 2> x, Out<float, 1> y) { y = sum(x, axis<1>); }), {{3, 200'003}, {3}});
}

TEST(Prefetchers, ChangeNoScanOfShortRows) {
  expect_same_with_either(recorded([](In<float, 2> x, Out<float, 2> y) { y = cumulative_sum(x, axis<1>); }),
                          {{9000, 7}, {9000, 7}});
}

}  // namespace
}  // namespace accy::testing
