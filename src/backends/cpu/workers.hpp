// Spreads numbered pieces of work over the cores.
#pragma once

#include <cstdint>

#include <llvm/ADT/STLFunctionalExtras.h>

namespace accy::backends::cpu {

using RangeTask = llvm::function_ref<void(std::int64_t first, std::int64_t end)>;

/// Covers 0 to `count` with calls of `task` on at most `threads` threads, the caller's among them, and returns when all
/// are done. Equal calls tend to give each thread the same ranges, whose data is then still in its caches.
void share_out(std::int64_t count, int threads, RangeTask task);

}  // namespace accy::backends::cpu
