// Finds out what the host is like.
#pragma once

#include <accy/runtime/profile.hpp>

#include "backends/cpu/instruction_set.hpp"

namespace accy::backends::cpu {

/// `ACCY_THREADS` sets `compute_units`. The first call takes a few milliseconds to measure the bandwidth.
DeviceProfile probe(const InstructionSet& instructions);

}  // namespace accy::backends::cpu
