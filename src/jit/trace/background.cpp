// A queue of jobs and its worker, which outlive `fork` and stop at `exit`.
#include "jit/trace/background.hpp"

#include <pthread.h>
#include <unistd.h>

#include <condition_variable>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <mutex>
#include <thread>

#include "jit/trace/gate.hpp"

namespace accy::jit {
namespace {

class Worker {
 public:
  void add(std::function<void()> job) {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    jobs_.push_back(std::move(job));
    start();
    changed_.notify_all();
  }

  void wait() {
    std::unique_lock lock(mutex_);
    if (!jobs_.empty()) start();
    changed_.wait(lock, [&] { return !busy_ && (jobs_.empty() || stopped_); });
  }

  void stop() {
    std::deque<std::function<void()>> cancelled;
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
  void start() {
    if (started_) return;
    // The application's signals are for its own threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    try {
      std::thread([this] { work(); }).detach();
      started_ = true;
    } catch (const std::system_error&) {
      jobs_.clear();
    }
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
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
      if (const std::function<void()> job = take()) job();
    }
  }

  std::function<void()> take() {
    const std::scoped_lock lock(mutex_);
    if (jobs_.empty()) return {};
    std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::function<void()>> jobs_;
  bool started_ = false;
  bool busy_ = false;
  bool stopped_ = false;
};

Worker& worker() {
  static Worker& only = *new Worker;
  return only;
}

/// The main thread's objects are destroyed before any exit handler runs, which also covers a compiler whose first use
/// is still under way in the background.
struct StopWithMainThread {
  ~StopWithMainThread() {
    if (gettid() == getpid()) worker().stop();
  }
};

[[maybe_unused]] const bool registered = [] {
  static thread_local const StopWithMainThread stopper;
  worker();
  return pthread_atfork(nullptr, nullptr, [] { worker().reset_in_child(); }) == 0;
}();

}  // namespace

void run_in_background(std::function<void()> job) { worker().add(std::move(job)); }

void wait_for_background() { worker().wait(); }

void stop_background_at_exit() {
  std::atexit([] { worker().stop(); });
}

}  // namespace accy::jit
