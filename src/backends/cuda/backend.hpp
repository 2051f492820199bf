// The CUDA back end: NVRTC and the driver API, both opened at run time.
#pragma once

#include "jit/backend.hpp"

namespace accy::backends {

jit::BackendFactory& cuda_backend();

}  // namespace accy::backends
