// Keeps masks in the form that AVX2's instructions give and take.
#pragma once

#include <llvm/IR/Function.h>

namespace accy::backends::cpu {

/// Carries each mask of eight lanes from block to block as 32-bit integers. The code generator would carry it as 16-bit
/// ones, and so pack and unpack it on every turn of a loop.
void widen_masks(llvm::Function& function);

}  // namespace accy::backends::cpu
