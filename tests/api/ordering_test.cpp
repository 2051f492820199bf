// Calls on one queue act as if each waited for the one before, whichever parts of a tensor they share.
#include <accy/accy.hpp>

#include <numeric>
#include <random>

#include "support/devices.hpp"

namespace accy {
namespace {

class Ordering : public testing::DeviceTest {};
ACCY_ON_EVERY_DEVICE(Ordering);

TEST_P(Ordering, HoldsAmongCallsOnRandomPartsOfOneTensor) {
  constexpr std::int64_t length = 1 << 14;
  constexpr std::int64_t parts = 12;
  const auto mix = trace("mix", [](In<std::uint32_t, 1> from, InOut<std::uint32_t, 1> to) { to = 3 * to + from; });
  std::vector<std::uint32_t> wanted(parts * length);
  std::iota(wanted.begin(), wanted.end(), 0);
  const auto all = tensor(dev(), wanted);
  const auto part = [&](std::int64_t first) { return slice(all, axis<0>, first, first + length); };

  // Parts start at any half, so that some overlap in part. They are all queued before the host works out the result.
  std::mt19937 random(1);
  std::vector<std::pair<std::int64_t, std::int64_t>> calls;
  while (calls.size() < 1000) {
    const auto draw = [&] { return static_cast<std::int64_t>(random() % (2 * parts - 1)) * length / 2; };
    const std::int64_t from = draw();
    const std::int64_t to = draw();
    if (std::abs(from - to) < length) continue;
    calls.emplace_back(from, to);
    mix(flip(part(from), axis<0>), part(to));
  }
  for (const auto& [from, to] : calls) {
    for (std::int64_t k = 0; k < length; ++k) wanted[to + k] = 3 * wanted[to + k] + wanted[from + length - 1 - k];
  }
  EXPECT_TRUE(all.to_vector() == wanted);
}

}  // namespace
}  // namespace accy
