// Back ends that misbehave on purpose. All run on the CPU, and their clocks claim a hundredth of the time.
//
//   hasty         Launches nothing.
//   broken        Fails to open.
//   twin, twin:1  Subtract floats wherever they should add them, so both are wrong alike.
//   far           Is right, and takes milliseconds for every copy to or from the host.
#pragma once

#include <atomic>

namespace accy::testing {

/// How many launches `far` has made.
inline std::atomic<int> far_launches{0};
/// Makes them fail.
inline std::atomic<bool> far_is_lost{false};

}  // namespace accy::testing
