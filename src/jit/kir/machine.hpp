// What lowering and the math library know about the device that they write code for.
#pragma once

#include "jit/kir/lower.hpp"

namespace accy::kir {

struct Machine {
  const Dialect& dialect;
  const DeviceProfile& profile;

  [[nodiscard]] bool native(Op op, DType result, DType operand, Math math) const {
    return dialect.native && dialect.native(op, result, operand, math);
  }
  [[nodiscard]] bool fuses() const { return profile.supports(Feature::fused_multiply_add); }
};

}  // namespace accy::kir
