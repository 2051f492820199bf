// Every device that the registry knows of, usable or not.
#pragma once

#include <vector>

#include <accy/runtime/judgement.hpp>

#include "jit/rates.hpp"

namespace accy::detail {

struct Survey {
  std::vector<Device> devices;
  std::vector<SkippedDevice> skipped;  ///< Each with the reason, and what to install.
};

ACCY_EXPORT Survey survey_devices();

/// Those that the cost model uses.
ACCY_EXPORT jit::Rates rates_of(const Device& device);

}  // namespace accy::detail
