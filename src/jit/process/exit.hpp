// Ends background work, and the use of the GPUs' compilers, before `exit` takes those compilers apart.
#pragma once

#include <string_view>

#include "jit/process/exit_latch.hpp"

namespace accy::jit {

/// Held, inside the JIT's gate, around a call of a GPU's compiler or loader. `exit` waits until no thread holds one.
class InsideGpuTools {
 public:
  /// Throws `device_unavailable` once the process is exiting. `subject` begins the message.
  explicit InsideGpuTools(std::string_view subject);

 private:
  ExitLatch<InsideGpuTools> latch_;
};

/// As `std::atexit`, which does nothing within the shared library. False if there is no room for the hook.
bool at_exit(void (*hook)());

/// Call after a tool's first use. Exit hooks run last to first, so this one then comes before the tool's own.
void add_exit_hook();

/// Call before giving the background a tool's first use, during which the process may exit.
void watch_for_exit();

}  // namespace accy::jit
