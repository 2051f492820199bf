// Blocks of device memory that one queue has finished with, kept for its later work.
#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <mutex>
#include <vector>

namespace accy::detail {

class Storage;

/// Block sizes are multiples of 256 bytes, with eight to each doubling, so that at most an eighth is wasted.
struct SizeClass {
  /// The smallest class that holds `bytes`, which is below 2^63.
  static constexpr SizeClass of(std::size_t bytes) {
    const std::size_t last = bytes == 0 ? 0 : bytes - 1;
    const auto shift = static_cast<std::size_t>(std::bit_width(last | 0xfffU)) - 4;
    const std::size_t steps = last >> shift;
    return {(shift - 8) * 8 + steps, (steps + 1) << shift};
  }

  std::size_t index = 0;
  std::size_t bytes = 0;
};

/// A block may be put back while its queue still has work for it, since the next user comes later on the same queue.
/// Each thread starts at a shard of its own, so threads that share a queue do not share a lock.
class Pool {
 public:
  /// Null when no block of that class is kept.
  Storage* take(SizeClass size);
  void put(Storage& block, SizeClass size);
  /// Moves every block to `blocks`.
  void drain(std::vector<Storage*>& blocks);

  /// Holds every shard, as `fork` needs.
  void lock();
  void unlock();

 private:
  struct alignas(64) Shard {
    std::mutex mutex;
    std::vector<std::vector<Storage*>> classes;
  };

  std::array<Shard, 16> shards_;
};

}  // namespace accy::detail
