// Decides whether strided accesses can touch the same bytes.
#include "jit/plan/footprint.hpp"

#include <algorithm>
#include <numeric>

namespace accy::jit {

void Footprint::repeat(std::int64_t stride, std::int64_t count) {
  if (count == 0) empty_ = true;
  if (count < 2) return;
  if (stride < 0) {
    begin_ += stride * (count - 1);
    stride = -stride;
  }
  repeats_.insert(std::ranges::upper_bound(repeats_, stride, {}, &Repeat::stride), {stride, count});
}

std::int64_t Footprint::end() const {
  std::int64_t end = begin_ + element_bytes_;
  for (const auto [stride, count] : repeats_) end += stride * (count - 1);
  return empty_ ? begin_ : end;
}

Footprint Footprint::shifted(std::int64_t bytes) const {
  Footprint moved = *this;
  moved.begin_ += bytes;
  return moved;
}

std::int64_t Footprint::length_modulo(std::int64_t period) const {
  std::int64_t length = element_bytes_;
  for (const auto [stride, count] : repeats_) length += stride % period * (count - 1);
  return length;
}

bool Footprint::may_overlap(const Footprint& other) const {
  if (empty_ || other.empty_ || end() <= other.begin_ || other.end() <= begin_) return false;

  // On a circle of `period` bytes each footprint lies in one arc. Disjoint arcs prove disjoint footprints.
  const auto apart_modulo = [&](std::int64_t period) {
    if (period == 0) return false;
    const std::int64_t gap = ((other.begin_ - begin_) % period + period) % period;
    return length_modulo(period) <= gap && other.length_modulo(period) <= period - gap;
  };
  std::int64_t common = 0;
  for (const Footprint* footprint : {this, &other}) {
    for (const Repeat& repeat : footprint->repeats_) {
      if (apart_modulo(repeat.stride)) return false;
      common = std::gcd(common, repeat.stride);
    }
  }
  return !apart_modulo(common);
}

bool Footprint::may_overlap_itself() const {
  std::int64_t span = element_bytes_;
  for (const auto [stride, count] : repeats_) {
    if (stride < span) return !empty_;
    span += stride * (count - 1);
  }
  return false;
}

}  // namespace accy::jit
