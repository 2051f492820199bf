// What a kernel needs of a GPU, whichever back end compiles it.
#pragma once

#include <cstdint>

#include "jit/backend.hpp"

namespace accy::backends {

/// Every shared array starts on a boundary of the widest access, and so takes a multiple of it.
std::int64_t padded_bytes(const kir::Memory& memory);

/// A binary for `kernel` that lacks only its artifact. Throws `limit_exceeded` if the device cannot hold its groups,
/// and `capability_mismatch` if it lacks a feature that the code uses, which a driver need not notice.
jit::Binary describe(const kir::Kernel& kernel, const DeviceProfile& profile);

}  // namespace accy::backends
