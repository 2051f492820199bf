// Moves a thread by narrowing its affinity for a moment.
#include "backends/cpu/seats.hpp"

#include <sched.h>

#include <algorithm>

namespace accy::backends::cpu {

void Seats::take(int thread) {
  const int core = sched_getcpu();
  const bool has_moved = core != core_of(thread);
  // All threads read these, so they are written only when they change.
  if (has_moved) note(thread, core);
  if (thread == 0 || core == nowhere || (!has_moved && core != core_of(0))) return;
  const auto is_here = [&](const Seat& seat) { return seat.core.load(std::memory_order_relaxed) == core; };
  if (std::ranges::count_if(seats_, is_here) > 1) move_to_free_core(thread);
}

void Seats::move_to_free_core(int thread) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) return;
  cpu_set_t unused = allowed;
  for (int other = 0; other < std::ssize(seats_); ++other) {
    if (const int core = core_of(other); core != nowhere) CPU_CLR(core, &unused);
  }
  if (CPU_COUNT(&unused) == 0 || sched_setaffinity(0, sizeof unused, &unused) != 0) return;
  note(thread, sched_getcpu());
  sched_setaffinity(0, sizeof allowed, &allowed);
}

}  // namespace accy::backends::cpu
