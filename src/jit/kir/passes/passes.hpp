// The lowering passes. Each may leave work for those after it, and none for those before.
#pragma once

#include "jit/kir/machine.hpp"

namespace accy::kir {

void fuse_butterflies(Kernel& kernel);
void lower_halves(Kernel& kernel, const Machine& machine);
void lower_functions(Kernel& kernel, const Machine& machine);
void lower_whole_numbers(Kernel& kernel, const Dialect& dialect);
void lower_booleans(Kernel& kernel);
void lower_checked_operations(Kernel& kernel, const Machine& machine);
void lower_wide_division(Kernel& kernel);
void lower_strided_accesses(Kernel& kernel, const Machine& machine);
void lower_partial_stores(Kernel& kernel, const Dialect& dialect);
void split_masks(Kernel& kernel, int lanes);
void scalarize(Kernel& kernel);
void mark_normal_operands(Kernel& kernel);
void remove_dead_code(Kernel& kernel);

}  // namespace accy::kir
