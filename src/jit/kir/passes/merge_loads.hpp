// Reads neighbouring elements of shared memory at once, which on a GPU takes one instruction in place of several.
#pragma once

#include "jit/kir/kernel.hpp"

namespace accy::kir {

/// Merges the scalar loads that cover an aligned run of 8 or 16 bytes with nothing between them that could change it.
void merge_shared_loads(Kernel& kernel);

}  // namespace accy::kir
