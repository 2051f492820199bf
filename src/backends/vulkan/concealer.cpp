// Each function names the fault that it avoids.
#include "backends/vulkan/concealer.hpp"

#include <algorithm>
#include <bit>

#include "backends/vulkan/arithmetic.hpp"

namespace accy::backends::vulkan {

using kir::Instruction;
using kir::Kind;
using kir::Op;

Concealer::Concealer(const kir::Kernel& kernel, const ShaderTarget& target, Module& module, Accesses& accesses)
    : kernel_(kernel), target_(target), module_(module), accesses_(accesses) {
  for (const Instruction& instruction : kernel.code) foldable_.push_back(is_foldable(instruction));
}

bool Concealer::is_foldable(const Instruction& instruction) const {
  return instruction.kind == Kind::constant ||
         (instruction.kind == Kind::compute &&
          std::ranges::all_of(instruction.operands, [&](kir::ValueId operand) { return foldable_[operand]; }));
}

Id Concealer::hide_bits(Id value, DType type) {
  const Id zero = resize_integer(module_, accesses_.hidden_zero(), DType::u64, type);
  return module_.compute(spv::OpBitwiseXor, module_.type(type), {value, zero});
}

Id Concealer::hide_float(Id value, DType type) {
  const DType bits = detail::integer_dtype(detail::size_of(type), false);
  const Id pattern = module_.compute(spv::OpBitcast, module_.type(bits), {value});
  return module_.compute(spv::OpBitcast, module_.type(type), {hide_bits(pattern, bits)});
}

void Concealer::hide_operands(const Instruction& instruction, Operands& operands) {
  hide_large_scale(instruction, operands);
  hide_wide_offset(instruction, operands);
  if (!is_foldable(instruction)) hide_float_zeros(instruction, operands);
  const DType type = instruction.type.element;
  if (instruction.op == Op::abs && detail::is_float(type) && !target_.keeps_magnitudes)
    operands[0] = hide_float(operands[0], type);
  for (std::size_t k = 0; k < operands.size(); ++k) {
    if (negations_.must_hide(instruction, k)) operands[k] = hide_bits(operands[k], type);
  }
}

/// NVIDIA's driver drops a rounding to f16 that it sees widened again, whatever its decorations.
Id Concealer::hide_result(const Instruction& instruction, Id result) {
  const bool is_of_f16 = kernel_.code[instruction.operands.back()].type.element == DType::f16;
  return instruction.op == Op::bit_cast && is_of_f16 ? hide_bits(result, DType::u16) : result;
}

/// NVIDIA's driver multiplies a widened i32 by 2^31 in 32 bits, where that is negative. It also joins factors, so
/// other large powers of two are hidden from it as well.
void Concealer::hide_large_scale(const Instruction& instruction, Operands& operands) {
  const bool shifts = instruction.op == Op::shift_left;
  const DType type = instruction.type.element;
  if ((!shifts && instruction.op != Op::multiply) || !detail::is_integer(type) || detail::size_of(type) != 8) return;
  for (std::size_t k = shifts ? 1 : 0; k < 2; ++k) {
    const Instruction& scale = kernel_.code[instruction.operands[k]];
    const std::uint64_t power = shifts ? scale.payload : std::countr_zero(scale.payload);
    if (scale.kind != Kind::constant || power < 16 || power > 31) continue;
    operands[k] = module_.compute(spv::OpIAdd, module_.type(type), {operands[k], accesses_.hidden_zero()});
  }
}

/// NVIDIA's driver misjudges the range of a 64-bit sum with a constant, as in `(x - (x >> 1) * 2 + 1) >> 1`.
void Concealer::hide_wide_offset(const Instruction& instruction, Operands& operands) {
  const DType type = instruction.type.element;
  const bool adds = instruction.op == Op::add || instruction.op == Op::subtract;
  if (!adds || !detail::is_integer(type) || detail::size_of(type) != 8) return;
  for (std::size_t k = 0; k < 2; ++k) {
    if (kernel_.code[instruction.operands[k]].kind == Kind::constant) operands[k] = hide_bits(operands[k], type);
  }
}

/// lavapipe takes `x + 0` for `x` and `x * 0` for 0, whatever the decorations. So it is shown no zero, and nothing
/// that it could fold to one.
void Concealer::hide_float_zeros(const Instruction& instruction, Operands& operands) {
  const DType type = instruction.type.element;
  if (!detail::is_float(type) || (instruction.op > Op::divide && instruction.op != Op::fma)) return;
  for (std::size_t k = 0; k < operands.size(); ++k) {
    const Instruction& operand = kernel_.code[instruction.operands[k]];
    const bool is_other_number = operand.kind == Kind::constant && detail::float_value(type, operand.payload) != 0;
    if (foldable_[instruction.operands[k]] && !is_other_number) operands[k] = hide_float(operands[k], type);
  }
}

}  // namespace accy::backends::vulkan
