// Writes the statements of a Group kernel as kernel IR for one thread.
#pragma once

#include "jit/schedule/work.hpp"
#include "jit/threads/thread.hpp"

namespace accy::jit {

/// Gives a guess at what one thread reads and writes in buffers, and at what it computes.
Work write_statements(Thread& thread);

}  // namespace accy::jit
