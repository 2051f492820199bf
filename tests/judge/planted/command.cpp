// The `accy` command, among the planted back ends.
#include "command.hpp"

#include <sstream>

#include <nlohmann/json.hpp>

#include "judge/planted/registry.hpp"
#include "support/cache.hpp"

namespace accy::testing {
namespace {

using command::Status;
using Json = nlohmann::json;
using Words = std::vector<std::string>;

class Command : public ::testing::Test {
 protected:
  /// Gives standard output, and then standard error.
  static std::string run(const Words& words, Status expected = Status::success) {
    std::ostringstream out;
    EXPECT_EQ(command::run(words, out, out), expected) << out.str();
    return out.str();
  }

  static Json json(Words words, Status expected = Status::success) {
    words.emplace_back("--json");
    return Json::parse(run(words, expected));
  }

  static ::testing::AssertionResult has(const std::string& text, const Words& parts) {
    for (const std::string& part : parts) {
      if (text.find(part) == std::string::npos)
        return ::testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
    }
    return ::testing::AssertionSuccess();
  }

  static Words small_judge(const Words& more) {
    Words words{"judge", "--kernel", "axpy", "--dtype", "f32", "--size", "64,256"};
    words.insert(words.end(), more.begin(), more.end());
    return words;
  }

  ScratchCache cache_;
  ScopedVariable quiet_{"ACCY_LOG", nullptr};
  std::string file_ = cache_.parent() / "File";
};

TEST_F(Command, ListsDevicesAndWhyOneIsMissing) {
  const std::string text = run({"devices"});
  EXPECT_TRUE(
      has(text, {"cpu: ", "twin:1: ", "features", "broken: missing\n  its driver is too old; install a newer"}));
  EXPECT_EQ(text.find_first_of("\x1b\xff"), std::string::npos);
  const Json listed = json({"devices"});
  EXPECT_EQ(listed["devices"].size(), 5);
  EXPECT_EQ(listed["devices"][1]["identity"], "<i>\"hasty\" & 0\x1b\xef\xbf\xbd");
  EXPECT_EQ(listed["missing"][0]["name"], "broken");
}

TEST_F(Command, JudgeFailsOnADisagreementAndSaysWhere) {
  const std::string text = run(small_judge({"--html", file_}), Status::disagreement);
  const Words findings{"WRONG", "axpy f32 64 on twin:1: ", "broken is missing", "disagree with the reference: 6 of 10"};
  EXPECT_TRUE(has(text, findings));
  const std::string page = contents_of(file_);
  EXPECT_TRUE(has(page, findings));
  EXPECT_TRUE(has(page, {"Roofline", "Speed against size", "<svg", "&#60;i&#62;&#34;hasty&#34; &#38; 0"}));
  for (const char* foreign : {"<i>", "\xff", "http", "src=", "href=", "\"nan", ",nan", "<script"})
    EXPECT_EQ(page.find(foreign), std::string::npos) << foreign;
  EXPECT_EQ(json(small_judge({}), Status::disagreement)["agrees"], false);
}

TEST_F(Command, JudgeGoesOnPastADeviceThatFailsAndThenSaysSo) {
  far_is_lost = true;
  const std::string text = run(small_judge({"--device", "far,cpu"}), Status::failure);
  far_is_lost = false;
  EXPECT_TRUE(has(text, {"axpy f32 256 failed on far: the far device is lost", "The other 2 agree"}));
}

TEST_F(Command, IgnoresCaseAndStraySpaces) {
  const Json report =
      json({" JUDGE ", "--Device", " CPU ,Far", "--KERNEL= Softmax", " --dtype", "BF16 ", "--size", "64"});
  EXPECT_EQ(report["agrees"], true);
  ASSERT_EQ(report["cells"].size(), 1);
  EXPECT_EQ(report["cells"][0]["kernel"], "softmax");
  EXPECT_EQ(report["cells"][0]["rows"][1]["device"], "far");
  EXPECT_GT(report["cells"][0]["rows"][0]["median_ns"], 0);
  EXPECT_TRUE(has(run({"Cache", "CLEAR", "--HELP"}), {"--records", "Exit status"}));
}

TEST_F(Command, AnswersAMistakeWithTheValidChoices) {
  const std::pair<Words, Words> cases[] = {
      {{}, {"needs a command", "devices, judge, cache"}},
      {{"jugde"}, {"\"jugde\"", "Did you mean judge?", "devices, judge, cache"}},
      {{"cache"}, {"info, clear, export, import"}},
      {{"cache", "wipe"}, {"`accy cache`", "info, clear, export, import"}},
      {{"cache", "clear", "--record"}, {"Did you mean --records?", "--json"}},
      {{"cache", "export"}, {"FILE"}},
      {{"judge", "--htlm", "page"}, {"Did you mean --html?", "--device, --kernel"}},
      {{"judge", "--device", "cpy"}, {"Did you mean cpu?", "cpu, hasty, broken, twin, far"}},
      {{"judge", "--kernel", "sofmax"}, {"Did you mean softmax?", "axpy, gelu"}},
      {{"judge", "--dtype", "double"}, {"f32, f16, bf16"}},
      {{"judge", "--size", "7"}, {"64, 256"}}};
  for (const auto& [words, parts] : cases) EXPECT_TRUE(has(run(words, Status::usage), parts));
  EXPECT_TRUE(has(run({"judge", "--device", "broken"}, Status::failure), {"install a newer one"}));
  EXPECT_TRUE(has(run({"judge", "--html", file_ + "/page"}, Status::failure), {"cannot write", file_}));
}

TEST_F(Command, ClearingCodeKeepsRecords) {
  run({"judge", "--kernel", "transpose", "--dtype", "f16", "--size", "64", "--device", "cpu"});
  overwrite(cache_.root() / "tuning" / "notes.json", "mine");
  const Json before = json({"cache", "info"});
  EXPECT_GT(before["code_entries"], 0);
  EXPECT_GT(before["measurements"], 0);
  EXPECT_EQ(before["ignored"].size(), 1);

  EXPECT_EQ(json({"cache", "clear"})["deleted_code_entries"], before["code_entries"]);
  EXPECT_TRUE(cache_.files(".code").empty());
  EXPECT_EQ(json({"cache", "info"})["measurements"], before["measurements"]);
  run({"cache", "clear", "--records"});
  EXPECT_EQ(cache_.files(".json"), std::vector{cache_.root() / "tuning" / "notes.json"});
}

TEST_F(Command, ExportedRecordsImportAsTheyWere) {
  run(small_judge({"--device", "cpu,far"}));
  const auto all_records = [&] {
    std::string all;
    for (const auto& path : cache_.files(".json")) all += path.string() + contents_of(path);
    return all;
  };
  const std::string original = all_records();
  const Json count = json({"cache", "export", file_})["exported_records"];
  EXPECT_EQ(count, cache_.files(".json").size());
  EXPECT_EQ(json({"cache", "import", file_})["kept_records"], count);
  EXPECT_EQ(json({"cache", "import", "--replace", file_})["imported_records"], count);
  run({"cache", "clear", "--records"});
  EXPECT_EQ(json({"cache", "import", file_})["imported_records"], count);
  EXPECT_EQ(all_records(), original);

  run({"cache", "clear", "--records"});
  Json bundle = Json::parse(contents_of(file_));
  bundle["records"].back()["version"] = 2;
  overwrite(file_, bundle.dump());
  EXPECT_TRUE(has(run({"cache", "import", file_}, Status::failure), {"nothing was imported", "newer release"}));
  overwrite(file_, "[1, 2");
  EXPECT_TRUE(has(run({"cache", "import", file_}, Status::failure), {"not JSON"}));
  EXPECT_EQ(all_records(), "");
}

TEST_F(Command, SaysThatTheCacheIsOff) {
  const ScopedVariable off("ACCY_CACHE_DIR", " Off");
  EXPECT_TRUE(json({"cache", "info"})["folder"].is_null());
  EXPECT_TRUE(has(run({"cache", "clear"}, Status::failure), {"ACCY_CACHE_DIR"}));
}

}  // namespace
}  // namespace accy::testing
