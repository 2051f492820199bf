// `judge` and `best_device` on the devices that this machine has.
#include <accy/accy.hpp>
#include <nlohmann/json.hpp>

#include "judge/judge.hpp"
#include "support/cache.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

::testing::AssertionResult all_agree(const Judgement& judgement) {
  if (judgement.rows.size() < devices().size()) return ::testing::AssertionFailure() << judgement.skipped.at(0).reason;
  for (const JudgeRow& row : judgement.rows) {
    if (!row.agrees) return ::testing::AssertionFailure() << row.device.name() << ": " << row.disagreement;
  }
  return ::testing::AssertionSuccess();
}

class Judge : public DeviceTest {
 protected:
  ScratchCache cache_;
  ScopedVariable quiet_{"ACCY_LOG", nullptr};
};
ACCY_ON_EVERY_DEVICE(Judge);

TEST_P(Judge, TakesArgumentsFromAnyDeviceWithTheirOverlapsAndLeavesThem) {
  const auto shift = trace(
      "shift(a, x, y)",
      [](Scalar<float> a, In<float, 2> x, InOut<float, 2> y) {
        y = a * x + y;
        return std::tuple{softmax(y.value()), argmax(x, axis<0>)};
      },
      Math::fast);
  const std::vector<float> values = noise(40 * 33);
  const auto all = tensor(dev(), values, {40, 33});
  const auto x = flip(slice(all, axis<0>, 0, 39));
  const auto y = slice(all, axis<0>, 1, 40);
  const Judgement judgement = judge(shift, 0.5F, x, y);
  EXPECT_TRUE(all_agree(judgement));
  EXPECT_EQ(judgement.kernel, "shift");
  EXPECT_EQ(judgement.rows[0].source, "generated");
  EXPECT_LT(judgement.rows[0].error, 1e-5);
  EXPECT_EQ(std::ranges::count(devices(), best_device(shift, 0.5F, x, y)), 1);
  EXPECT_EQ(all.to_vector(), values);
}

