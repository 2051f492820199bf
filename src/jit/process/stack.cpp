// The stack is only address space until it is used.
#include "jit/process/stack.hpp"

#include <pthread.h>

#include <exception>

#include "jit/environment.hpp"
#include "jit/process/signals.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

/// What a main thread has, and so what compilers expect.
constexpr std::size_t base_bytes = 8 << 20;
/// The deepest recursion takes a fraction of this for each node, which leaves room for a build with sanitizers.
constexpr std::size_t bytes_for_each = 8 << 10;

struct Job {
  std::function<void()> work;
  std::exception_ptr failure{};
};

void* run(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  try {
    job.work();
  } catch (...) {
    job.failure = std::current_exception();
  }
  return nullptr;
}

}  // namespace

void run_on_own_stack(std::size_t size, const std::function<void()>& work) {
  const std::size_t bytes = base_bytes + size * bytes_for_each;
  Job job{with_present_environment(work)};
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_t thread{};
  const auto start = [&] {
    const BlockedSignals blocked;
    return pthread_create(&thread, &attributes, run, &job) == 0;
  };
  const bool started = pthread_attr_setstacksize(&attributes, bytes) == 0 && start();
  pthread_attr_destroy(&attributes);
  if (!started)
    detail::fail(ErrorCode::out_of_memory, "the JIT cannot start a thread with a stack of ", bytes, " bytes");
  pthread_join(thread, nullptr);
  if (job.failure) std::rethrow_exception(job.failure);
}

}  // namespace accy::jit
