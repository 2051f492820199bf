// Every device that the registry knows of, usable or not.
#pragma once

#include <vector>

#include <accy/runtime/judgement.hpp>

namespace accy::detail {

struct Survey {
  std::vector<Device> devices;
  std::vector<SkippedDevice> skipped;  ///< Each with the reason, and what to install.
};

ACCY_EXPORT Survey survey_devices();

}  // namespace accy::detail
