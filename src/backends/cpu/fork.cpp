// The handlers that run around `fork`.
#include "backends/cpu/fork.hpp"

#include <pthread.h>

#include <memory>

#include "jit/process/gate.hpp"

namespace accy::backends::cpu {
namespace {

std::shared_mutex& gate() {
  static auto* const mutex = new std::shared_mutex;
  return *mutex;
}

bool forked = false;

void enter_child() {
  // The lock records its owner's thread id, which the child does not share, so unlocking tells only ThreadSanitizer.
  gate().unlock();
  std::construct_at(&gate());
  forked = true;
}

[[gnu::constructor(jit::fork_takes_locks)]] void watch_for_fork() {
  pthread_atfork([] { gate().lock(); }, [] { gate().unlock(); }, enter_child);
}

}  // namespace

std::shared_lock<std::shared_mutex> delay_fork() { return std::shared_lock(gate()); }

bool is_forked_child() { return forked; }

}  // namespace accy::backends::cpu
