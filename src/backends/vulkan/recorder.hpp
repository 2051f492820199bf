// Gathers a stream's commands into batches, and submits them.
//
// Batches are numbered from 1, and a timeline semaphore holds the number of the last one that has finished. A batch is
// submitted when its first command finds the stream idle, when it is full, when something waits for it, or by the
// flusher.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "backends/vulkan/device.hpp"
#include "backends/vulkan/hazards.hpp"
#include "backends/vulkan/memory.hpp"

namespace accy::backends::vulkan {

/// One of a recorder's timestamp queries.
struct Query {
  VkQueryPool pool;
  std::uint32_t index;
};

/// Shared by a stream and its markers.
class Recorder : public std::enable_shared_from_this<Recorder> {
 public:
  explicit Recorder(Device& device);
  Recorder(const Recorder&) = delete;
  Recorder& operator=(const Recorder&) = delete;
  /// Waits for all that was recorded.
  ~Recorder();

  [[nodiscard]] Device& device() const { return device_; }

  // These may be called at any time.
  [[nodiscard]] bool finished(std::uint64_t batch) const;
  void flush(std::uint64_t batch);
  void wait(std::uint64_t batch);
  /// False when another thread is recording. A failure is kept for the stream's next call.
  bool try_flush(std::uint64_t batch) noexcept;
  void recycle(Query query) noexcept;

  /// Throws the failure that ended the stream, if there was one.
  class Lock {
   public:
    explicit Lock(Recorder& recorder);

   private:
    RequiredAccess access_;
    std::scoped_lock<std::mutex> lock_;
  };
  [[nodiscard]] Lock lock() { return Lock(*this); }

  // The rest need the lock.
  /// The batch that holds the latest command, or 0.
  [[nodiscard]] std::uint64_t latest() const { return submitted_ + (open_ ? 1 : 0); }
  /// Where to record the next command, which will see the writes of all that the queue was given before it.
  VkCommandBuffer next_command();
  /// The same, but with no barrier if the launch is independent of all since the last one.
  VkCommandBuffer next_launch(std::span<const jit::Touch> touches);
  /// Before the next launch, whatever it touches.
  void require_barrier() { hazards_.assume_the_worst(); }
  /// Copies `words` to the device for the next command, and gives their address.
  jit::Address spill(std::span<const std::uint64_t> words);
  void bind(VkPipeline pipeline);
  /// Runs a secondary command buffer, which has its own barriers.
  void execute(VkCommandBuffer secondary);
  /// Records the time at which all earlier commands have finished.
  Query stamp();
  /// Makes sure that what was recorded will start.
  void commit();
  void wait_locked(std::uint64_t batch);

 private:
  struct Batch {
    VkCommandBuffer commands = VK_NULL_HANDLE;
    std::optional<Buffer> spill;
  };

  VkCommandBuffer open();
  [[nodiscard]] std::uint64_t last_finished() const;
  [[nodiscard]] bool is_idle() const noexcept;
  void submit();
  [[noreturn]] void give_up(const Error& cause);
  void wait_submitted(std::uint64_t batch) const;

  Device& device_;
  /// The flusher may hold a recorder for longer than its stream and its driver last.
  std::shared_ptr<Device> device_owner_ = device_.shared_from_this();
  Owned<VkSemaphore> timeline_;
  Owned<VkCommandPool> pool_;
  std::vector<Owned<VkQueryPool>> query_pools_;
  std::atomic<std::uint64_t> submitted_{0};

  /// The failure is set once, before the flag.
  std::atomic<bool> has_failed_{false};
  std::exception_ptr failure_;

  std::mutex mutex_;
  std::vector<Query> free_queries_;
  /// The latest batches in order. The last may be open.
  std::deque<Batch> batches_;
  /// The one to open next.
  std::optional<Batch> spare_;
  struct Progress {
    int commands = 0;
    std::size_t spilled_bytes = 0;
    VkPipeline pipeline = VK_NULL_HANDLE;
    bool watched = false;
  };
  std::optional<Progress> open_;
  Hazards hazards_;
};

}  // namespace accy::backends::vulkan
