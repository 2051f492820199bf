// Checks the code and the words of an `Error`.
#pragma once

#include <functional>
#include <string_view>

#include <gtest/gtest.h>

#include <accy/runtime/error.hpp>

namespace accy::test {

inline ::testing::AssertionResult fails_with(ErrorCode code, std::string_view words,
                                             const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.code() == code && std::string_view(error.what()).find(words) != std::string_view::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure() << "error " << static_cast<int>(error.code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace accy::test
