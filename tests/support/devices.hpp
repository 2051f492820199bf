// Runs one test body on every back end, and reports a missing one as a skip.
//
//   class Softmax : public accy::testing::DeviceTest {};
//   ACCY_ON_EVERY_DEVICE(Softmax);
//   TEST_P(Softmax, SumsToOne) { auto x = accy::zeros<float>(dev(), {4}); ... }
#pragma once

#include <gtest/gtest.h>

#include <cstdlib>
#include <initializer_list>
#include <string>
#include <string_view>

#include <accy/runtime/device.hpp>
#include <accy/runtime/error.hpp>

namespace accy::testing {

class DeviceTest : public ::testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    try {
      device(GetParam());
    } catch (const Error& error) {
      // Where a back end is known to be installed, its absence is a failure.
      const char* required = std::getenv("ACCY_TEST_REQUIRE");
      const bool is_required = required != nullptr && std::string_view(required).find(GetParam()) != std::string::npos;
      if (is_required || error.code() != ErrorCode::device_unavailable) throw;
      GTEST_SKIP() << error.what();
    }
  }

  [[nodiscard]] static Device dev() { return device(GetParam()); }
};

/// Whether `action` throws an `Error` with that code, whose message holds all of `words`.
template <class Action>
::testing::AssertionResult throws(ErrorCode code, std::initializer_list<std::string_view> words, Action&& action) {
  try {
    action();
  } catch (const Error& error) {
    const std::string_view message = error.what();
    if (error.code() != code) {
      return ::testing::AssertionFailure() << "code " << static_cast<int>(error.code()) << " for: " << message;
    }
    for (const std::string_view word : words) {
      if (message.find(word) == std::string_view::npos) {
        return ::testing::AssertionFailure() << "no \"" << word << "\" in: " << message;
      }
    }
    return ::testing::AssertionSuccess();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace accy::testing

#define ACCY_ON_EVERY_DEVICE(Suite)                                             \
  INSTANTIATE_TEST_SUITE_P(, Suite, ::testing::Values("cpu", "cuda", "vulkan"), \
                           [](const auto& backend) { return std::string(backend.param); })
