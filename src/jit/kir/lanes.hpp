// Takes runs of lanes out of vectors.
#pragma once

#include <numeric>
#include <vector>

#include "jit/kir/builder.hpp"

namespace accy::kir {

/// The selection of `count` consecutive lanes.
inline std::vector<std::uint8_t> lanes_from(int first, int count) {
  std::vector<std::uint8_t> lanes(count);
  std::iota(lanes.begin(), lanes.end(), first);
  return lanes;
}

/// The lower half for 0, and the upper for 1.
inline Value half_of(Value vector, int which) {
  const int half = vector.lanes() / 2;
  return vector.builder->shuffle(vector, vector, lanes_from(which * half, half));
}

}  // namespace accy::kir
