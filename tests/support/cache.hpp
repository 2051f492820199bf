// A cache folder of a test's own, and what tests need to look into it and to damage it.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace accy::testing {

/// Sets an environment variable, or with null unsets it, until the end of the scope.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const char* value) : name_(name) {
    if (const char* before = std::getenv(name)) before_ = before;
    set(value);
  }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { set(before_ ? before_->c_str() : nullptr); }

 private:
  void set(const char* value) const { value != nullptr ? setenv(name_, value, 1) : unsetenv(name_); }

  const char* name_;
  std::optional<std::string> before_;
};

/// Points `ACCY_CACHE_DIR` at a folder that does not exist yet, and turns the log on.
class ScratchCache {
 public:
  ScratchCache() = default;
  ScratchCache(const ScratchCache&) = delete;
  ScratchCache& operator=(const ScratchCache&) = delete;
  ~ScratchCache() {
    std::error_code ignored;
    std::filesystem::remove_all(parent_, ignored);
  }

  [[nodiscard]] const std::filesystem::path& parent() const { return parent_; }
  [[nodiscard]] const std::filesystem::path& root() const { return root_; }

  /// The files whose extension starts with `extension`, in order.
  [[nodiscard]] std::vector<std::filesystem::path> files(std::string_view extension = "") const {
    std::vector<std::filesystem::path> found;
    for (const auto& item : std::filesystem::recursive_directory_iterator(parent_)) {
      if (!item.is_directory() && item.path().extension().string().starts_with(extension)) found.push_back(item.path());
    }
    std::ranges::sort(found);
    return found;
  }

 private:
  static std::filesystem::path new_folder() {
    std::string name = std::filesystem::temp_directory_path() / "accy-test-XXXXXX";
    EXPECT_NE(mkdtemp(name.data()), nullptr);
    return name;
  }

  std::filesystem::path parent_ = new_folder();
  std::filesystem::path root_ = parent_ / "cache";
  ScopedVariable folder_{"ACCY_CACHE_DIR", root_.c_str()};
  ScopedVariable log_{"ACCY_LOG", "1"};
};

inline std::string contents_of(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

inline void overwrite(const std::filesystem::path& path, std::string_view bytes) {
  std::ofstream(path, std::ios::binary) << bytes;
}

template <class Action>
std::string log_of(Action&& action) {
  ::testing::internal::CaptureStderr();
  action();
  return ::testing::internal::GetCapturedStderr();
}

/// Whether exactly one line of `log` holds `words`.
inline ::testing::AssertionResult says_once(const std::string& log, std::string_view words) {
  const std::size_t first = log.find(words);
  if (first != std::string::npos && log.find(words, log.find('\n', first)) == std::string::npos) {
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "not one line with \"" << words << "\" in:\n" << log;
}

inline ::testing::AssertionResult says_only(const std::string& log, std::string_view words) {
  if (std::ranges::count(log, '\n') == 1) return says_once(log, words);
  return ::testing::AssertionFailure() << "not one line, about \"" << words << "\":\n" << log;
}

/// Runs `body(k)` in `count` forked processes at once. A failed expectation in any of them fails the test.
template <class Body>
void in_processes(int count, Body body) {
  std::fflush(nullptr);
  std::vector<pid_t> children;
  for (int k = 0; k < count; ++k) {
    children.push_back(fork());
    if (children.back() != 0) continue;
    EXPECT_NO_THROW(body(k));
    std::fflush(nullptr);
    _exit(::testing::Test::HasFailure() ? 1 : 0);
  }
  for (const pid_t child : children) {
    int status = -1;
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
}

}  // namespace accy::testing
