// A reader-writer lock whose writer is `fork`.
#include "jit/process/gate.hpp"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <ctime>
#include <thread>

namespace accy::jit {
namespace {

using namespace std::chrono_literals;

// Readers go first, so that a `fork` which waits for one compilation holds up no launch. Readers that always overlap
// would keep it out for ever, so after a while they make way.
constexpr std::chrono::nanoseconds patience_of_fork = 200ms;
/// One reader may be waiting for work that another has yet to begin, so none makes way for longer than this.
constexpr auto patience_of_readers = 5s;

constinit pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
constinit std::atomic<int> impatient_forks{0};
constinit thread_local int depth = 0;

void close_gate() {
  const std::chrono::nanoseconds end = std::chrono::system_clock::now().time_since_epoch() + patience_of_fork;
  const std::timespec deadline{end / 1s, (end % 1s).count()};
  if (pthread_rwlock_timedwrlock(&gate, &deadline) == 0) return;
  ++impatient_forks;
  pthread_rwlock_wrlock(&gate);
  --impatient_forks;
}

/// The lock records its owner's thread id, which the child does not share, so unlocking tells only ThreadSanitizer.
void reset_in_child() {
  pthread_rwlock_unlock(&gate);
  pthread_rwlock_init(&gate, nullptr);
  impatient_forks = 0;
}

[[gnu::constructor(fork_closes_gate)]] void watch_for_fork() {
  pthread_atfork(close_gate, [] { pthread_rwlock_unlock(&gate); }, reset_in_child);
}

}  // namespace

InsideJit::InsideJit() {
  if (depth++ != 0) return;
  for (auto waited = 0ms; impatient_forks != 0 && waited < patience_of_readers; ++waited)
    std::this_thread::sleep_for(1ms);
  pthread_rwlock_rdlock(&gate);
}

InsideJit::~InsideJit() {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace accy::jit
