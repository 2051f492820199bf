// What a launch that is spoiled leaves for the host.
#pragma once

#include <array>
#include <cstdint>

namespace accy::jit {

enum class Fault : std::uint8_t { none, take, scatter, element, loop_limit };

/// All zeros until a thread meets a fault. It then writes the `Fault` in word 0, and the index in the word of that
/// number, so that threads which race still leave a fault with an index of its own.
using FaultRecord = std::array<std::int64_t, 8>;

}  // namespace accy::jit
