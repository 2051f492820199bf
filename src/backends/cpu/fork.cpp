// The handlers that run around `fork`.
#include "backends/cpu/fork.hpp"

#include <pthread.h>

#include <memory>

namespace accy::backends::cpu {
namespace {

std::shared_mutex& gate() {
  static auto* const mutex = new std::shared_mutex;
  return *mutex;
}

bool forked = false;

void enter_child() {
  // The lock records its owner's thread id, which the child does not share, so it cannot be unlocked there.
  std::construct_at(&gate());
  forked = true;
}

// Handlers prepare in the reverse order of their registration. These are registered when the library is loaded, so any
// that wait for a whole compilation have finished before the gate closes.
[[maybe_unused]] const int registration = pthread_atfork([] { gate().lock(); }, [] { gate().unlock(); }, enter_child);

}  // namespace

std::shared_lock<std::shared_mutex> delay_fork() { return std::shared_lock(gate()); }

bool is_forked_child() { return forked; }

}  // namespace accy::backends::cpu
