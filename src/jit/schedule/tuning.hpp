// The choices of a schedule that measurement may overrule.
#pragma once

#include <optional>
#include <utility>

namespace accy::jit {

/// Departures from the scheduler's own choices. Zero leaves a choice to it; a value that cannot work is ignored.
/// What a number means depends on the skeleton: see trace/tuner.cpp. One tuning serves every stage of a plan, and is
/// measured on the whole.
struct Tuning {
  int threads = 0;
  int lanes = 0;
  int unroll = 0;
  int tile = 0;
  int waves = 0;  ///< Groups for each compute unit, or for a GPU's product the splits of its depth.
  std::optional<bool> streaming{};
  bool vendor = false;  ///< Plain products go to a vendor's library, if there is one and the options allow it.

  [[nodiscard]] int waves_or(int usual) const { return waves > 0 ? waves : usual; }

  friend bool operator==(const Tuning&, const Tuning&) = default;
};

/// The numbers, by their names in logs and in stored records.
inline constexpr std::pair<const char*, int Tuning::*> tuned_numbers[] = {{"threads", &Tuning::threads},
                                                                          {"lanes", &Tuning::lanes},
                                                                          {"unroll", &Tuning::unroll},
                                                                          {"tile", &Tuning::tile},
                                                                          {"waves", &Tuning::waves}};

}  // namespace accy::jit
