// OpenBLAS, as one more source of plain products.
#pragma once

#include <memory>

#include "jit/backend.hpp"

namespace accy::backends::cpu {

/// Null if it is not installed, would use more than `threads` threads, or is not safe beside threads and `fork`.
const jit::VendorLibrary* open_blas(int threads);

/// The library has been opened.
std::unique_ptr<jit::Code> prepare_blas(const jit::PlainProduct& product);

/// `code` is from `prepare_blas`.
void run_blas(const jit::Code& code, std::span<const std::uint64_t> words);

}  // namespace accy::backends::cpu
