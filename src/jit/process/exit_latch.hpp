// Lets `exit` close something that it is about to take apart, and wait for the threads that are still using it.
#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace accy::jit {

/// A thread holds one, and then asks `is_closed` before each use. `Guarded` only tells the latches apart.
template <class Guarded>
class ExitLatch {
 public:
  ExitLatch() {
    if (own_holds_++ == 0) ++holders_;
  }
  ExitLatch(const ExitLatch&) = delete;
  ExitLatch& operator=(const ExitLatch&) = delete;
  ~ExitLatch() {
    if (--own_holds_ == 0) --holders_;
  }

  [[nodiscard]] static bool is_closed() { return is_closed_; }

  /// Returns when no other thread holds one. This thread may, if a signal handler has called `exit`.
  static void close() {
    is_closed_ = true;
    while (holders_ > (own_holds_ != 0 ? 1 : 0)) std::this_thread::sleep_for(std::chrono::microseconds(200));
  }

 private:
  static inline constinit std::atomic<bool> is_closed_{false};
  static inline constinit std::atomic<int> holders_{0};
  static inline constinit thread_local int own_holds_ = 0;
};

}  // namespace accy::jit
