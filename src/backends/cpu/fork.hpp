// Keeps the back end usable in a forked child, which has only the thread that forked.
#pragma once

#include <shared_mutex>

namespace accy::backends::cpu {

/// Holds `fork` back while it lives, so that no child inherits a lock or half-changed state from inside LLVM.
[[nodiscard]] std::shared_lock<std::shared_mutex> delay_fork();

bool is_forked_child();

}  // namespace accy::backends::cpu
