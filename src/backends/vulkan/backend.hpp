// The Vulkan back end: SPIR-V for any driver that the loader finds at run time.
#pragma once

#include "jit/backend.hpp"

namespace accy::backends {

/// Real GPUs come first among its devices, and those that run on the CPU last.
jit::BackendFactory& vulkan_backend();

}  // namespace accy::backends
