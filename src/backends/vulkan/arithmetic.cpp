// One line for each op, but for the few that Vulkan defines only on part of their domain.
#include "backends/vulkan/arithmetic.hpp"

#include "jit/text.hpp"

namespace accy::backends::vulkan {

using namespace detail;
using kir::Op;

namespace {

[[noreturn]] void not_lowered(Op op, DType type) {
  fail(ErrorCode::internal, "vulkan: ", info(op).name, " of ", type, " was not lowered");
}

spv::Op boolean_opcode(Op op) {
  switch (op) {
    case Op::bit_and: return spv::OpLogicalAnd;
    case Op::bit_or: return spv::OpLogicalOr;
    case Op::bit_not: return spv::OpLogicalNot;
    case Op::equal: return spv::OpLogicalEqual;
    case Op::bit_xor:
    case Op::not_equal: return spv::OpLogicalNotEqual;
    default: not_lowered(op, DType::boolean);
  }
}

spv::Op integer_opcode(Op op, DType type) {
  const bool sign = is_signed(type);
  switch (op) {
    case Op::add: return spv::OpIAdd;
    case Op::subtract: return spv::OpISub;
    case Op::multiply: return spv::OpIMul;
    case Op::divide: return sign ? spv::OpSDiv : spv::OpUDiv;
    case Op::negate: return spv::OpSNegate;
    case Op::bit_and: return spv::OpBitwiseAnd;
    case Op::bit_or: return spv::OpBitwiseOr;
    case Op::bit_xor: return spv::OpBitwiseXor;
    case Op::bit_not: return spv::OpNot;
    case Op::shift_left: return spv::OpShiftLeftLogical;
    case Op::shift_right: return sign ? spv::OpShiftRightArithmetic : spv::OpShiftRightLogical;
    case Op::equal: return spv::OpIEqual;
    case Op::not_equal: return spv::OpINotEqual;
    case Op::less: return sign ? spv::OpSLessThan : spv::OpULessThan;
    case Op::less_equal: return sign ? spv::OpSLessThanEqual : spv::OpULessThanEqual;
    default: not_lowered(op, type);
  }
}

/// Vulkan counts bits only in 32-bit words. NVIDIA's driver may count a narrower value with its sign extended, so that
/// is first moved to the top of the word, where it has none.
Id count_bits(Module& module, Op op, DType type, Id value) {
  const Id u32 = module.type(DType::u32);
  const auto count = [&](Id word, Word width) {
    if (op == Op::popcount) return module.compute(spv::OpBitCount, u32, {word});
    return module.compute(spv::OpISub, u32, {module.word(width - 1), module.extended(GLSLstd450FindUMsb, u32, {word})});
  };
  const Id low = resize_integer(module, value, integer_dtype(size_of(type), false), DType::u32);
  if (size_of(type) < 4) {
    const Word spare = 32 - 8 * size_of(type);
    Id top = module.compute(spv::OpShiftLeftLogical, u32, {low, module.word(spare)});
    if (op != Op::popcount) top = module.compute(spv::OpBitwiseOr, u32, {top, module.word((1U << spare) - 1)});
    return resize_integer(module, count(top, 32), DType::u32, type);
  }
  if (size_of(type) == 4) return count(low, 32);

  const Id shifted = module.compute(spv::OpShiftRightLogical, module.type(type), {value, module.word(32)});
  const Id high = resize_integer(module, shifted, type, DType::u32);
  if (op == Op::popcount) {
    return resize_integer(module, module.compute(spv::OpIAdd, u32, {count(low, 32), count(high, 32)}), DType::u32,
                          type);
  }
  const Id is_short = module.compute(spv::OpIEqual, module.type(DType::boolean), {high, module.word(0)});
  const Id zeros = module.compute(spv::OpSelect, u32, {is_short, count(low, 64), count(high, 32)});
  return resize_integer(module, zeros, DType::u32, type);
}

Id emit_integer(Module& module, Op op, Id result, DType type, const Operands& operands) {
  const bool sign = is_signed(type);
  switch (op) {
    case Op::abs: return sign ? module.extended(GLSLstd450SAbs, result, operands) : operands[0];
    case Op::maximum: return module.extended(sign ? GLSLstd450SMax : GLSLstd450UMax, result, operands);
    case Op::minimum: return module.extended(sign ? GLSLstd450SMin : GLSLstd450UMin, result, operands);
    case Op::popcount:
    case Op::countl_zero: return count_bits(module, op, type, operands[0]);
    case Op::modulo: {
      if (!sign) return module.compute(spv::OpUMod, result, operands);
      // Vulkan leaves `OpSRem` undefined for negative operands.
      const Id whole =
          module.compute(spv::OpIMul, result, {module.compute(spv::OpSDiv, result, operands), operands[1]});
      return module.compute(spv::OpISub, result, {operands[0], whole});
    }
    default: return module.compute(integer_opcode(op, type), result, operands);
  }
}

Id uncontracted(Module& module, Id value) {
  module.decorate(value, spv::DecorationNoContraction);
  return value;
}

Id emit_float(Module& module, Op op, Id result, DType type, const Operands& operands) {
  const auto core = [&](spv::Op opcode) { return module.compute(opcode, result, operands); };
  const auto library = [&](GLSLstd450 function) { return module.extended(function, result, operands); };
  switch (op) {
    case Op::add: return uncontracted(module, core(spv::OpFAdd));
    case Op::subtract: return uncontracted(module, core(spv::OpFSub));
    case Op::multiply: return uncontracted(module, core(spv::OpFMul));
    case Op::divide: return uncontracted(module, core(spv::OpFDiv));
    case Op::negate: return uncontracted(module, core(spv::OpFNegate));
    case Op::fma: return uncontracted(module, library(GLSLstd450Fma));
    case Op::abs: return library(GLSLstd450FAbs);
    case Op::maximum: return library(GLSLstd450FMax);
    case Op::minimum: return library(GLSLstd450FMin);
    case Op::floor: return library(GLSLstd450Floor);
    case Op::ceil: return library(GLSLstd450Ceil);
    case Op::trunc: return library(GLSLstd450Trunc);
    case Op::round: return library(GLSLstd450RoundEven);
    case Op::sqrt: return library(GLSLstd450Sqrt);
    case Op::rsqrt: return library(GLSLstd450InverseSqrt);
    case Op::equal: return core(spv::OpFOrdEqual);
    case Op::not_equal: return core(spv::OpFUnordNotEqual);
    case Op::less: return core(spv::OpFOrdLessThan);
    case Op::less_equal: return core(spv::OpFOrdLessThanEqual);
    default: not_lowered(op, type);
  }
}

Id emit_cast(Module& module, const ShaderTarget& target, Id value, DType from, DType to) {
  if (!target.extends_signs && is_signed(from) && is_integer(to) && size_of(from) < size_of(to)) {
    const Id wide = module.type(to);
    const Id sign = module.constant(to, Bits{1} << (8 * size_of(from) - 1));
    const Id flipped = module.compute(spv::OpBitwiseXor, wide, {module.compute(spv::OpUConvert, wide, {value}), sign});
    return module.compute(spv::OpISub, wide, {flipped, sign});
  }
  if (!is_float(from) && !is_float(to)) return resize_integer(module, value, from, to);
  if (!is_float(to)) {
    return module.compute(is_signed(to) ? spv::OpConvertFToS : spv::OpConvertFToU, module.type(to), {value});
  }
  if (!is_float(from)) {
    return module.compute(is_signed(from) ? spv::OpConvertSToF : spv::OpConvertUToF, module.type(to), {value});
  }
  // Otherwise a driver may drop a narrowing that is widened again.
  return uncontracted(module, module.compute(spv::OpFConvert, module.type(to), {value}));
}

}  // namespace

Id resize_integer(Module& module, Id value, DType from, DType to) {
  if (size_of(from) == size_of(to)) return value;
  return module.compute(is_signed(from) ? spv::OpSConvert : spv::OpUConvert, module.type(to), {value});
}

Id emit_compute(Module& module, const ShaderTarget& target, const kir::Instruction& instruction, DType operand,
                const Operands& operands) {
  const Op op = instruction.op;
  const Id result = module.type(instruction.type.element);
  if (op == Op::where) return module.compute(spv::OpSelect, result, operands);
  if (op == Op::cast) return emit_cast(module, target, operands[0], operand, instruction.type.element);
  if (op == Op::bit_cast) {
    return result == module.type(operand) ? operands[0] : module.compute(spv::OpBitcast, result, operands);
  }
  if (operand == DType::boolean) return module.compute(boolean_opcode(op), result, operands);
  return (is_float(operand) ? emit_float : emit_integer)(module, op, result, operand, operands);
}

}  // namespace accy::backends::vulkan
