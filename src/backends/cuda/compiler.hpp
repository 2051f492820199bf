// Compiles kernel IR for one CUDA architecture.
#pragma once

#include <memory>

#include "backends/cuda/nvrtc.hpp"
#include "jit/backend.hpp"

namespace accy::backends::cuda {

/// All that follows from the architecture, with the sizes of a typical device of it.
DeviceProfile typical_profile(int architecture);

/// `format` is the one that it prefers. A cubin is asked for in vain when NVRTC is older than the architecture, and PTX
/// comes in its place, which the driver finishes.
std::unique_ptr<jit::Compiler> make_compiler(Nvrtc nvrtc, int architecture, DeviceProfile profile,
                                             ArtifactFormat format);

}  // namespace accy::backends::cuda
