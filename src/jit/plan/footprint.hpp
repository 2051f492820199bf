// The bytes that a strided access touches, and proofs that two such sets are disjoint.
#pragma once

#include <cstdint>

#include "jit/small_vector.hpp"

namespace accy::jit {

class Footprint {
 public:
  /// One element, `offset` bytes from some origin.
  Footprint(std::int64_t offset, int element_bytes) : begin_(offset), element_bytes_(element_bytes) {}

  /// Repeats all that is there `count` times, `stride` bytes apart.
  void repeat(std::int64_t stride, std::int64_t count);

  [[nodiscard]] std::int64_t begin() const { return begin_; }
  [[nodiscard]] std::int64_t end() const;
  [[nodiscard]] Footprint shifted(std::int64_t bytes) const;

  /// False only when the two are disjoint by range or by stride.
  [[nodiscard]] bool may_overlap(const Footprint& other) const;
  /// False only when every element has bytes of its own.
  [[nodiscard]] bool may_overlap_itself() const;

 private:
  struct Repeat {
    std::int64_t stride;  ///< Never negative.
    std::int64_t count;   ///< At least 2.
  };

  /// The length of the interval that the bytes fall in, once every stride is taken modulo `period`.
  [[nodiscard]] std::int64_t length_modulo(std::int64_t period) const;

  std::int64_t begin_;
  int element_bytes_;
  bool empty_ = false;
  SmallVector<Repeat, 4> repeats_;  ///< By rising stride.
};

}  // namespace accy::jit
