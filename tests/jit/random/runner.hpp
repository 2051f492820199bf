// Runs a random case on a device, and compares all of its memory and results with the reference interpreter's.
#pragma once

#include <gtest/gtest.h>

#include <functional>
#include <string>

#include <accy/runtime/device.hpp>

#include "jit/random/generator.hpp"
#include "jit/schedule/schedule.hpp"

namespace accy::testing {

/// `account` gets the plan in words.
::testing::AssertionResult matches_interpreter(const RandomCase& test, const Device& device,
                                               const jit::ScheduleContext& context, std::string& account);

/// The first `count` seeds, or those that ACCY_TEST_SEEDS=FIRST:COUNT names.
void for_each_seed(std::uint32_t count, const std::function<void(std::uint32_t)>& body);

}  // namespace accy::testing
