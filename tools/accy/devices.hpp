// Devices as the reports show them.
#pragma once

#include <accy/runtime/judgement.hpp>

#include "printing.hpp"

namespace accy::command {

Json to_json(const Device& device);
Json to_json(const std::vector<SkippedDevice>& skipped);

}  // namespace accy::command
