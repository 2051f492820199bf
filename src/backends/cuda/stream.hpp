// Loaded kernels and the streams that run them.
#pragma once

#include <memory>

#include "backends/cuda/api.hpp"
#include "jit/backend.hpp"

namespace accy::backends::cuda {

std::unique_ptr<jit::Code> load_code(const Context& context, const jit::Binary& binary);

/// It does not wait for the legacy default stream, nor that for it.
std::unique_ptr<jit::Stream> create_stream(const Context& context);

/// `handle` stays the caller's. Throws `device_mismatch` when it belongs to another context.
std::unique_ptr<jit::Stream> wrap_stream(const Context& context, CUstream_st* handle);

/// Frees device memory, if there still is a driver to give it to.
void free_memory(const Context& context, jit::Address address);

}  // namespace accy::backends::cuda
