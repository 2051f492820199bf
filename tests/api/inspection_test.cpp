// `explain`, `emit` and `ACCY_DUMP`.
#include <cstdlib>
#include <filesystem>
#include <set>

#include <accy/accy.hpp>

#include "support/devices.hpp"

namespace accy::testing {
namespace {

constexpr auto scale_and_shift = kernel<"scale_and_shift(a, x, y)", Math::fast>(
    [](Scalar<float> a, In<float, 1> x, InOut<float, 1> y) { y = a * -(-x) + y; });

class Inspection : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Inspection);

TEST_P(Inspection, ExplainShowsTheFormThatWasExtractedForTheDevice) {
  auto x = zeros<float>(dev(), {100});
  const std::string text = scale_and_shift.explain(2.F, x, x).text;
  EXPECT_NE(text.find("double-negation"), std::string::npos) << text;
  EXPECT_EQ(text.find("negate("), std::string::npos) << text;
  EXPECT_EQ(text.find("fma(") != std::string::npos, dev().profile().supports(Feature::fused_multiply_add)) << text;
  EXPECT_NE(text.find("guards: none"), std::string::npos) << text;
  EXPECT_EQ(scale_and_shift.stats(dev()).launches, 0);
}

TEST_P(Inspection, WhatIsExtractedIsWhatRuns) {
  const auto body = [](In<float, 1> a, In<float, 1> b) { return a * b - 1.F; };
  const auto a = full<float>(dev(), {1}, 1 + 0x1p-13F);
  const auto b = full<float>(dev(), {1}, 1 - 0x1p-13F);
  EXPECT_EQ(trace("exact", body)(a, b).item(), 0);
  EXPECT_EQ(trace("fast", body, Math::fast)(a, b).item(),
            dev().profile().supports(Feature::fused_multiply_add) ? -0x1p-26F : 0);
}

TEST_P(Inspection, ATierThatTheDeviceLacksIsRefused) {
  const auto launch = [] {
    trace("tensor", [](In<float, 1> x) { return x + 1; }, Math::tf32_tensor)(zeros<float>(dev(), {1}));
  };
  EXPECT_NE(bool(throws(ErrorCode::capability_mismatch, {"\"tensor\"", "tf32_tensor"}, launch)),
            dev().profile().supports(Math::tf32_tensor));
}

TEST_P(Inspection, DumpWritesEveryStageInsideItsFolder) {
  const auto folder = std::filesystem::path(::testing::TempDir()) / ("accy-dump-" + std::to_string(getpid()));
  const auto x = zeros<float>(dev(), {5});
  wait_for_jit();
  setenv("ACCY_DUMP", folder.c_str(), 1);
  trace("../up", [](In<float, 1> values) { return values * 0.12345F; })(x);
  unsetenv("ACCY_DUMP");
  std::set<std::string> stages;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.is_regular_file() && entry.file_size() > 0) stages.insert(entry.path().stem().string().substr(3));
  }
  std::filesystem::remove_all(folder);
  EXPECT_EQ(stages, (std::set<std::string>{"program", "extract", "shapes", "fuse", "schedule", "skeleton", "lower",
                                           "compile", "timings"}));
}

TEST(Emit, NeedsNoDevice) {
  const Artifact object = scale_and_shift.emit(Target::cpu()).at(0);
  EXPECT_EQ(object.format, ArtifactFormat::object);
  EXPECT_TRUE(object.code.starts_with("\177ELF"));
  EXPECT_EQ(scale_and_shift.emit(Target::vulkan()).at(0).format, ArtifactFormat::spirv);
}

TEST(Emit, AsksForArgumentsWhenItCannotGuessShapes) {
  constexpr auto halves = kernel<"halves(x)">([](In<float, 1> x) { return reshape(x, {3, 7}) + 1; });
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"halves", "pass arguments"}, [&] { (void)halves.emit(Target::vulkan()); }));
  EXPECT_EQ(halves.emit(Target::vulkan(), std::vector<float>(21)).size(), 1);
}

}  // namespace
}  // namespace accy::testing
