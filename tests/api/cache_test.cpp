// The disk cache, as processes that run one after another or side by side see it.
//
// A client is this executable again, with ACCY_TEST_CLIENT set: it does its job in place of the test, and exits.
#include "support/cache.hpp"

#include <sys/resource.h>

#include <csignal>
#include <cstdio>
#include <memory>

#include <accy/accy.hpp>

#include "support/devices.hpp"

namespace accy {
namespace {

namespace fs = std::filesystem;
using namespace testing;

constexpr auto row_squares =
    kernel<"row_squares(x, y)">([](In<std::int32_t, 2> x, Out<std::int32_t, 1> y) { y = sum(x * x, axis<1>); });

/// The process is killed, with no chance to tidy up, in the first write that takes a file past this size.
void die_in_write(rlim_t bytes) {
  std::signal(SIGXFSZ, [](int /*signal*/) { std::raise(SIGKILL); });
  const rlimit limit{bytes, bytes};
  setrlimit(RLIMIT_FSIZE, &limit);
}

/// Gives the exit status.
int serve_as_client(const Device& dev, std::string_view job) {
  constexpr int rows = 40, columns = 300;
  constexpr uid_t nobody = 65534;
  std::vector<std::int32_t> host(rows * columns);
  std::vector<std::int32_t> expected(rows);
  for (int k = 0; k < rows * columns; ++k) {
    host[k] = k % 97;
    expected[k / columns] += host[k] * host[k];
  }
  const auto x = tensor(dev, host, {rows, columns});
  const auto y = empty<std::int32_t>(dev, {rows});
  if (job == "unprivileged" && geteuid() == 0 && seteuid(nobody) != 0) return 2;
  if (job.starts_with("die after ")) die_in_write(std::stoi(std::string(job.substr(job.rfind(' ')))));
  if (job == "tune") row_squares.tune(x, y);
  row_squares(x, y);
  if (y.to_vector() != expected) return 1;
  wait_for_jit();
  const KernelStats stats = row_squares.stats(dev);
  std::printf("<compiles %d><disk hits %d>\n%s\n", static_cast<int>(stats.compiles), static_cast<int>(stats.disk_hits),
              row_squares.explain(x, y).text.c_str());
  // LeakSanitizer cannot inspect a process that has changed its user.
  if (job == "unprivileged") std::_Exit(std::fflush(stdout));
  return 0;
}

class Client {
 public:
  explicit Client(const char* job = "launch") {
    const auto& test = *::testing::UnitTest::GetInstance()->current_test_info();
    const ScopedVariable role("ACCY_TEST_CLIENT", job);
    const ScopedVariable program("ACCY_TEST_PROGRAM", fs::read_symlink("/proc/self/exe").c_str());
    const ScopedVariable filter("GTEST_FILTER", (std::string(test.test_suite_name()) + "." + test.name()).c_str());
    const ScopedVariable unsharded("GTEST_TOTAL_SHARDS", nullptr);
    const ScopedVariable unnumbered("GTEST_SHARD_INDEX", nullptr);
    pipe_.reset(popen("exec \"$ACCY_TEST_PROGRAM\" 2>&1", "r"));
  }

  /// Waits for the client, which unless it is killed must have got the right result, and gives all that it printed and
  /// logged.
  std::string output(int signal = 0) {
    std::string text;
    for (int c = 0; (c = std::fgetc(pipe_.get())) != EOF;) text += static_cast<char>(c);
    EXPECT_EQ(pclose(pipe_.release()), signal) << text;
    return text;
  }

 private:
  struct Close {
    void operator()(std::FILE* pipe) const { pclose(pipe); }
  };
  std::unique_ptr<std::FILE, Close> pipe_;
};

constexpr std::string_view compiled = "<compiles 1><disk hits 0>";
constexpr std::string_view loaded = "<compiles 0><disk hits 1>";

class Cache : public DeviceTest {
 protected:
  void SetUp() override {
    if (const char* job = std::getenv("ACCY_TEST_CLIENT")) std::exit(serve_as_client(dev(), job));
    DeviceTest::SetUp();
    cache.emplace();
  }

