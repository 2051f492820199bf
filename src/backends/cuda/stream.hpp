// Loaded kernels and the streams that run them.
#pragma once

#include <memory>
#include <optional>

#include "backends/cuda/api.hpp"
#include "jit/backend.hpp"

namespace accy::backends::cuda {

std::unique_ptr<jit::Code> load_code(const Context& context, const jit::Binary& binary);

/// It does not wait for the legacy default stream, nor that for it.
std::unique_ptr<jit::Stream> create_stream(const Context& context);

/// Sends the stream's later work to the caller's `handle`, or with none back to its own, behind its work so far. No
/// thread is launching on it meanwhile. Throws `device_mismatch` when the handle belongs to another context.
void divert(jit::Stream& stream, std::optional<CUstream_st*> handle);
/// Where its work goes now.
CUstream_st* handle_of(jit::Stream& stream);

/// Page-locked host memory that every device can reach.
std::shared_ptr<std::byte> allocate_pinned(const Context& context, std::size_t bytes);
/// Where kernels find a byte of the host's, or 0 unless it is page-locked.
jit::Address mapped_address(const Context& context, jit::Address host);
const Context& context_of(jit::Stream& stream);

/// Frees device memory, if there still is a driver to give it to.
void free_memory(const Context& context, jit::Address address);

}  // namespace accy::backends::cuda