TEST(Judging, SamplesProductsAttentionAndStencils) {
  const auto a = tensor(device("cpu"), noise(150 * 32), {150, 32});
  const auto b = tensor(device("cpu"), noise(32 * 90, -1, 1, 2), {32, 90});
  const auto mixed = trace("mixed(a, b)", [](In<float, 2> a, In<float, 2> b) {
    const auto heads = expand_dims(a, axis<0, 1>);
    const auto slope = tabulate(a.shape(), [&](Index i, Index j) { return a(i + 1, j) - a(i, j - 1); });
    return std::tuple{relu(matmul(slope, b)), attention(heads, heads, heads), mean(a, axis<0>)};
  });
  const auto with_little_effort = [](const detail::Call& call) { return detail::judge_on(call, devices(), 20'000); };
  const Judgement judgement = detail::KernelAccess::with_call(mixed, with_little_effort, a, b);
  EXPECT_EQ(judgement.referee, Referee::sampled_interpreter);
  EXPECT_TRUE(all_agree(judgement));
}

TEST_P(Judge, TakesAGroupKernelWhoseResultDependsOnTheSubgroups) {
  const auto totals =
      trace("totals(x, y, total)", [](Group<64> g, In<float, 1> x, Out<float, 1> y, InOut<float, 1> total) {
        y.at(g.global_id()) = g.subgroup_sum(x(g.global_id()));
        atomic_add(total.at(0), x(g.global_id()));
      });
  const auto x = tensor(dev(), noise(640));
  const auto total = zeros<float>(dev(), {1});
  const Judgement judgement = judge(totals, groups(10), x, x.copy(), total);
  EXPECT_TRUE(all_agree(judgement));
  EXPECT_EQ(judgement.referee, Referee::interpreter);
  EXPECT_EQ(total.to_vector().at(0), 0);
  EXPECT_NE(totals.graphviz(groups(10), x, x.copy(), total).find("statement 1"), std::string::npos);
}

TEST_P(Judge, MeasurementsChooseBetweenGeneratedCodeAndALibrary) {
  const auto product = [] { return trace("product", [](In<float, 2> a) { return matmul(a, a); }); };
  const auto x = tensor(dev(), noise(96 * 96), {96, 96});
  const Device here[] = {dev()};
  const auto judge_here = [&](const detail::Call& call) { return detail::judge_on(call, here, 1e6); };
  const auto judged = product();
  const auto source_of = [&](const auto& kernel) {
    const std::string text = kernel.explain(x).text;
    const std::size_t start = text.find("source: ") + 8;
    return text.substr(start, text.find('\n', start) - start);
  };
  EXPECT_EQ(source_of(judged), "generated");
  EXPECT_EQ(detail::KernelAccess::with_call(judged.with({.vendor_libraries = false}), judge_here, x).rows.size(), 1);
  const Judgement judgement = detail::KernelAccess::with_call(judged, judge_here, x);
  if (judgement.rows.size() == 1) GTEST_SKIP() << "no vendor's library for this device";
  const std::string library = judgement.rows.at(1).source;
  EXPECT_TRUE(judgement.rows[0].agrees && judgement.rows[1].agrees);
  EXPECT_NE(library, "generated");
  EXPECT_NE(judgement.rows[0].revision, judgement.rows[1].revision);
  EXPECT_EQ(source_of(judged), judgement.fastest().source);

  const auto source_after = [&](const std::string& source, const char* member, const nlohmann::json& value) {
    for (const auto& path : cache_.files(".json")) {
      auto record = nlohmann::json::parse(contents_of(path));
      if (record.contains("sources")) record["sources"][source][member] = value;
      overwrite(path, record.dump());
    }
    return source_of(product());
  };
  EXPECT_EQ(source_after(library, "median_ns", 1e12), "generated");
  EXPECT_EQ(source_after("generated", "median_ns", 1e13), library);
  EXPECT_EQ(source_after(library, "agrees", false), "generated");
  EXPECT_EQ(source_after(library, "agrees", true), library);
  EXPECT_EQ(source_after(library, "revision", "0123456789abcdef"), "generated");
}

TEST_P(Judge, ThrowsWhatALaunchWould) {
  const auto pick =
      trace("pick(x, at, y)", [](In<float, 1> x, In<int, 1> at, Out<float, 1> y) { y = take(x, at, axis<0>); });
  const auto x = zeros<float>(dev(), {4});
  EXPECT_TRUE(throws(ErrorCode::shape_mismatch, {"pick"}, [&] { judge(pick, x, zeros<int>(dev(), {3}), x.copy()); }));
  EXPECT_TRUE(throws(ErrorCode::out_of_range, {"pick"}, [&] { judge(pick, x, full<int>(dev(), {4}, 9), x.copy()); }));
  EXPECT_TRUE(all_agree(judge(pick, x, zeros<int>(dev(), {0}), zeros<float>(dev(), {0}))));
}

TEST(Judging, ARevisionFollowsTheCodeAndNotTheName) {
  const auto revision = [](const char* name, float factor) {
    std::vector<float> x = noise(100);
    return judge(trace(name, [=](InOut<float, 1> y) { y = y * factor; }), x).rows.at(0).revision;
  };
  EXPECT_EQ(revision("one", 0.25), revision("another", 0.25));
  EXPECT_NE(revision("one", 0.25), revision("one", 0.75));
}

TEST(Judging, ADeviceThatLacksTheTierIsSkipped) {
  const auto x = zeros<float>(device("cpu"), {4});
  const Judgement judgement = judge(trace("tensor", [](In<float, 1> a) { return a + 1; }, Math::tf32_tensor), x);
  EXPECT_EQ(judgement.skipped.at(0).name, "cpu");
  EXPECT_NE(judgement.skipped.at(0).reason.find("tf32_tensor"), std::string::npos);
}

}  // namespace
}  // namespace accy::testing
