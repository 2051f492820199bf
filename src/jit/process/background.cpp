// A queue of jobs and its worker, which outlive `fork` and stop at `exit`.
#include "jit/process/background.hpp"

#include <pthread.h>

#include <condition_variable>
#include <cstdint>
#include <exception>
#include <list>
#include <mutex>
#include <thread>

#include "jit/environment.hpp"
#include "jit/process/gate.hpp"
#include "jit/process/signals.hpp"

namespace accy::jit {
namespace {

class Worker {
 public:
  bool add(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (stopped_ || !start()) return false;
    jobs_.push_back(std::move(job));
    changed_.notify_all();
    return true;
  }

  void wait() {
    std::unique_lock lock(mutex_);
    if (!jobs_.empty() && !start()) return;
    changed_.wait(lock, [&] { return !busy_ && (jobs_.empty() || stopped_); });
  }

  /// A child has no thread to keep the promises of waiting jobs. The gate sees to the one that was begun last.
  void begin_all_before_fork() {
    std::unique_lock lock(mutex_);
    const std::uint64_t all = begun_ + jobs_.size();
    changed_.wait(lock, [&] { return begun_ >= all || !started_ || stopped_; });
  }

  void stop() {
    std::list<std::function<void()>> cancelled;
    std::unique_lock lock(mutex_);
    stopped_ = true;
    cancelled.swap(jobs_);
    changed_.notify_all();
    changed_.wait(lock, [&] { return !busy_; });
  }

  /// The thread is gone in a forked child, and may have held the mutex. The gate kept it away from the jobs.
  void reset_in_child() {
    std::construct_at(&mutex_);
    std::construct_at(&changed_);
    started_ = busy_ = false;
  }

 private:
  bool start() {
    if (started_) return true;
    const BlockedSignals blocked;
    try {
      std::thread([this] { work(); }).detach();
      started_ = true;
    } catch (const std::exception&) {
      started_ = false;
    }
    return started_;
  }

  void work() {
    pthread_setname_np(pthread_self(), "accy-jit");
    for (;;) {
      {
        std::unique_lock lock(mutex_);
        busy_ = false;
        changed_.notify_all();
        changed_.wait(lock, [&] { return stopped_ || !jobs_.empty(); });
        if (stopped_) return;
        busy_ = true;
      }
      const InsideJit inside;
      try {
        if (const std::function<void()> job = take()) job();
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): jobs report all but the want of heap.
      }
    }
  }

  std::function<void()> take() {
    const std::scoped_lock lock(mutex_);
    if (jobs_.empty()) return {};
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    ++begun_;
    changed_.notify_all();
    return job;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<std::function<void()>> jobs_;
  std::uint64_t begun_ = 0;
  bool started_ = false;
  bool busy_ = false;
  bool stopped_ = false;
};

Worker& worker() {
  static Worker& only = *new Worker;
  return only;
}

[[gnu::constructor(fork_waits_for_jobs)]] void watch_for_fork() {
  worker();
  pthread_atfork([] { worker().begin_all_before_fork(); }, nullptr, [] { worker().reset_in_child(); });
}

}  // namespace

bool run_in_background(std::function<void()> job) { return worker().add(with_present_environment(std::move(job))); }

void wait_for_background() { worker().wait(); }

void stop_background() { worker().stop(); }

}  // namespace accy::jit
