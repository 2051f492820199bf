// The judge, for callers that choose its devices and its effort.
#pragma once

#include <span>

#include <accy/runtime/judgement.hpp>

namespace accy::detail {

/// `reference_steps` is about how many elements the interpreter works out before it takes a sample instead.
ACCY_EXPORT Judgement judge_on(const Call& call, std::span<const Device> devices, double reference_steps);

}  // namespace accy::detail
