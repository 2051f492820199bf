// Keeps a forked child away from the GPU drivers of its parent.
#pragma once

#include <string_view>

namespace accy::backends {

/// Called before a GPU driver is first used. Its threads and handles do not survive a `fork` from then on.
void watch_for_fork();

/// Whether this is the child of such a `fork`, where no driver may be called, not even to free something.
bool in_forked_child();

/// Throws `device_unavailable` in such a child.
void refuse_forked_child(std::string_view backend);

}  // namespace accy::backends
