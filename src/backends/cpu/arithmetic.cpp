// One line for most ops. None may become a call, since loaded code links to no library, or give poison, which LLVM
// would exploit.
#include "backends/cpu/arithmetic.hpp"

#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/IntrinsicsX86.h>

#include "jit/text.hpp"

namespace accy::backends::cpu {
namespace {

using namespace detail;
using kir::Op;
using llvm::Value;
namespace intrinsic = llvm::Intrinsic;

[[noreturn]] void not_lowered(Op op) { fail(ErrorCode::internal, "the CPU emitter met ", info(op).name, " unlowered"); }

llvm::Constant* real_like(Value* like, double number) { return llvm::ConstantFP::get(like->getType(), number); }

}  // namespace

Arithmetic::Arithmetic(llvm::IRBuilder<>& builder, const InstructionSet& instructions)
    : builder_(builder), vector_bytes_(instructions.vector_bytes()) {}

llvm::Type* Arithmetic::type(kir::Type type) const {
  if (type.lanes > 1) return llvm::FixedVectorType::get(this->type(type.scalar()), type.lanes);
  switch (type.element) {
    case DType::boolean: return builder_.getInt1Ty();
    case DType::f16: return builder_.getHalfTy();
    case DType::f32: return builder_.getFloatTy();
    case DType::f64: return builder_.getDoubleTy();
    default: return builder_.getIntNTy(8 * size_of(type.element));
  }
}

llvm::Constant* Arithmetic::constant(kir::Type type, Bits bits) const {
  llvm::Type* const result = this->type(type);
  if (!is_float(type.element)) return llvm::ConstantInt::get(result, bits);
  const llvm::APInt pattern(8 * size_of(type.element), bits);
  return llvm::ConstantFP::get(result, llvm::APFloat(result->getScalarType()->getFltSemantics(), pattern));
}

Value* Arithmetic::compute(const kir::Instruction& instruction, DType operand, Operands operands) {
  switch (instruction.op) {
    case Op::where: return builder_.CreateSelect(operands[0], operands[1], operands[2]);
    case Op::bit_cast: return builder_.CreateBitCast(operands[0], type(instruction.type));
    case Op::cast: return convert(operands[0], operand, instruction.type);
    default:
      return is_float(operand) ? on_floats(instruction, operands)
                               : on_integers(instruction.op, instruction.type.with(operand), operands);
  }
}

Value* Arithmetic::convert(Value* value, DType from, kir::Type to) {
  llvm::Type* const result = type(to);
  const auto opcode = llvm::CastInst::getCastOpcode(value, is_signed(from), result, is_signed(to.element));
  Value* const converted = builder_.CreateCast(opcode, value, result);
  return is_float(from) && !is_float(to.element) ? builder_.CreateFreeze(converted) : converted;
}

Value* Arithmetic::on_integers(Op op, kir::Type type, Operands operands) {
  Value* const a = operands.front();
  Value* const b = operands.back();
  const bool with_sign = is_signed(type.element);
  const auto count = [&] { return builder_.CreateAnd(b, 8 * size_of(type.element) - 1); };
  switch (op) {
    case Op::add: return builder_.CreateAdd(a, b);
    case Op::subtract: return builder_.CreateSub(a, b);
    case Op::multiply: return builder_.CreateMul(a, b);
    case Op::divide:
    case Op::modulo: return divide(op, type, a, b);
    case Op::negate: return builder_.CreateNeg(a);
    case Op::abs: return with_sign ? builder_.CreateBinaryIntrinsic(intrinsic::abs, a, builder_.getFalse()) : a;
    case Op::maximum: return builder_.CreateBinaryIntrinsic(with_sign ? intrinsic::smax : intrinsic::umax, a, b);
    case Op::minimum: return builder_.CreateBinaryIntrinsic(with_sign ? intrinsic::smin : intrinsic::umin, a, b);
    case Op::bit_and: return builder_.CreateAnd(a, b);
    case Op::bit_or: return builder_.CreateOr(a, b);
    case Op::bit_xor: return builder_.CreateXor(a, b);
    case Op::bit_not: return builder_.CreateNot(a);
    case Op::shift_left: return builder_.CreateShl(a, count());
    case Op::shift_right: return with_sign ? builder_.CreateAShr(a, count()) : builder_.CreateLShr(a, count());
    case Op::popcount: return builder_.CreateUnaryIntrinsic(intrinsic::ctpop, a);
    case Op::countl_zero: return builder_.CreateBinaryIntrinsic(intrinsic::ctlz, a, builder_.getFalse());
    case Op::equal: return builder_.CreateICmpEQ(a, b);
    case Op::not_equal: return builder_.CreateICmpNE(a, b);
    case Op::less: return with_sign ? builder_.CreateICmpSLT(a, b) : builder_.CreateICmpULT(a, b);
    case Op::less_equal: return with_sign ? builder_.CreateICmpSLE(a, b) : builder_.CreateICmpULE(a, b);
    default: not_lowered(op);
  }
}

Value* Arithmetic::divide(Op op, kir::Type type, Value* a, Value* b) {
  const bool with_sign = is_signed(type.element);
  const int bytes = size_of(type.element);
  auto* const known = llvm::dyn_cast<llvm::Constant>(b);
  if (type.lanes > 1 && bytes <= 4 && known == nullptr) {
    // Vectors divide only as floats. With this many bits to spare, rounding never carries a quotient to a whole number.
    const kir::Type wide = type.with(bytes == 4 ? DType::f64 : DType::f32);
    Value* const dividend = convert(a, type.element, wide);
    Value* const quotient = convert(builder_.CreateFDiv(dividend, convert(b, type.element, wide)), wide.element, type);
    return op == Op::divide ? quotient : builder_.CreateSub(a, builder_.CreateMul(quotient, b));
  }
  // The instruction traps where `unchecked` promises some value.
  Value* traps = builder_.CreateIsNull(b);
  if (with_sign && (known == nullptr || known->isAllOnesValue())) {
    Value* const least = builder_.CreateICmpEQ(a, constant(type, Bits{1} << (8 * bytes - 1)));
    Value* const minus_one = builder_.CreateICmpEQ(b, llvm::Constant::getAllOnesValue(b->getType()));
    traps = builder_.CreateOr(traps, builder_.CreateAnd(least, minus_one));
  }
  b = builder_.CreateSelect(traps, constant(type, 1), b);
  Value* const result = op == Op::divide ? (with_sign ? builder_.CreateSDiv(a, b) : builder_.CreateUDiv(a, b))
                                         : (with_sign ? builder_.CreateSRem(a, b) : builder_.CreateURem(a, b));
  // Strength reduction would look through the result, and then not dare to move what depends on it out of a loop.
  return known == nullptr ? builder_.CreateFreeze(result) : result;
}

Value* Arithmetic::on_floats(const kir::Instruction& instruction, Operands operands) {
  Value* const a = operands.front();
  Value* const b = operands.back();
  const bool exact = instruction.math == Math::exact;
  const auto contractible = [&](Value* result) {
    auto* const operation = llvm::dyn_cast<llvm::Instruction>(result);
    if (!exact && operation != nullptr) operation->setHasAllowContract(true);
    return result;
  };
  switch (instruction.op) {
    case Op::add: return contractible(builder_.CreateFAdd(a, b));
    case Op::subtract: return contractible(builder_.CreateFSub(a, b));
    case Op::multiply: return contractible(builder_.CreateFMul(a, b));
    case Op::divide: return builder_.CreateFDiv(a, b);
    case Op::fma:
      return builder_.CreateIntrinsic(exact ? intrinsic::fma : intrinsic::fmuladd, {a->getType()}, operands);
    case Op::negate: return builder_.CreateFNeg(a);
    case Op::abs: return builder_.CreateUnaryIntrinsic(intrinsic::fabs, a);
    case Op::maximum: return builder_.CreateSelect(builder_.CreateFCmpOGT(a, b), a, b);
    case Op::minimum: return builder_.CreateSelect(builder_.CreateFCmpOLT(a, b), a, b);
    case Op::floor: return builder_.CreateUnaryIntrinsic(intrinsic::floor, a);
    case Op::ceil: return builder_.CreateUnaryIntrinsic(intrinsic::ceil, a);
    case Op::trunc: return builder_.CreateUnaryIntrinsic(intrinsic::trunc, a);
    case Op::round: return builder_.CreateUnaryIntrinsic(intrinsic::roundeven, a);
    case Op::sqrt: return builder_.CreateUnaryIntrinsic(intrinsic::sqrt, a);
    case Op::rsqrt: return reciprocal_root(instruction, a);
    case Op::equal: return builder_.CreateFCmpOEQ(a, b);
    case Op::not_equal: return builder_.CreateFCmpUNE(a, b);
    case Op::less: return builder_.CreateFCmpOLT(a, b);
    case Op::less_equal: return builder_.CreateFCmpOLE(a, b);
    default: not_lowered(instruction.op);
  }
}

Value* Arithmetic::reciprocal_root(const kir::Instruction& instruction, Value* x) {
  const kir::Type type = instruction.type;
  const int width = vector_bytes_ / 4;
  // AVX2's estimate takes subnormals for zero.
  const bool has_estimate = width == 16 || (width == 8 && instruction.unchecked);
  if (!has_estimate || type.element != DType::f32 || type.lanes < width) {
    return builder_.CreateFDiv(real_like(x, 1), builder_.CreateUnaryIntrinsic(intrinsic::sqrt, x));
  }
  llvm::SmallVector<Value*> parts;
  for (int first = 0; first < type.lanes; first += width) {
    Value* const part = builder_.CreateShuffleVector(x, llvm::createSequentialMask(first, width, 0));
    parts.push_back(width == 8 ? builder_.CreateIntrinsic(intrinsic::x86_avx_rsqrt_ps_256, {}, {part})
                               : builder_.CreateIntrinsic(intrinsic::x86_avx512_rsqrt14_ps_512, {},
                                                          {part, part, builder_.getInt16(0xffff)}));
  }
  Value* const estimate = parts.size() == 1 ? parts[0] : llvm::concatenateVectors(builder_, parts);
  // One Newton step. Its factor is NaN for 0 and infinity, whose estimates are right already.
  Value* const root = builder_.CreateFMul(x, estimate);
  Value* const factor = builder_.CreateIntrinsic(
      intrinsic::fma, {x->getType()}, {root, builder_.CreateFMul(estimate, real_like(x, -0.5)), real_like(x, 1.5)});
  Value* const half = real_like(x, 0.5);
  return builder_.CreateFMul(estimate, builder_.CreateSelect(builder_.CreateFCmpOGT(factor, half), factor, half));
}

}  // namespace accy::backends::cpu
