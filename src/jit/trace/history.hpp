// Remembers the last few launches, and predicts the next.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <optional>

#include "jit/store/digest.hpp"

namespace accy::jit {

/// Of a program, its layout and its exact shapes.
using Fingerprint = Digest;

class ShapeHistory {
 public:
  static constexpr std::size_t capacity = 16;

  void record(const Fingerprint& fingerprint) { ring_[count_++ % capacity] = fingerprint; }

  [[nodiscard]] std::size_t size() const { return std::min(count_, capacity); }
  [[nodiscard]] std::optional<Fingerprint> latest() const {
    return count_ > 0 ? std::optional(from_end(1)) : std::nullopt;
  }
  [[nodiscard]] bool contains(const Fingerprint& fingerprint) const {
    return std::find(ring_.begin(), ring_.begin() + size(), fingerprint) != ring_.begin() + size();
  }

  /// The last entry if it repeats the one before, else what the shortest period that explains every entry gives next.
  [[nodiscard]] std::optional<Fingerprint> predict() const {
    if (size() >= 2 && from_end(1) == from_end(2)) return from_end(1);
    for (std::size_t period = 2; period < size(); ++period) {
      std::size_t back = 1;
      while (back + period <= size() && from_end(back) == from_end(back + period)) ++back;
      if (back + period > size()) return from_end(period);
    }
    return std::nullopt;
  }

 private:
  [[nodiscard]] const Fingerprint& from_end(std::size_t back) const { return ring_[(count_ - back) % capacity]; }

  std::array<Fingerprint, capacity> ring_{};
  std::size_t count_ = 0;
};

}  // namespace accy::jit
