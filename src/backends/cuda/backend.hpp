// The CUDA back end: NVRTC and the driver API, both opened at run time.
#pragma once

#include <memory>

#include "jit/backend.hpp"

struct CUstream_st;

namespace accy::backends {

jit::BackendFactory& cuda_backend();

/// A caller's `CUstream` as a stream of `driver`. The caller keeps it, and keeps it alive. Throws `device_mismatch`
/// unless it belongs to that device's primary context.
std::unique_ptr<jit::Stream> borrow_cuda_stream(jit::Driver& driver, CUstream_st* stream);

}  // namespace accy::backends
