// The choices of a schedule that measurement may overrule.
#pragma once

#include <optional>

namespace accy::jit {

/// Departures from the scheduler's own choices. Zero leaves a choice to it; a value that cannot work is ignored.
struct Tuning {
  int threads = 0;
  int lanes = 0;
  int unroll = 0;
  int tile = 0;
  int waves = 0;  ///< Groups for each compute unit, where the work is divided by choice.
  std::optional<bool> streaming{};
  bool vendor = false;  ///< Plain products go to a vendor's library, if there is one and the options allow it.

  friend bool operator==(const Tuning&, const Tuning&) = default;
};

}  // namespace accy::jit
