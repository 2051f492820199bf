// Lowers kernel IR to the small set of instructions that an emitter translates one for one.
//
// What is left, beside whatever `Dialect::native` asks to keep:
//  - On integers: add, subtract, multiply, negate, abs, maximum, minimum, the bit operations, popcount, countl_zero and
//    comparisons, all wrapping; and divide, modulo and shifts, `unchecked` only.
//  - On booleans: the bit operations, equal and not_equal.
//  - On f32 and f64: add, subtract, multiply, negate, abs, floor, ceil, trunc, round and comparisons, never contracted;
//    `unchecked` maximum and minimum; fma, fused under `exact`, which is left only with `Feature::fused_multiply_add`;
//    and divide, sqrt and rsqrt under `fast`, as accurate as Vulkan requires of them.
//  - where and bit_cast; casts among integers, from integers to floats and between f32 and f64, rounding to nearest;
//    and `unchecked` casts from floats to integers.
//  - No value, argument or memory of type f16 or bf16: they become u16. Where the cast from f32 to one of them is
//    native, the type appears only as that cast's result or the reverse cast's operand, with a bit_cast to or from u16
//    beside it.
//  - No argument or memory of type bool: they become u8. No cast to or from bool.
//  - Without `Dialect::vectors`: no mask, gather, scatter, splat, iota, shuffle or any_lane. A vector is only the
//    result of a `load`, read by `extract`, or a `pack` given to a `store`. It has at most 16 bytes and is aligned to
//    its size. `shuffle_xor` moves only u32.
// A root or logarithm of f32 becomes `unchecked` where its operand cannot be subnormal.
// An instruction that is `unchecked` and meets what it does not check gives some value, and never traps.
#pragma once

#include <functional>

#include <accy/runtime/profile.hpp>

#include "jit/kir/kernel.hpp"

namespace accy::kir {

/// What an emitter takes beyond the common set.
struct Dialect {
  /// Whether it takes vectors and masks of any width in every instruction.
  bool vectors = false;
  /// Whether it gives this `compute` the meaning and accuracy that the language promises for `math`. `result` is the
  /// instruction's element type and `operand` that of its last operand.
  std::function<bool(Op op, DType result, DType operand, Math math)> native;
  /// Whether floor, ceil, trunc and round of that type may be left. Otherwise they become additions.
  bool rounds_f32 = true;
  bool rounds_f64 = true;
  /// Whether divide and modulo of 64-bit integers may be left.
  bool divides_wide = true;

  // What a machine with vectors does quickly. Its emitter must still take the rest.
  bool gathers = true;
  bool scatters = true;
  int narrowest_masked_store = 1;  ///< In the bytes of an element.
};

/// Vectors whose elements are a constant step apart, up to this, are loaded whole and shuffled.
inline constexpr int widest_shuffled_stride = 4;

/// The result passes `verify`, and has no instruction whose value is unused.
Kernel lower(const Kernel& kernel, const Dialect& dialect, const DeviceProfile& profile);

}  // namespace accy::kir
