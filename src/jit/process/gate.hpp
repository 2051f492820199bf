// Keeps `fork` from copying the JIT while some thread is inside it.
#pragma once

#include "jit/process/float_mode.hpp"

namespace accy::jit {

/// Held around all work that takes the JIT's locks, initialises a static or runs a compiler. `fork` waits until no
/// thread holds one, so a child finds every lock free. A thread may hold several.
class InsideJit {
 public:
  InsideJit();
  InsideJit(const InsideJit&) = delete;
  InsideJit& operator=(const InsideJit&) = delete;
  ~InsideJit();

 private:
  DefaultFloatMode mode_;  ///< The constants that the JIT works out end up in code, which other processes load.
};

// The priorities with which the library registers the handlers of `fork` as it loads. `fork` runs them last to first.
inline constexpr int fork_takes_locks = 201;
inline constexpr int fork_closes_gate = 202;
inline constexpr int fork_waits_for_jobs = 203;

}  // namespace accy::jit
