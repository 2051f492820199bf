// A call on memory of its own, on any device, with the alignments and overlaps of the original.
#pragma once

#include <functional>
#include <vector>

#include "runtime/launch/kernel_state.hpp"

namespace accy::detail {

class Replica {
 public:
  /// Copies the contents of `original`, which is on the host or on the queue's device, unless the queue is the host's.
  Replica(const Call& original, QueueState& queue);
  Replica(const Replica&) = delete;
  Replica& operator=(const Replica&) = delete;

  /// It is bound to the queue.
  [[nodiscard]] Call& call() { return call_; }

  /// Copies the contents again, so the original's memory must still be there.
  void restore();

  /// The device's time for each of `count` runs in a row. Their results are dropped.
  double nanoseconds(int count, const std::function<void(const Call&)>& run);

 private:
  struct Region {
    jit::Address to;
    jit::Address from;
    std::size_t bytes;
  };

  Call call_;
  QueueState& queue_;
  QueueState& source_;  ///< Where the original is read.
  std::vector<BufferRef> buffers_;
  std::vector<ResultRef> results_;
  std::vector<StorageHandle> storage_;
  std::vector<Region> regions_;
};

}  // namespace accy::detail
