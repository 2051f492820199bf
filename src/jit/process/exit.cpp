// The two ways of learning that the process exits.
#include "jit/process/exit.hpp"

#include <unistd.h>

#include <atomic>
#include <cstdlib>

#include "jit/process/background.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

void finish() {
  stop_background();
  ExitLatch<InsideGpuTools>::close();
}

/// The objects of the thread that calls `exit` are destroyed before any hook runs, whenever the tools added theirs.
/// Only of the main thread is it known that the process ends with it.
void watch_main_thread() {
  struct Watch {
    ~Watch() { finish(); }
  };
  if (gettid() != getpid()) return;
  [[maybe_unused]] static thread_local const Watch watch;
}

[[maybe_unused]] const bool is_watched = (watch_main_thread(), true);

}  // namespace

InsideGpuTools::InsideGpuTools(std::string_view subject) {
  if (latch_.is_closed())
    detail::fail(ErrorCode::device_unavailable, subject, ": no code is built for a GPU once the process is exiting");
}

bool at_exit(void (*hook)()) {
  const auto run = [](int /*status*/, auto* erased) { reinterpret_cast<decltype(hook)>(erased)(); };
  return on_exit(run, reinterpret_cast<void*>(hook)) == 0;
}

void add_exit_hook() { at_exit(finish); }

void watch_for_exit() {
  // The library may have been loaded by another thread, or in the parent of this process.
  watch_main_thread();
  static constinit std::atomic<bool> has_hook{false};
  if (!has_hook.exchange(true)) add_exit_hook();
}

}  // namespace accy::jit
