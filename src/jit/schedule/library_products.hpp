// Hands a plain product to a vendor's library.
#pragma once

#include <optional>

#include "jit/schedule/schedule.hpp"

namespace accy::jit {

/// Nothing unless the context asks for a library, the stage is a plain product, and the device has one that takes it.
/// Only then is the library opened.
std::optional<Launch> schedule_library_product(const Stage& stage, const ScheduleContext& context,
                                               Temporaries& temporaries);

}  // namespace accy::jit
