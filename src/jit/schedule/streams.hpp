// Decides how large arrays pass the caches: which stores go around them, and which loads a core asks for early.
#pragma once

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Writing around the caches saves reading each line first, and pays when the output would not stay there anyway.
bool should_stream(double bytes_written, const ScheduleContext& context);
/// Marks the stores that should stream and can. Their alignments must be known.
void choose_streaming(Launch& launch, const ScheduleContext& context);

/// Chooses what rows, scans and stencils on cores fetch early, once it is known which stores stream.
void choose_fetched(Launch& launch, const DeviceProfile& profile);

}  // namespace accy::jit
