// What users see of the JIT: `explain`, Graphviz, the timeline, names in profilers, and answers to mistyped variables.
#include <chrono>
#include <regex>

#include <accy/accy.hpp>
#include <nlohmann/json.hpp>

#include "jit/settings.hpp"
#include "support/cache.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

namespace fs = std::filesystem;

constexpr const char* odd_name = "a\"b<i>&\\N\n\xff(x\"</td>, y)";
constexpr const char* odd_name_in_json = "a\"b<i>&\\N\n\xef\xbf\xbd";

auto unit_rows(const char* name) {
  return trace(name, [](In<float, 2> x, Out<float, 2> y) { y = x / sqrt(sum(x * x, axis<1>, keepdims)); }, Math::fast);
}

bool has(const std::string& text, const char* pattern) { return std::regex_search(text, std::regex(pattern)); }

class Inside : public DeviceTest {};
ACCY_ON_EVERY_DEVICE(Inside);

TEST_P(Inside, ExplainGivesBytesOperationsAndTheBound) {
  const ScopedVariable no_measurements("ACCY_CACHE_DIR", "off");
  const auto x = empty<float>(dev(), {1 << 24});
  const auto add = trace("add(x, y)", [](In<float, 1> a, In<float, 1> b) { return a + b; });
  const Explanation light = add.explain(x, empty<float>(dev(), x.shape()));
  EXPECT_EQ(light.bytes, 12 << 24);
  EXPECT_EQ(light.operations, 1 << 24);
  EXPECT_EQ(light.bottleneck, Bottleneck::memory);
  EXPECT_TRUE(has(light.text, R"(reads x: f32 \[16777216\][^]*bound by memory\n +memory: +201 MB at [^]*16.8 Mop at)"))
      << light.text;

  const Explanation heavy = trace("heavy", [](In<float, 1> a) {
                              return fold(0, 1000, a, [&](Index /*step*/, auto b) { return pow(a, b); });
                            }).explain(x);
  EXPECT_EQ(heavy.bottleneck, Bottleneck::arithmetic);
  EXPECT_GT(heavy.expected_ns, light.expected_ns);
  EXPECT_EQ(add.explain(slice(x, axis<0>, 0, 4), slice(x, axis<0>, 4, 8)).bottleneck, Bottleneck::launches);
}

TEST_P(Inside, WorkIsCountedOnceWhateverTheSchedule) {
  const auto x = empty<float>(dev(), {2048, 2048});
  const auto column_sums = trace("column_sums", [](In<float, 2> a) { return sum(a, axis<0>); });
  EXPECT_NEAR(column_sums.explain(x).operations, 2048 * 2048, 1);
  const auto y = x.copy();
  const Explanation product =
      trace("product", [](In<float, 2> a, In<float, 2> b) { return matmul(a, b); }).explain(x, y);
  EXPECT_LE(product.bytes, 3 * 4 * 2048 * 2048 + 4 * product.temporary_bytes) << product.text;
  const auto slope = trace("slope", [](In<float, 2> a) {
    return tabulate(a.shape(), [&](Index i, Index j) { return clamped(a)(i + 1, j) - clamped(a)(i - 1, j); });
  });
  EXPECT_LT(slope.explain(x).operations, 4 * 2048 * 2048);
}

