// The judge and the picker among back ends that are wrong, broken or far away.
#include <regex>

#include <accy/accy.hpp>

#include "jit/rates.hpp"
#include "judge/judge.hpp"
#include "judge/planted/registry.hpp"
#include "support/cache.hpp"
#include "support/data.hpp"
#include "support/devices.hpp"

namespace accy::testing {
namespace {

using Names = std::vector<std::string>;

const auto add = trace("add(x, y, z)", [](In<float, 1> x, In<float, 1> y, Out<float, 1> z) { z = x + y; });

class Picker : public ::testing::Test {
 protected:
  static Names agreeing(const Judgement& judgement) {
    Names names;
    for (const JudgeRow& row : judgement.rows) {
      if (row.agrees) names.push_back(row.device.name());
    }
    return names;
  }

  [[nodiscard]] std::string best_from(const char* home) const {
    return best_device(add, x_.to(device(home)), y_.to(device(home)), z_.to(device(home))).name();
  }

  /// Whether `best_device` had to measure.
  [[nodiscard]] bool measures() const {
    const int before = far_launches;
    EXPECT_EQ(best_from("cpu"), "cpu");
    return far_launches != before;
  }

  void edit_records(const char* pattern, const char* replacement) const {
    for (const auto& path : cache_.files(".json"))
      overwrite(path, std::regex_replace(contents_of(path), std::regex(pattern), replacement));
  }

  ScratchCache cache_;
  ScopedVariable quiet_{"ACCY_LOG", nullptr};
  Tensor<float, 1> x_ = tensor(device("cpu"), noise(1000));
  Tensor<float, 1> y_ = tensor(device("cpu"), noise(1000, -1, 1, 2));
  /// It holds the right answer already, which must not help a device that writes nothing.
  Tensor<float, 1> z_ = eval(x_ + y_);
};

TEST_F(Picker, TakesNoDeviceThatIsWrongHoweverFastOrHoweverManyAgreeWithIt) {
  const Judgement judgement = judge(add, x_, y_, z_);
  ASSERT_EQ(judgement.rows.size(), 5);
  EXPECT_EQ(agreeing(judgement), (Names{"cpu", "far"}));
  EXPECT_EQ(judgement.referee, Referee::interpreter);
  EXPECT_LT(judgement.rows[1].median_ns, judgement.rows[0].median_ns);
  EXPECT_TRUE(judgement.rows[2].disagreement.starts_with("z[0] is ")) << judgement.rows[2].disagreement;
  EXPECT_EQ(judgement.fastest().device.name(), "far");
  for (const char* home : {"hasty", "twin", "twin:1"}) EXPECT_EQ(best_from(home), "cpu") << home;

  const Device outvoted[] = {device("twin"), device("twin:1"), device("cpu")};
  const auto among_them = [&](const detail::Call& call) { return detail::judge_on(call, outvoted, 1e6); };
  EXPECT_EQ(agreeing(detail::KernelAccess::with_call(add, among_them, x_, y_, z_)), Names{"cpu"});
}

TEST_F(Picker, FindsAWrongDeviceFromASampleOfALargeOutput) {
  const auto outer = trace("outer(x)", [](In<float, 1> x) { return expand_dims(x, axis<1>) + x; });
  const Judgement judgement = judge(outer, tensor(device("cpu"), noise(1800)));
  EXPECT_EQ(judgement.referee, Referee::sampled_interpreter);
  EXPECT_EQ(agreeing(judgement), (Names{"cpu", "far"}));
}

TEST_F(Picker, ReportsAndSkipsADeviceThatFails) {
  far_is_lost = true;
  const Judgement judgement = judge(add, x_, y_, z_);
  far_is_lost = false;
  ASSERT_EQ(judgement.skipped.size(), 2);
  EXPECT_EQ(judgement.skipped[0].name + ": " + judgement.skipped[0].reason, "far: the far device is lost");
  EXPECT_EQ(judgement.skipped[1].name + ": " + judgement.skipped[1].reason,
            "broken: its driver is too old; install a newer one");
  EXPECT_EQ(judgement.fastest().device.name(), "cpu");

  Judgement hopeless = judgement;
  hopeless.rows.erase(hopeless.rows.begin());
  EXPECT_TRUE(throws(ErrorCode::device_unavailable, {"\"add\"", "on twin, z[0] is", "far was skipped"},
                     [&] { (void)hopeless.fastest(); }));
}

TEST_F(Picker, CountsTransfers) {
  EXPECT_EQ(best_from("cpu"), "cpu");
  EXPECT_EQ(best_from("far"), "far");
}

TEST_F(Picker, MeasuresAgainOnlyForAnotherSizeClassRevisionOrDriver) {
  EXPECT_TRUE(measures());
  EXPECT_FALSE(measures());
  x_ = y_ = tensor(device("cpu"), noise(900));
  z_ = x_.copy();
  EXPECT_FALSE(measures());

  edit_records(R"("revision": "\w+")", R"("revision": "0123456789abcdef")");
  EXPECT_TRUE(measures());
  EXPECT_FALSE(measures());
  edit_records(R"("driver": ")", R"("driver": "older )");
  EXPECT_TRUE(measures());

  x_ = y_ = tensor(device("cpu"), noise(100));
  z_ = x_.copy();
  EXPECT_TRUE(measures());
}

TEST_F(Picker, FollowsWhatIsStored) {
  EXPECT_EQ(best_from("cpu"), "cpu");
  for (const auto& path : cache_.files(".json")) {
    const std::string record = contents_of(path);
    if (record.find("<i>") == std::string::npos)
      overwrite(path, std::regex_replace(record, std::regex(R"("median_ns": [^,]+)"), R"("median_ns": 1e12)"));
  }
  EXPECT_EQ(best_from("cpu"), "far");
}

TEST_F(Picker, MeasurementsFeedTheCostModelUnlessTheyAreOfWrongCode) {
  const auto expected_on = [&](const char* name) {
    const auto x = x_.to(device(name));
    return add.explain(x, x, x).expected_ns;
  };
  const double far = expected_on("far");
  const double hasty = expected_on("hasty");
  judge(add, x_, y_, z_);
  EXPECT_NE(expected_on("far"), far);
  EXPECT_EQ(expected_on("hasty"), hasty);

  const auto heavy = trace("heavy(x)", [](In<float, 1> x) { return sin(cos(tanh(exp(x)))); });
  const auto x = tensor(device("far"), noise(1 << 15));
  const double before = jit::measured_rates(x.device().profile()).operations_per_second;

  const JudgeRow far_row = judge(heavy, x).rows.back();
  EXPECT_DOUBLE_EQ(jit::rates_of(x.device().profile()).operations_per_second,
                   std::max(before, far_row.operations / far_row.median_ns * 1e9));
}

}  // namespace
}  // namespace accy::testing
