// The thread that compiles while the application runs.
#pragma once

#include <functional>

namespace accy::jit {

/// Jobs run one at a time, in order, inside the JIT's gate, which the caller holds too. They must not throw. Once the
/// process is exiting, a job is destroyed without being run.
void run_in_background(std::function<void()> job);

/// Returns when no job is running or waiting.
void wait_for_background();

/// Call after a compiler's first use. Exit handlers run last to first, so this one then ends the background work
/// before that compiler's own handlers take it apart.
void stop_background_at_exit();

}  // namespace accy::jit