TEST_P(Inside, GraphvizMarksTheExtractedFormAndKeepsNamesPlain) {
  const auto x = empty<float>(dev(), {8, 8});
  const std::string drawing = unit_rows(odd_name).graphviz(x, x);
  EXPECT_TRUE(has(drawing, R"(<td port="f\d+" bgcolor="[^"]+"><font [^>]+>rsqrt\(%\d+\) </font>.*reciprocal-root)"))
      << drawing;
  EXPECT_TRUE(has(drawing, R"(<td port="f\d+"><font [^>]+>sqrt\()")) << drawing;
  EXPECT_EQ(unit_rows(odd_name).explain(x, x).text.find('\xff'), std::string::npos);

  if (std::system("command -v dot >/dev/null") != 0) GTEST_SKIP() << "Graphviz is not installed";
  const ScratchCache scratch;
  overwrite(scratch.parent() / "e.dot", drawing);
  const ScopedVariable folder("ACCY_TEST_FOLDER", scratch.parent().c_str());
  ASSERT_EQ(std::system("cd \"$ACCY_TEST_FOLDER\" && dot -Tjson e.dot >e.json 2>e.log"), 0);
  EXPECT_EQ(contents_of(scratch.parent() / "e.log"), "");
  const std::string drawn = contents_of(scratch.parent() / "e.json");
  EXPECT_TRUE(has(drawn, R"("text": "kernel \\"a\\"b<i>&\\\\N)")) << drawn;
  EXPECT_TRUE(has(drawn, R"("text": "x\\"<\\?/td> ")")) << drawn;
}

/// A launch, and on the CPU as many more as it takes for a specialized variant to be swapped in.
[[noreturn]] void run_traced_program(const Device& device) {
  const auto x = full<float>(device, {64, 64}, 1);
  for (int k = 0; k < 100; ++k) unit_rows(odd_name)(x, x);
  const auto divide = trace("divide(x, by)", [](InOut<int, 1> y, Scalar<int> by) { y = y / by + y % by; });
  std::vector<int> keys(1 << 16, 1000);
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(60);
  while (device.backend() == Backend::cpu && std::chrono::steady_clock::now() < deadline &&
         has(divide.explain(keys, 7).text, "guards: none")) {
    for (int k = 0; k < 32; ++k) divide(keys, 7);
  }
  std::exit(0);
}

TEST_P(Inside, TheTimelineHasLaunchesDeviceTimesCompilesAndSwaps) {
  // The child starts this program afresh, and comes here with the variable set.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const fs::path path = fs::path(::testing::TempDir()) / ("accy-trace-" + std::to_string(getpid()));
  const ScopedVariable off("ACCY_CACHE_DIR", "off");
  const ScopedVariable trace("ACCY_TRACE",
                             std::getenv("ACCY_TRACE") != nullptr ? std::getenv("ACCY_TRACE") : path.c_str());
  EXPECT_EXIT(run_traced_program(dev()), ::testing::ExitedWithCode(0), "");
  const auto events = nlohmann::json::parse(contents_of(path));
  fs::remove(path);

  std::map<std::string, int> counts;
  double device_is_free = 0;
  for (const auto& event : events) {
    if (event["ph"] == "M") continue;
    const std::string category = event["cat"];
    const std::string name = event["name"];
    if (name.ends_with(odd_name_in_json) || (name == "swap divide" && has(event["args"]["for"], "by == 7")))
      ++counts[category];
    if (category != "device") continue;
    EXPECT_GT(event["dur"], 0);
    EXPECT_GE(event["ts"], device_is_free - 0.01);
    device_is_free = double(event["ts"]) + double(event["dur"]);
  }
  const bool is_cpu = dev().backend() == Backend::cpu;
  EXPECT_EQ(counts["launch"], 100);
  EXPECT_EQ(counts["device"], is_cpu ? 0 : 100);
  EXPECT_EQ(counts["compile"], 1);
  EXPECT_EQ(counts["swap"] > 0, is_cpu);
}

TEST_P(Inside, OnlyUnderAProfilerDoesCodeCarryItsKernelsName) {
  const auto x = full<float>(dev(), {3}, 2);
  const ScratchCache cache;
  const auto run = [&](const char* name, const char* profile) {
    const ScopedVariable setting("ACCY_PROFILE", profile);
    const ScopedVariable quiet("ACCY_LOG", nullptr);
    EXPECT_EQ(trace(name, [](In<float, 1> a) { return a * 0.8125F; })(x).to_vector(), std::vector<float>(3, 1.625));
    std::string code;
    for (const fs::path& path : cache.files(".code")) code += contents_of(path);
    return code;
  };
  const std::string plain = run("first", "off");
  EXPECT_FALSE(has(plain, "first"));
  EXPECT_EQ(run("second", "off"), plain);
  EXPECT_TRUE(has(run("a\"b", " ON "), "accy_map_a_b"));
  EXPECT_TRUE(has(run("second", "1"), "accy_map_second"));
  if (dev().backend() != Backend::cpu) return;
  const fs::path map = "/tmp/perf-" + std::to_string(getpid()) + ".map";
  EXPECT_TRUE(has(contents_of(map), "[0-9a-f]+ [1-9a-f][0-9a-f]* accy_map_a_b\n"));
  fs::remove(map);
}

TEST(Variables, CaseAndSpacesDoNotMatter) {
  const ScopedVariable unset("ACCY_CHECK", nullptr);
  const ScopedVariable lower("accy_check", " True\n");
  EXPECT_TRUE(is_on(jit::Variable::check));
  const ScopedVariable exact("ACCY_CHECK", "Off");
  EXPECT_FALSE(is_on(jit::Variable::check));
  const ScopedVariable folder("ACCY_DUMP", " /Some Folder ");
  EXPECT_EQ(setting(jit::Variable::dump), "/Some Folder");
}

TEST(Variables, AMistakeIsAnsweredWithTheValidChoices) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const ScopedVariable mistyped("ACCY_TRACEE", "1");
  EXPECT_EXIT(std::exit(device("cpu").name() == "cpu" ? 0 : 1), ::testing::ExitedWithCode(0),
              "ACCY_TRACEE is ignored. Did you mean ACCY_TRACE\\? The variables are ACCY_DEVICE, ");
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"Did you mean vulkan?", "cpu, cuda, vulkan"}, [] { device("Vulcan"); }));
  const ScopedVariable wrong("ACCY_LOG", "loud");
  EXPECT_TRUE(
      throws(ErrorCode::invalid_argument, {"ACCY_LOG is \"loud\"", "1, on, true or yes"}, [] { device("cpu"); }));
}

}  // namespace
}  // namespace accy::testing
