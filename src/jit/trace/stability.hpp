// Finds the extents and scalars that stay the same, from a sample of launches.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <vector>

#include "jit/store/assumptions.hpp"

namespace accy::jit {

/// The values of a call's fields, as `Fact` counts them.
using Fields = std::vector<detail::Bits>;

bool holds(std::span<const Fact> facts, const Fields& fields);

struct Proposal {
  std::vector<Fact> facts;
  std::uint64_t confidence = 0;  ///< The measured rate at which they hold, in basis points.
};

class Stability {
 public:
  /// The first `extent_count` fields are extents.
  explicit Stability(std::size_t extent_count) : extent_count_(extent_count) {}

  void add(const Fields& fields);

  /// What may be assumed of calls like this one. `shape_confidence` is the rate at which its exact shapes were
  /// predicted: when that is high they are all assumed, even if other shapes come between.
  [[nodiscard]] Proposal propose(const Fields& fields, std::uint64_t shape_confidence) const;

  /// Notes that these were compiled in. A scalar that keeps settling on new values is in the end left alone.
  void note_specialized(std::span<const Fact> facts);

 private:
  std::size_t extent_count_;
  std::deque<Fields> samples_;
  std::vector<std::vector<detail::Bits>> specialized_;  ///< For each field.
};

}  // namespace accy::jit
