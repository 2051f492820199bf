// Atomic operations on floats, for devices that lack them or get them wrong.
#pragma once

#include "jit/kir/math/bits.hpp"

namespace accy::kir {

/// Applies `op` to an element of a memory that holds the bits of floats as unsigned integers. Gives the old value.
inline Value atomic_by_exchange(Op op, MemoryId bits, Value index, Value value) {
  Builder& builder = *value.builder;
  const DType type = value.element();
  const Local seen = builder.local(builder.integer({integer_dtype(size_of(type), false)}, 0));
  const auto loses = [&] {
    const Value expected = seen.get();
    const Value desired = math::as_unsigned(builder.compute(op, {builder.bit_cast(expected, type), value}));
    const Value found = builder.compare_exchange(bits, index, expected, desired);
    seen.set(found);
    return not_equal(found, expected);
  };
  builder.while_(loses, [] {});
  return builder.bit_cast(seen.get(), type);
}

/// A sum with a larger f32 is never subnormal, and is not changed by a subnormal.
inline Value may_meet_subnormals(Value addend) { return math::abs(addend) < 0x1p-100; }

}  // namespace accy::kir
