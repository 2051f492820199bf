// Random programs, layouts and schedules on every device, against the reference interpreter.
//
// ACCY_TEST_SEEDS=FIRST:COUNT chooses other programs.
#include <random>

#include "jit/random/runner.hpp"
#include "jit/text.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using namespace detail;

/// Chooses among schedules by planning for a device of another size, and by tuning at random.
void compare_one(const RandomCase& test, const Device& device, std::uint32_t seed) {
  DeviceProfile profile = device.profile();
  std::mt19937 engine(seed);
  const auto pick = [&](std::initializer_list<int> options) { return options.begin()[engine() % options.size()]; };
  profile.compute_units = pick({1, 2, 16, 132});
  if (pick({0, 0, 0, 1}) == 1) profile.feature_bits &= ~bit(Feature::subgroup_shuffle);
  const jit::ScheduleText row_schedule(jit::ScheduleKind::row_pipeline, text(pick({1, 7, 32, 96, 300, 1024})));
  jit::ScheduleContext context{.profile = profile,
                               .fit = pick({0, 0, 0, 0, 0, 1}) == 1 ? jit::Fit::any_layout : jit::Fit::this_layout};
  if (pick({0, 0, 0, 1}) == 1) context.row_schedule = &row_schedule;
  if (pick({0, 1}) == 1) {
    context.tuning = {pick({0, 32, 128, 1024}), pick({0, 0, 1, 2, 8}), pick({0, 1, 2, 8}),
                      pick({0, 16, 128}),       pick({0, 1, 64}),      pick({0, 1, 1}) == 1};
  }
  if (pick({0, 0, 1}) == 1) {
    profile.feature_bits &= ~(bit(Feature::atomic_i64) | bit(Feature::atomic_add_f32) | bit(Feature::atomic_add_f64));
  }
  std::string account;
  EXPECT_TRUE(matches_interpreter(test, device, context, account));
}

void compare_with_interpreter(const Device& device, Repertoire repertoire) {
  for_each_seed(repertoire == Repertoire::arrays ? 200 : 120,
                [&](std::uint32_t seed) { compare_one(random_case(seed, repertoire), device, seed); });
}

class RandomPrograms : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(RandomPrograms);

TEST_P(RandomPrograms, MatchTheInterpreter) { compare_with_interpreter(dev(), Repertoire::arrays); }

TEST_P(RandomPrograms, WithProductsMatchTheInterpreter) { compare_with_interpreter(dev(), Repertoire::products); }

TEST_P(RandomPrograms, WithAlgorithmsMatchTheInterpreter) { compare_with_interpreter(dev(), Repertoire::algorithms); }

}  // namespace
}  // namespace accy::testing
