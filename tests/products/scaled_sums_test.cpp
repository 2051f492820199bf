// A factor that does not change along the sum makes no product of it.
#include "products/support.hpp"

namespace accy::testing {
namespace {

class ScaledSums : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(ScaledSums);

TEST_P(ScaledSums, KeepTheAccuracyOfSums) {
  const Checked scaled([](In<float, 2> x) { return sum(x * 0.1F, axis<0>); });
  const auto x = full<float>(dev(), {4000, 8}, 1);
  EXPECT_FALSE(scaled.explains("product on", x));
  EXPECT_TRUE(scaled.matches(1e-6, x));
}

}  // namespace
}  // namespace accy::testing
