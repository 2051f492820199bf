// Translates lowered kernel IR to CUDA C++ that includes no header.
#pragma once

#include <cstdint>
#include <string>

#include "jit/backend.hpp"

namespace accy::backends::cuda {

/// From this one on, a kernel is launched while the one before it still runs, which hides the few microseconds that a
/// launch takes on the device. Its first instruction waits until that kernel has finished and its writes can be seen.
inline constexpr int first_early_architecture = 90;

/// The shared memory that a launch must ask for: all of it, when it is more than a kernel may declare.
inline std::int64_t dynamic_shared_bytes(const jit::Binary& binary) {
  return binary.shared_bytes > (48 << 10) ? binary.shared_bytes : 0;
}

/// The function is named `binary.entry`, and its first parameter holds all the argument words, if there are any. The
/// tile maps follow.
std::string emit(const kir::Kernel& kernel, const jit::Binary& binary, int architecture);

}  // namespace accy::backends::cuda
