// Gives each oneTBB thread a consecutive share of the work, after which it helps with the shares of the others.
#include "backends/cpu/workers.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <cstdlib>
#include <memory>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>

#include "backends/cpu/fork.hpp"

namespace accy::backends::cpu {
namespace {

constexpr int most_shares = 256;
constexpr int steps_per_share = 64;

/// Each has a cache line to itself, since `next` is counted up atomically.
struct alignas(64) Share {
  std::int64_t next;
  std::int64_t end;
};

void drain(Share& share, std::int64_t step, RangeTask task) {
  const std::atomic_ref next(share.next);
  while (next.load(std::memory_order_relaxed) < share.end) {
    const std::int64_t first = next.fetch_add(step, std::memory_order_relaxed);
    if (first < share.end) task(first, std::min(first + step, share.end));
  }
}

/// As it unloads, oneTBB detaches its workers, which crashes in a forked child, where they and their stacks are gone. A
/// handle that is never released keeps it from trying.
void keep_scheduler_in_child() {
  alignas(tbb::task_scheduler_handle) static std::byte storage[sizeof(tbb::task_scheduler_handle)];
  std::construct_at(reinterpret_cast<tbb::task_scheduler_handle*>(storage), tbb::attach{});
}

}  // namespace

void share_out(std::int64_t count, int threads, RangeTask task) {
  // oneTBB's workers do not exist in a forked child, and waiting for them can hang.
  if (count <= 1 || threads == 1 || is_forked_child()) return task(0, count);

  [[maybe_unused]] static const int registration =
      pthread_atfork(nullptr, nullptr, [] { std::atexit(keep_scheduler_in_child); });

  const int workers = static_cast<int>(std::min<std::int64_t>(count, threads));
  const int share_count = std::min(workers, most_shares);
  const std::int64_t step = std::max<std::int64_t>(count / share_count / steps_per_share, 1);
  Share shares[most_shares];
  for (int k = 0; k < share_count; ++k) shares[k] = {count * k / share_count, count * (k + 1) / share_count};

  // A thread keeps its index in the arena more reliably than it gets the same task.
  const bool whole_arena = workers == tbb::this_task_arena::max_concurrency();
  const auto work = [&](int worker) {
    const int home = whole_arena ? tbb::this_task_arena::current_thread_index() : worker;
    for (int k = 0; k < share_count; ++k) drain(shares[(home + k) % share_count], step, task);
  };
  // The application may be inside a task of its own, whose cancellation must not reach this work, and whose siblings
  // must not run on this thread in the middle of a launch.
  tbb::task_group_context context(tbb::task_group_context::isolated);
  tbb::this_task_arena::isolate([&] { tbb::parallel_for(0, workers, work, tbb::static_partitioner(), context); });
}

}  // namespace accy::backends::cpu
