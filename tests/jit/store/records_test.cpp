// Tuning records. The committed file and its name are version 1 of the format: neither may ever change.
#include <cmath>

#include "jit/store/store.hpp"
#include "jit/store/upkeep.hpp"
#include "jit/text.hpp"
#include "support/cache.hpp"

namespace accy::jit {
namespace {

namespace fs = std::filesystem;
using namespace testing;
using detail::text;

std::string replaced(std::string whole, std::string_view part, std::string_view with) {
  return whole.replace(whole.find(part), part.size(), with);
}

class Records : public ::testing::Test {
 protected:
  void SetUp() override { fs::create_directories(path.parent_path()); }

  void expect_the_record() const {
    const TuningRecord found = find_record(key).value();
    EXPECT_EQ(found.kernel, record.kernel);
    EXPECT_EQ(found.tuning, record.tuning);
    EXPECT_EQ(found.schedule, record.schedule);
    EXPECT_EQ(found.median_ns, record.median_ns);
    EXPECT_EQ(found.samples, record.samples);
    EXPECT_EQ(found.date, record.date);
  }

  ScratchCache cache;
  const fs::path path = cache.root() / "tuning/nvidia-h100-80gb-hbm3-7d9516926df901056914690901077ac8.json";
  const std::string committed = contents_of(ACCY_RECORD_V1);
  const RecordKey key{"NVIDIA H100 80GB HBM3", "CUDA 12.4",
                      "00112233445566778899aabbccddeeff00112233445566778899aabbccddeeff", "12x12"};
  const TuningRecord record{"row_softmax", {256, 4, 2, 0, 8, false}, "rows: 256 threads, 4 lanes", 48612.5, 31,
                            "2026-12-25"};
};

TEST_F(Records, ReadsVersionOne) {
  overwrite(path, committed);
  expect_the_record();
  EXPECT_FALSE(find_record({key.device, key.driver, key.program, "12x13"}));
}

TEST_F(Records, WritesVersionOne) {
  save_record(key, record);
  ASSERT_EQ(cache.files(), std::vector{path});
  EXPECT_EQ(contents_of(path), committed);
}

TEST_F(Records, ReadsWhatAWindowsCheckoutHolds) {
  std::string bytes = "\xEF\xBB\xBF";
  for (const char c : committed) bytes += c == '\n' ? "\r\n" : std::string(1, c);
  overwrite(path, bytes);
  expect_the_record();
}

TEST_F(Records, ReadsAFolderThatCannotBeWritten) {
  overwrite(path, committed);
  for (const fs::path& item : {path, path.parent_path(), cache.root(), cache.parent()}) {
    fs::permissions(item, fs::perms{0555});
  }
  in_processes(1, [&](int) {
    constexpr uid_t nobody = 65534;
    ASSERT_TRUE(geteuid() != 0 || seteuid(nobody) == 0);
    EXPECT_TRUE(says_only(log_of([&] { save_record(key, {}), save_code({}, {}); }), "Permission denied"));
    expect_the_record();
  });
  for (const fs::path& item : {path.parent_path(), cache.root(), cache.parent()}) {
    fs::permissions(item, fs::perms::owner_all);
  }
}

TEST_F(Records, KeepsUnknownMembersAfterItsOwn) {
  overwrite(path,
            replaced(replaced(committed, "{", R"({"note": [1, "ours"],)"), "\"lanes\"", R"("stages": 3, "lanes")"));
  expect_the_record();
  save_record(key, record);
  const std::string expected = replaced(committed, "false", "false,\n    \"stages\": 3");
  EXPECT_EQ(contents_of(path), replaced(expected, "-25\"", "-25\",\n  \"note\": [\n    1,\n    \"ours\"\n  ]"));
}

TEST_F(Records, NeverTouchesANewerVersion) {
  const std::string newer = R"({"format": "accy tuning record", "version": 2, "key": 5})";
  overwrite(path, newer);
  const std::string log = log_of([&] {
    EXPECT_FALSE(find_record(key));
    save_record(key, record);
  });
  EXPECT_TRUE(says_only(log, "a newer release"));
  EXPECT_EQ(contents_of(path), newer);
}

TEST_F(Records, SetsAsideWhatItCannotUse) {
  const std::pair<std::string, const char*> cases[] = {
      {committed.substr(0, 100), "cut short or is not JSON"},
      {"[1, 2]", "not a tuning record"},
      {std::string(30000, '[') + std::string(30000, ']'), "nested too deeply"},
      {replaced(committed, "\"version\": 1", "\"version\": \"1\""), "no valid \"version\""},
      {replaced(committed, "12x12", "3x3"), "record of another size_class"},
      {replaced(committed, "\"tuning\"", "\"turning\""), "no \"tuning\""},
      {replaced(committed, "256,", "4294967552,"), "\"threads\" is not a whole number from 0 to 65536"},
      {replaced(committed, "\"lanes\": 4", "\"lanes\": -4"), "\"lanes\""},
      {replaced(committed, "\"unroll\": 2", "\"unroll\": 2.5"), "\"unroll\""},
      {replaced(committed, "\"waves\": 8", "\"waves\": \"8\""), "\"waves\""},
      {replaced(committed, "false", "0"), "\"streaming\""},
      {replaced(committed, "48612.5", "-1"), "\"median_ns\""},
      {replaced(committed, "31,", "1e300,"), "\"samples\""},
      {replaced(committed, "\"row_softmax\"", "7"), "\"kernel\" is not a string"}};
  for (const auto& [bytes, reason] : cases) {
    overwrite(path, bytes);
    const std::string log = log_of([&] {
      EXPECT_FALSE(find_record(key));
      save_record(key, record);
    });
    EXPECT_TRUE(says_only(log, reason));
    expect_the_record();
    const auto rejected = cache.files(".rejected");
    ASSERT_EQ(rejected.size(), 1U) << reason;
    EXPECT_EQ(contents_of(rejected[0]), bytes);
    fs::remove(rejected[0]);
  }
}

TEST_F(Records, AnImportThatReplacesKeepsNoEarlierChoice) {
  overwrite(path, replaced(committed, "\"waves\": 8,", ""));
  const std::string bundle = detail::export_records();
  const Tuning exported = find_record(key).value().tuning;
  save_record(key, {.tuning = {.waves = 3, .vendor = true}});
  ASSERT_TRUE(find_record(key).value().tuning.vendor);
  EXPECT_EQ(detail::import_records(bundle, true).added, 1);
  EXPECT_EQ(find_record(key).value().tuning, exported);
}

TEST_F(Records, DoesNotSaveWhatItCouldNotRead) {
  save_record(key, record);
  EXPECT_TRUE(says_only(log_of([&] { save_record(key, {.median_ns = std::nan("")}); }), "\"median_ns\""));
  expect_the_record();
}

TEST_F(Records, TakesAnyNameAndFillsInTheDate) {
  const RecordKey odd{"../\xff \"GPU\"", std::string("a\0b", 3), "", "/"};
  save_record(odd, {.kernel = "k\xfe"});
  const TuningRecord found = find_record(odd).value();
  EXPECT_EQ(found.tuning, Tuning{});
  EXPECT_EQ(found.date.size(), 10U);
  EXPECT_TRUE(found.date.starts_with("20") && found.date[4] == '-' && found.date[7] == '-') << found.date;
  EXPECT_EQ(cache.files().at(0).parent_path(), path.parent_path());
}

TEST_F(Records, ManyProcessesLoseNothing) {
  const auto key_of = [](int writer, int k) { return RecordKey{"cpu", "", text(writer), text(k)}; };
  in_processes(8, [&](int writer) {
    for (int k = 0; k < 4; ++k) {
      save_record(key_of(writer, k), {.samples = 10 * writer + k});
      save_record(key, record);
      expect_the_record();
    }
  });
  for (int writer = 0; writer < 8; ++writer) {
    for (int k = 0; k < 4; ++k) EXPECT_EQ(find_record(key_of(writer, k)).value().samples, 10 * writer + k);
  }
  EXPECT_EQ(cache.files().size(), 8 * 4 + 1U);
}

}  // namespace
}  // namespace accy::jit
