// The worked examples of the JIT's policies: prediction, schedule text, target profiles, stability and trials.
#include <gtest/gtest.h>

#include "jit/plan/footprint.hpp"
#include "jit/schedule/blueprint.hpp"
#include "jit/schedule/schedule_text.hpp"
#include "jit/target.hpp"
#include "jit/trace/history.hpp"
#include "jit/trace/stability.hpp"
#include "jit/trace/trial.hpp"
#include "support/devices.hpp"

namespace accy::jit {
namespace {

Fingerprint fingerprint(char letter) { return {0, 0, 0, 0, 0, 0, 0, static_cast<std::uint32_t>(letter)}; }

ShapeHistory history_of(std::string_view letters) {
  ShapeHistory history;
  for (const char letter : letters) history.record(fingerprint(letter));
  return history;
}

TEST(Prediction, FollowsTheShortestPeriod) {
  for (const char* letters : {"", "A", "AB", "ABCD", "CABAB"}) EXPECT_FALSE(history_of(letters).predict()) << letters;
  for (const auto& [letters, next] : {std::pair{"AA", 'A'},
                                      {"BCAA", 'A'},
                                      {"ABAB", 'A'},
                                      {"ABCAB", 'C'},
                                      {"ABCDABC", 'D'},
                                      {"XYZABCABCABCABCABCA", 'B'}}) {
    EXPECT_EQ(history_of(letters).predict(), fingerprint(next)) << letters;
  }
}

TEST(Prediction, KeepsTheLastSixteen) {
  const ShapeHistory history = history_of("ABCDEFGHIJKLMNOPQRSTU");
  for (char letter = 'A'; letter <= 'U'; ++letter) EXPECT_EQ(history.contains(fingerprint(letter)), letter > 'E');
  EXPECT_EQ(history.latest(), fingerprint('U'));
  EXPECT_FALSE(ShapeHistory().latest());
  EXPECT_FALSE(history_of("A").contains({}));
}

TEST(Schedules, ResolveBySizeThenByTheLastDefault) {
  using Numbers = ScheduleText::Numbers;
  const ScheduleText scan(ScheduleKind::scan, "16777216=256x16,512x16");
  EXPECT_EQ(*scan.resolve({16777216}), (Numbers{256, 16}));
  EXPECT_EQ(*scan.resolve({5}), (Numbers{512, 16}));
  const ScheduleText rows(ScheduleKind::row_pipeline, "64,4096x4096=512,4096x4096=32,128");
  EXPECT_EQ(*rows.resolve({4096, 4096}), Numbers{512});
  EXPECT_EQ(*rows.resolve({4096, 1}), Numbers{128});
  EXPECT_EQ(ScheduleText(ScheduleKind::row_pipeline, "2x2=8").resolve({3, 3}), nullptr);
  EXPECT_EQ(scan.attribute(), "accy.backend.scan_schedule");
  EXPECT_EQ(rows.attribute(), "accy.backend.row_pipeline_schedule");
}

TEST(Schedules, RefuseAnyBadEntry) {
  for (const char* text :
       {"", "512", "4096=0x16", "abc=512x16", "256x16,", "1=2=3x4", "256X16", "-1x4", "99999999999999999999x1"}) {
    EXPECT_TRUE(testing::throws(ErrorCode::invalid_artifact, {text}, [&] { ScheduleText(ScheduleKind::scan, text); }));
  }
  for (const char* text : {"", "4096=512", "4x1024=0", "128,4x4"}) {
    EXPECT_TRUE(
        testing::throws(ErrorCode::invalid_artifact, {text}, [&] { ScheduleText(ScheduleKind::row_pipeline, text); }));
  }
}

TEST(Schedules, AreLooserInOptions) {
  EXPECT_FALSE(ScheduleText::from_option(ScheduleKind::scan, ""));
  EXPECT_EQ(ScheduleText::from_option(ScheduleKind::scan, " 100 = 256 X 16, 8x8 ")->text(), "100=256x16,8x8");
  EXPECT_THROW(ScheduleText::from_option(ScheduleKind::row_pipeline, "25 6"), Error);
}

TEST(TargetProfiles, ReadBackEqualOrAsAbsent) {
  const TargetProfile target{Backend::cuda, ArtifactFormat::ptx, Math::tf32_tensor, ~std::uint64_t{0},
                             std::uint64_t{1} << 63U};
  Attributes attributes;
  write_target(target, attributes);
  EXPECT_EQ(read_target(attributes), target);
  for (const char* field : {"kind", "artifact_format", "math_tier", "dtype_bits", "feature_bits"}) {
    Attributes fewer = attributes;
    ASSERT_EQ(fewer.erase(std::string("accy.backend.") + field), 1);
    EXPECT_FALSE(read_target(fewer));
  }
}

TEST(TargetProfiles, MustBeCoveredByTheDevice) {
  const DeviceProfile device{.backend = Backend::cuda,
                             .dtype_bits = bit(DType::f32),
                             .feature_bits = bit(Feature::f16),
                             .format_bits = bit(ArtifactFormat::ptx)};
  const TargetProfile covered{Backend::cuda, ArtifactFormat::ptx, Math::fast, bit(DType::f32), bit(Feature::f16)};
  EXPECT_FALSE(find_shortfall(device, covered));
  const auto lacks = [&](auto TargetProfile::* field, auto value) {
    TargetProfile target = covered;
    target.*field = value;
    return find_shortfall(device, target).value_or("");
  };
  EXPECT_EQ(lacks(&TargetProfile::dtype_bits, bit(DType::f64)), "the element type f64");
  EXPECT_NE(lacks(&TargetProfile::format, ArtifactFormat::spirv), "");
  EXPECT_NE(lacks(&TargetProfile::math, Math::tf32_tensor), "");
  EXPECT_NE(lacks(&TargetProfile::feature_bits, bit(Feature::tensor_cores)), "");
}

TEST(Stability, AssumesOnlyWhatStaysTheSame) {
  Stability stability(2);
  for (Bits rows = 0; rows < 3; ++rows) stability.add({rows, 64, 7});
  EXPECT_TRUE(stability.propose({2, 64, 7}, 0).facts.empty());
  for (Bits rows = 3; rows < 16; ++rows) stability.add({rows, 64, rows == 5 ? Bits{9} : 7});
  const Proposal proposal = stability.propose({15, 64, 7}, 0);
  EXPECT_EQ(proposal.facts, (std::vector<Fact>{{1, 64}, {2, 7}}));
  EXPECT_EQ(proposal.confidence, 10'000 * 15 / 16);
}

TEST(Stability, AssumesEachShapeOfAPredictedCycle) {
  Stability stability(1);
  for (Bits k = 0; k < 16; ++k) stability.add({10 + k % 2, k % 2});
  EXPECT_TRUE(stability.propose({10, 0}, 5'999).facts.empty());
  const Proposal proposal = stability.propose({10, 0}, 8'000);
  EXPECT_EQ(proposal.facts, (std::vector<Fact>{{0, 10}, {1, 0}}));
  EXPECT_EQ(proposal.confidence, 8'000);
}

TEST(Stability, GivesUpOnAScalarThatKeepsMoving) {
  Stability stability(0);
  for (Bits value = 0; value < 6; ++value) {
    for (int k = 0; k < 32; ++k) stability.add({value});
    const Proposal proposal = stability.propose({value}, 0);
    EXPECT_EQ(proposal.facts.size(), value < 4 ? 1 : 0);
    stability.note_specialized(proposal.facts);
  }
}

TEST(Trials, TellADifferenceFromNoise) {
  const auto verdict_of = [](double candidate, double scatter) {
    Trial trial;
    for (int k = 0; !trial.verdict(); ++k) {
      const double work = 1 + k % 4;
      trial.add(false, 1000 * work * (1 + scatter * (k % 5 - 2)), work);
      trial.add(true, candidate * work * (1 + scatter * (k % 5 - 2)), work);
    }
    return *trial.verdict();
  };
  EXPECT_TRUE(verdict_of(1050, 0).slower());
  EXPECT_TRUE(verdict_of(950, 0).faster());
  EXPECT_FALSE(verdict_of(1010, 0).slower());
  EXPECT_FALSE(verdict_of(1050, 0.2).slower());
  EXPECT_TRUE(verdict_of(2000, 0.2).slower());
  EXPECT_GT(verdict_of(1050, 0.2).samples, verdict_of(1050, 0).samples);
}

TEST(Footprints, AreDisjointByRangeOrByStride) {
  const auto block = [](std::int64_t offset, std::int64_t columns, std::int64_t step = 4) {
    Footprint bytes(offset, 4);
    bytes.repeat(400, 10);
    bytes.repeat(step, columns);
    return bytes;
  };
  EXPECT_FALSE(block(0, 50).may_overlap(block(200, 50)));
  EXPECT_TRUE(block(0, 51).may_overlap(block(200, 50)));
  EXPECT_TRUE(block(0, 50).may_overlap(block(204, 50)));
  EXPECT_FALSE(block(0, 50, 8).may_overlap(block(4, 50, 8)));
  EXPECT_FALSE(block(0, 100).may_overlap(block(4000, 100)));
  EXPECT_FALSE(block(0, 100).may_overlap(block(0, 0)));
  EXPECT_FALSE(block(396, 100, -4).may_overlap_itself());
  EXPECT_TRUE(block(0, 101).may_overlap_itself());
}

TEST(Divisors, AreExactBelowTwoToThe31) {
  constexpr std::uint64_t most = (std::uint64_t{1} << 31U) - 1;
  for (const std::uint64_t divisor :
       std::initializer_list<std::uint64_t>{1, 2, 3, 7, 641, 1001, 65'537, most / 2 + 2, most}) {
    const std::uint64_t word = encode_divisor(static_cast<std::int64_t>(divisor), true);
    for (const std::uint64_t n : {std::uint64_t{0}, divisor - 1, divisor, most / divisor * divisor - 1, most}) {
      EXPECT_EQ(n * (word & 0xffffffffU) >> (word >> 32U), n / divisor) << n << " / " << divisor;
    }
  }
}

}  // namespace
}  // namespace accy::jit
