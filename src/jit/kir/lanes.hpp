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
