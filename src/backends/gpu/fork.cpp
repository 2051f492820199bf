// Notes a `fork` in the child.
#include "backends/gpu/fork.hpp"

#include <pthread.h>

#include <atomic>

#include "jit/text.hpp"

namespace accy::backends {

using detail::fail;

namespace {

std::atomic<bool> forked{false};

}  // namespace

void watch_for_fork() {
  static const int status = pthread_atfork(nullptr, nullptr, [] { forked.store(true, std::memory_order_relaxed); });
  if (status != 0) fail(ErrorCode::out_of_memory, "no memory is left for a fork handler");
}

bool in_forked_child() { return forked.load(std::memory_order_relaxed); }

void refuse_forked_child(std::string_view backend) {
  if (!in_forked_child()) return;
  fail(ErrorCode::device_unavailable, backend,
       ": GPU drivers do not survive fork; use the CPU in this child, or fork before the first use of a device");
}

}  // namespace accy::backends
