// Gives each open batch a moment to fill, and then submits it.
#include "backends/vulkan/flusher.hpp"

#include <chrono>
#include <utility>

#include "backends/vulkan/recorder.hpp"

namespace accy::backends::vulkan {

/// Several times the cost of a submission, so that a busy stream spends little of its time on them.
constexpr std::chrono::microseconds filling_time{100};

Flusher& Flusher::instance() {
  static auto* const flusher = new Flusher;
  return *flusher;
}

void Flusher::watch(std::weak_ptr<Recorder> recorder, std::uint64_t batch) {
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    watched_.push_back({std::move(recorder), batch});
    if (!thread_.joinable()) thread_ = std::thread([this] { run(); });
  }
  wake_.notify_one();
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
      if (recorder && !recorder->try_flush(entry.batch)) watch(recorder, entry.batch);
    }
    due.clear();
  }
}

}  // namespace accy::backends::vulkan
