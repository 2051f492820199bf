// cuBLASLt, as one more source of plain products.
#pragma once

#include <filesystem>
#include <memory>

#include "backends/cuda/api.hpp"
#include "jit/backend.hpp"

namespace accy::backends::cuda {

/// The one of the toolkit that NVRTC is from, and so of a version that the driver runs. Null if there is none.
const jit::VendorLibrary* open_cublas(const std::filesystem::path& nvrtc);

/// The library has been opened. Throws `capability_mismatch` if it has no algorithm for the product.
std::unique_ptr<jit::Code> prepare_cublas(const Context& context, const jit::PlainProduct& product);

/// `code` is from `prepare_cublas`, and its context is current.
void run_cublas(const jit::Code& code, CUstream_st* stream, std::span<const std::uint64_t> words);

}  // namespace accy::backends::cuda
