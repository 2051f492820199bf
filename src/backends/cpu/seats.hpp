// Keeps the threads that share a launch on different cores.
//
// Linux may wake a helper on the core of the thread that woke it, and leave both there for many milliseconds while
// another core idles. No thread stays pinned, so the application and the system are still free to move it.
#pragma once

#include <atomic>
#include <vector>

namespace accy::backends::cpu {

/// The core on which each of some threads was last seen. Thread 0 is the application's, and is never moved.
class Seats {
 public:
  static constexpr int nowhere = -1;

  explicit Seats(int threads) : seats_(threads) {}

  /// Notes the calling thread's core. If another has that one, it first moves to one that it may use and none has.
  void take(int thread);
  void leave(int thread) { note(thread, nowhere); }

  [[nodiscard]] int core_of(int thread) const { return seats_[thread].core.load(std::memory_order_relaxed); }

 private:
  struct Seat {
    std::atomic<int> core = nowhere;
  };

  void note(int thread, int core) { seats_[thread].core.store(core, std::memory_order_relaxed); }
  void move_to_free_core(int thread);

  std::vector<Seat> seats_;
};

}  // namespace accy::backends::cpu
