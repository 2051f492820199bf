// The lowering passes. Each may leave work for those after it, and none for those before.
#pragma once

#include "jit/kir/lower.hpp"

namespace accy::kir {

/// What a kernel is being lowered for.
struct Machine {
  const Dialect& dialect;
  const DeviceProfile& profile;

  [[nodiscard]] bool native(Op op, DType result, DType operand, Math math) const {
    return dialect.native && dialect.native(op, result, operand, math);
  }
  [[nodiscard]] bool fuses() const { return profile.supports(Feature::fused_multiply_add); }
};

void lower_halves(Kernel& kernel, const Machine& machine);
void lower_functions(Kernel& kernel, const Machine& machine);
void lower_rounded_arithmetic(Kernel& kernel, const Machine& machine);
void lower_booleans(Kernel& kernel);
void lower_checked_operations(Kernel& kernel, const Machine& machine);
void scalarize(Kernel& kernel);
void remove_dead_code(Kernel& kernel);

}  // namespace accy::kir
