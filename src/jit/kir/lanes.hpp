// Takes lanes out of vectors.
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

/// `lanes` from the even or the odd chunks of a-then-b.
inline Value every_other(Value a, Value b, int first, int lanes, int chunk = 1) {
  std::vector<std::uint8_t> selection(lanes);
  for (int lane = 0; lane < lanes; ++lane) selection[lane] = (lane / chunk * 2 + first) * chunk + lane % chunk;
  return a.builder->shuffle(a, b, std::move(selection));
}

/// One lane for each vector, which holds the sum of its lanes.
inline Value add_lanes(std::vector<Value> vectors) {
  const auto add_pairs = [](Value a, Value b, int lanes) {
    return every_other(a, b, 0, lanes) + every_other(a, b, 1, lanes);
  };
  const auto count = static_cast<int>(vectors.size());
  for (std::size_t left = vectors.size() / 2; left > 0; left /= 2) {
    for (std::size_t k = 0; k < left; ++k)
      vectors[k] = add_pairs(vectors[2 * k], vectors[2 * k + 1], vectors[0].lanes());
  }
  Value sums = vectors[0];
  while (sums.lanes() > count) sums = add_pairs(sums, sums, sums.lanes() / 2);
  return sums;
}

/// The scalar `count` of a mask that is `iota < count`, if it is one.
inline Value count_of(Value mask) {
  Builder& builder = *mask.builder;
  const Instruction& comparison = builder[mask];
  if (comparison.kind != Kind::compute || comparison.op != Op::less) return {};
  const Value bound{&builder, comparison.operands[1]};
  const bool is_uniform = builder[bound].kind == Kind::splat || bound.constant();
  return is_uniform && builder[{&builder, comparison.operands[0]}].kind == Kind::iota ? builder.extract(bound, 0)
                                                                                      : Value{};
}

}  // namespace accy::kir