  std::optional<ScratchCache> cache;
};
ACCY_ON_EVERY_DEVICE(Cache);

/// What does not depend on the back end is tested on one.
class CacheFolder : public Cache {};
INSTANTIATE_TEST_SUITE_P(, CacheFolder, ::testing::Values("cpu"));

TEST_P(Cache, ServesTheNextProcess) {
  EXPECT_TRUE(says_once(Client().output(), compiled));
  EXPECT_TRUE(says_once(Client().output(), loaded));
}

TEST_P(Cache, KeepsTuningRecordsWithoutTheCode) {
  Client("tune").output();
  const auto records = cache->files(".json");
  ASSERT_EQ(records.size(), 1U);
  const std::string record = contents_of(records[0]);
  EXPECT_TRUE(says_once(record, "\"kernel\": \"row_squares\""));

  // Only the records are shipped, and one of them is edited to a choice that shows in the schedule.
  const fs::path shipped = cache->parent() / "shipped";
  fs::create_directories(shipped / "tuning");
  const ScopedVariable folder("ACCY_CACHE_DIR", shipped.c_str());
  const fs::path file = shipped / "tuning" / records[0].filename();
  const auto schedule_under = [&](const std::string& tuning) {
    const std::size_t begin = record.find("\"tuning\": {");
    const std::string edited =
        std::string(record).replace(begin, record.find('}', begin) - begin, "\"tuning\": {" + tuning);
    overwrite(file, edited);
    const std::string output = Client().output();
    EXPECT_EQ(contents_of(file), edited);
    return output.substr(output.find('\n', output.find("<compiles")));
  };
  EXPECT_NE(schedule_under("\"lanes\": 1"), schedule_under("\"lanes\": 4"));
}

TEST_P(CacheFolder, IsFilledByEightAtOnceAndMendsACutEntry) {
  for (Client& client : std::vector<Client>(8)) EXPECT_EQ(client.output().find("ignored"), std::string::npos);
  EXPECT_TRUE(cache->files(".tmp").empty());
  const auto entries = cache->files(".code");
  ASSERT_EQ(entries.size(), 1U);
  EXPECT_TRUE(says_once(Client().output(), loaded));

  fs::resize_file(entries[0], fs::file_size(entries[0]) / 2);
  const std::string output = Client().output();
  EXPECT_TRUE(says_once(output, compiled));
  EXPECT_TRUE(says_once(output, entries[0].string() + ": it is cut short"));
  EXPECT_TRUE(says_once(Client().output(), loaded));
}

TEST_P(CacheFolder, SurvivesWritersThatAreKilled) {
  // Before the first byte, in the header, and in the code.
  std::vector<Client> doomed;
  for (const char* job : {"die after 0", "die after 20", "die after 500"}) doomed.emplace_back(job);
  for (Client& client : doomed) client.output(SIGKILL);
  EXPECT_EQ(cache->files(".tmp").size(), 3U);
  EXPECT_TRUE(cache->files(".code").empty());

  const std::string output = Client().output();
  EXPECT_TRUE(says_once(output, compiled));
  EXPECT_EQ(output.find("ignored"), std::string::npos);
  EXPECT_TRUE(says_once(Client().output(), loaded));
}

TEST_P(CacheFolder, MayBeReadOnly) {
  fs::create_directory(cache->root());
  fs::permissions(cache->parent(), fs::perms{0755});
  fs::permissions(cache->root(), fs::perms{0555});
  const std::string output = Client("unprivileged").output();
  EXPECT_TRUE(says_once(output, compiled));
  EXPECT_TRUE(says_once(output, "Permission denied"));
  EXPECT_TRUE(fs::is_empty(cache->root()));
}

TEST_P(CacheFolder, MayBeUnusable) {
  overwrite(cache->root(), "a file");
  const std::string output = Client().output();
  EXPECT_TRUE(says_once(output, compiled));
  EXPECT_TRUE(says_once(output, cache->root().string()));
  EXPECT_EQ(contents_of(cache->root()), "a file");
}

TEST_P(CacheFolder, MayBeOff) {
  const ScopedVariable off("ACCY_CACHE_DIR", "off");
  const ScopedVariable usual("XDG_CACHE_HOME", cache->parent().c_str());
  Client("tune").output();
  EXPECT_TRUE(says_once(Client().output(), compiled));
  EXPECT_TRUE(fs::is_empty(cache->parent()));
  EXPECT_FALSE(fs::exists("off"));
}

}  // namespace
}  // namespace accy
