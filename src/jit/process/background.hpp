// The thread that compiles while the application runs.
#pragma once

#include <functional>

namespace accy::jit {

/// Jobs run one at a time, in order, inside the JIT's gate, which the caller holds too. One that throws is given up.
/// False if the job will not run, because the process is exiting or can start no thread.
bool run_in_background(std::function<void()> job);

/// Returns when no job is running or waiting.
void wait_for_background();

/// Waits for the running job, destroys the others without running them, and takes no more.
void stop_background();

}  // namespace accy::jit
