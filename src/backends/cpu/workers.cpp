// Gives each thread a consecutive share of the work, after which it helps with the shares of the others.
//
// The helpers are oneTBB tasks. Starting one takes oneTBB microseconds, so each stays a little while for the next job.
// The caller never waits inside oneTBB, where it might be given the application's tasks in the middle of a launch.
#include "backends/cpu/workers.hpp"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <mutex>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>

#include "backends/cpu/fork.hpp"
#include "backends/cpu/seats.hpp"
#include "jit/process/exit.hpp"

namespace accy::backends::cpu {
namespace {

constexpr int steps_per_share = 64;
/// How long a thread waits without giving up its core.
constexpr std::chrono::microseconds patience(100);

/// Says whether `is_ready` came true in time.
template <class Condition>
bool spin_until(const Condition& is_ready) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  do {
    for (int look = 0; look < 64; ++look) {
      if (is_ready()) return true;
#ifdef __x86_64__
      __builtin_ia32_pause();
#endif
    }
    std::this_thread::yield();
  } while (std::chrono::steady_clock::now() < deadline);
  return false;
}

/// Runs one job at a time. A helper reads the job only while it holds a range of it, without which the job cannot end.
/// So the caller waits for work that has begun, and never for a helper that is late.
class Crew {
 public:
  Crew(int size, bool lingers) : shares_(size), seats_(size), lingers_(lingers) {}

  [[nodiscard]] int size() const { return static_cast<int>(shares_.size()); }

  void deal(std::int64_t count, int workers, RangeTask task) {
    seats_.take(0);
    task_ = task;
    workers_.store(workers, std::memory_order_release);
    remaining_.store(static_cast<std::uint32_t>(count), std::memory_order_relaxed);
    step_.store(std::max<std::uint32_t>(count / workers / steps_per_share, 1), std::memory_order_relaxed);
    const auto start = [&](int k) { return static_cast<std::uint32_t>(count * k / workers); };
    for (int k = workers; k-- > 0;) shares_[k].range.store({start(k), start(k + 1)}, std::memory_order_release);
  }

  /// Starts a helper for each share but the first, unless one is waiting there.
  void staff(int workers) {
    // Either a helper that is leaving sees its new share, or it is seen to have left.
    std::atomic_thread_fence(std::memory_order_seq_cst);
    for (int k = 1; k < workers; ++k) {
      std::atomic<bool>& staffed = shares_[k].staffed;
      if (staffed.load() || staffed.exchange(true)) continue;
      try {
        tbb::this_task_arena::enqueue(Helper{this, k});
      } catch (const std::exception&) {
        staffed = false;  // The job is under way, and the other threads will take this share.
      }
    }
  }

  void work(int home) {
    drain(shares_[home]);
    const int workers = workers_.load(std::memory_order_relaxed);
    // Work at home belongs to the next job.
    for (int k = 1; k < workers && !shares_[home].has_work(); ++k) drain(shares_[(home + k) % workers]);
  }

  void finish() {
    if (!spin_until([&] { return remaining_.load() == 0; })) {
      for (std::uint32_t seen = 0; (seen = remaining_.load()) != 0;) remaining_.wait(seen);
    }
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  struct alignas(8) Range {
    std::uint32_t next = 0;
    std::uint32_t end = 0;
  };

  /// Each has a cache line to itself.
  struct alignas(64) Share {
    [[nodiscard]] bool has_work() const {
      const Range left = range.load();
      return left.next < left.end;
    }

    std::atomic<Range> range;
    std::atomic<bool> staffed = false;
  };

  struct Helper {
    /// ThreadSanitizer cannot see how oneTBB hands this over.
    __attribute__((no_sanitize("thread"))) void operator()() const { crew->serve(home); }

    Crew* crew;
    int home;
  };

  void serve(int home) {
    std::ignore = workers_.load(std::memory_order_acquire);  // It shows ThreadSanitizer that the crew was made before.
    Share& share = shares_[home];
    do {
      lingers_ ? linger(home) : work(home);
      share.staffed = false;
    } while (share.has_work() && !share.staffed.exchange(true));
  }

  /// Works on one job after another, on a core of its own, until none comes in time.
  void linger(int home) {
    do {
      seats_.take(home);
      work(home);
    } while (spin_until([&] { return shares_[home].has_work(); }));
    // A helper that waited on the caller's core saw no job, and would be woken there again.
    seats_.take(home);
    seats_.leave(home);
  }

  void drain(Share& share) {
    std::uint32_t done = 0;
    for (Range left = share.range.load(); left.next < left.end;) {
      const std::uint32_t end = std::min(left.next + step_.load(std::memory_order_relaxed), left.end);
      if (!share.range.compare_exchange_weak(left, {end, left.end})) continue;
      try {
        task_(left.next, end);
      } catch (...) {
        if (!failed_.exchange(true)) failure_ = std::current_exception();
      }
      done += end - left.next;
      left.next = end;
    }
    if (done > 0 && remaining_.fetch_sub(done) == done) remaining_.notify_one();
  }

  std::vector<Share> shares_;
  Seats seats_;
  bool lingers_;
  RangeTask task_;
  std::atomic<int> workers_ = 1;
  std::atomic<std::uint32_t> step_ = 1;
  std::atomic<bool> failed_ = false;
  std::exception_ptr failure_;
  alignas(64) std::atomic<std::uint32_t> remaining_ = 0;
};

/// As it unloads, oneTBB detaches its workers, which crashes in a forked child, where they and their stacks are gone. A
/// handle that is never released keeps it from trying.
void keep_scheduler_in_child() {
  alignas(tbb::task_scheduler_handle) static std::byte storage[sizeof(tbb::task_scheduler_handle)];
  std::construct_at(reinterpret_cast<tbb::task_scheduler_handle*>(storage), tbb::attach{});
}

/// Callers that overlap each take a crew. None is destroyed, since helpers may still be waiting when the process exits.
struct Post {
  Post(int size, bool lingers) : crew(size, lingers) {}

  Crew crew;
  std::mutex in_use;
  std::atomic<Post*> next = nullptr;
};

/// The first that is free, locked. Only the first crew lingers, since the helpers of several would crowd each other
/// out.
Post& take_post(int size) {
  static constinit std::atomic<Post*> first = nullptr;
  for (std::atomic<Post*>* link = &first;; link = &link->load()->next) {
    if (Post* absent = nullptr; link->load() == nullptr) {
      auto added = std::make_unique<Post>(size, link == &first);
      if (link->compare_exchange_strong(absent, added.get())) std::ignore = added.release();
    }
    if (Post& post = *link->load(); post.in_use.try_lock()) return post;
  }
}

}  // namespace

void share_out(std::int64_t count, int threads, RangeTask task) {
  // oneTBB's workers do not exist in a forked child, and waiting for them can hang.
  if (count <= 1 || threads == 1 || is_forked_child()) return task(0, count);

  [[maybe_unused]] static const int registration =
      pthread_atfork(nullptr, nullptr, [] { jit::at_exit(keep_scheduler_in_child); });

  Post& post = take_post(threads);
  const std::scoped_lock own(std::adopt_lock, post.in_use);
  Crew& crew = post.crew;
  const auto allowed = tbb::global_control::active_value(tbb::global_control::max_allowed_parallelism);
  const auto workers = static_cast<int>(std::min<std::int64_t>(
      {count, threads, crew.size(), tbb::this_task_arena::max_concurrency(), static_cast<std::int64_t>(allowed)}));
  crew.deal(count, workers, task);
  crew.staff(workers);
  crew.work(0);
  crew.finish();
}

}  // namespace accy::backends::cpu
