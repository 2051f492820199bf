// Spells types, constants and elementwise ops in CUDA C++.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "jit/kir/kernel.hpp"

namespace accy::backends::cuda {

/// What every kernel starts with: the type names, and functions for the PTX instructions that C++ cannot name.
std::string_view prelude();

/// f16 and bf16 are held as their bits.
std::string_view type_name(DType type);

/// The value of `type` whose bits are the low ones of the integer expression `bits`.
std::string from_bits(DType type, std::string_view bits);

std::string constant(DType type, detail::Bits bits);

/// The answer to `kir::Dialect::native`.
bool is_native(kir::Op op, DType result, DType operand, Math math, int architecture);

/// A `compute` on the named operands, of which the last has the type `operand`. The expression converts to the result's
/// type, which for a narrow integer is what wraps it.
std::string expression(const kir::Instruction& instruction, DType operand, std::span<const std::string> names);

}  // namespace accy::backends::cuda
