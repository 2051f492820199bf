// A reader-writer lock whose writer is `fork`.
#include "jit/trace/gate.hpp"

#include <pthread.h>

namespace accy::jit {
namespace {

// Readers go first, since one reader may be waiting for work that another has yet to begin.
constinit pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;
constinit thread_local int depth = 0;

}  // namespace

InsideJit::InsideJit() {
  [[maybe_unused]] static const int registration =
      pthread_atfork([] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); },
                     [] { pthread_rwlock_init(&gate, nullptr); });
  if (depth++ == 0) pthread_rwlock_rdlock(&gate);
}

InsideJit::~InsideJit() {
  if (--depth == 0) pthread_rwlock_unlock(&gate);
}

}  // namespace accy::jit
