// Gives each open batch a moment to fill, and then submits it.
#include "backends/vulkan/flusher.hpp"

#include <pthread.h>

#include <chrono>
#include <exception>
#include <utility>

#include "backends/vulkan/recorder.hpp"
#include "jit/process/signals.hpp"

namespace accy::backends::vulkan {

/// Several times the cost of a submission, so that a busy stream spends little of its time on them.
constexpr std::chrono::microseconds filling_time{100};

Flusher& Flusher::instance() {
  static auto* const flusher = new Flusher;
  return *flusher;
}

bool Flusher::watch(std::weak_ptr<Recorder> recorder, std::uint64_t batch) noexcept {
  try {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return true;
    if (!thread_.joinable()) {
      const jit::BlockedSignals blocked;
      thread_ = std::thread([this] { run(); });
    }
    watched_.push_back({std::move(recorder), batch});
  } catch (const std::exception&) {
    return false;
  }
  wake_.notify_one();
  return true;
}

void Flusher::stop() {
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
  }
  wake_.notify_one();
  if (thread_.joinable()) thread_.join();
}

void Flusher::run() {
  pthread_setname_np(pthread_self(), "accy-vulkan");
  std::vector<Watch> due;
  for (;;) {
    {
      std::unique_lock lock(mutex_);
      wake_.wait(lock, [&] { return stopped_ || !watched_.empty(); });
      if (stopped_) return;
      due.swap(watched_);
    }
    std::this_thread::sleep_for(filling_time);
    for (const Watch& entry : due) {
      const std::shared_ptr<Recorder> recorder = entry.recorder.lock();
      while (recorder && !recorder->try_flush(entry.batch) && !watch(recorder, entry.batch))
        std::this_thread::sleep_for(filling_time);
    }
    due.clear();
  }
}

}  // namespace accy::backends::vulkan
