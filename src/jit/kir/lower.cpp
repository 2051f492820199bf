// Every lowering pass, in order.
#include "jit/kir/lower.hpp"

#include "jit/kir/passes/passes.hpp"

namespace accy::kir {

Kernel lower(const Kernel& kernel, const Dialect& dialect, const DeviceProfile& profile) {
  verify(kernel);
  const Machine machine{dialect, profile};
  Kernel result = kernel;

  if (machine.fuses()) fuse_butterflies(result);
  lower_halves(result, machine);              // f16 and bf16 are kept as u16 and computed as f32.
  lower_functions(result, machine);           // The math library stands in for what the machine lacks.
  lower_whole_numbers(result, dialect);       // So do additions, for floor and its kin.
  lower_booleans(result);                     // Booleans are stored as u8, and only logic is done on them.
  lower_checked_operations(result, machine);  // Zero divisors, shift counts, saturation and NaN become explicit.
  if (!dialect.divides_wide) lower_wide_division(result);
  if (dialect.vectors) {
    lower_strided_accesses(result, machine);
    lower_partial_stores(result, dialect);
    split_masks(result, profile.vector_bytes / 4);
  } else {
    scalarize(result);
  }
  remove_dead_code(result);
  mark_normal_operands(result);

  verify(result);
  return result;
}

}  // namespace accy::kir
