// One line for each op. Integers are computed unsigned and at least 32 bits wide, where C++ defines wrapping.
#include "backends/cuda/expressions.hpp"

#include "jit/text.hpp"

namespace accy::backends::cuda {

using namespace detail;
using kir::Op;

namespace {

using Names = std::span<const std::string>;

std::string call(std::string_view function, Names names) {
  std::string out = text(function, '(');
  for (const std::string& name : names) out += text(&name == names.data() ? "" : ", ", name);
  return out + ')';
}

/// The operator for ops that C++ spells with one.
std::string_view symbol_of(Op op) {
  switch (op) {
    case Op::add: return " + ";
    case Op::subtract: return " - ";
    case Op::multiply: return " * ";
    case Op::divide: return " / ";
    case Op::modulo: return " % ";
    case Op::bit_and: return " & ";
    case Op::bit_or: return " | ";
    case Op::bit_xor: return " ^ ";
    case Op::equal: return " == ";
    case Op::not_equal: return " != ";
    case Op::less: return " < ";
    case Op::less_equal: return " <= ";
    default: fail(ErrorCode::internal, "cuda: ", info(op).name, " was not lowered");
  }
}

std::string integer_expression(Op op, DType type, Names names) {
  const int width = 8 * size_of(type);
  const std::string_view wide = width == 64 ? "(u64)" : "(u32)";
  const std::string& a = names.front();
  const std::string& b = names.back();
  const auto own_bits = [&] { return text('(', integer_dtype(size_of(type), false), ')', a); };
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply: return text(wide, a, symbol_of(op), wide, b);
    case Op::negate: return text('-', wide, a);
    case Op::abs: return is_signed(type) ? text(a, " < 0 ? -", wide, a, " : ", wide, a) : a;
    case Op::maximum: return text(a, " < ", b, " ? ", b, " : ", a);
    case Op::minimum: return text(a, " < ", b, " ? ", a, " : ", b);
    case Op::bit_not: return text(type == DType::boolean ? '!' : '~', a);
    case Op::shift_left: return text(wide, a, " << (", b, " & ", width - 1, ')');
    case Op::shift_right: return text(a, " >> (", b, " & ", width - 1, ')');
    case Op::popcount: return text(width == 64 ? "__popcll(" : "__popc(", own_bits(), ')');
    case Op::countl_zero:
      return width == 64 ? text("__clzll(", a, ')') : text("__clz(", own_bits(), ") - ", 32 - width);
    default: return text(a, symbol_of(op), b);
  }
}

/// The special function unit is within 2^-22 on each of these. `exp` adds the rounding of a product below 128, for
/// 4e-6 in all. Its sine, cosine and tanh are not accurate enough over their whole domains.
std::string approximate_expression(Op op, bool is_normal, Names names) {
  const auto special = [&](std::string_view name) {
    return call(text(name, is_normal ? "_normal" : "_approx"), names);
  };
  switch (op) {
    case Op::divide: return call("div_full", names);
    case Op::sqrt: return special("sqrt");
    case Op::rsqrt: return special("rsqrt");
    case Op::exp2: return call("ex2_approx", names);
    case Op::exp: return text("ex2_approx(", names[0], " * 1.44269504f)");
    case Op::log2: return special("lg2");
    case Op::log: return text(special("lg2"), " * 0.693147181f");
    default: return {};
  }
}

std::string float_expression(const kir::Instruction& instruction, Names names) {
  const Op op = instruction.op;
  const bool single = instruction.type.element == DType::f32;
  if (single && instruction.math != Math::exact) {
    std::string approximate = approximate_expression(op, instruction.unchecked, names);
    if (!approximate.empty()) return approximate;
  }
  const auto library = [&](std::string_view function) { return call(text(function, single ? "f" : ""), names); };
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::divide: return text(names[0], symbol_of(op), names[1]);
    case Op::negate: return text('-', names[0]);
    case Op::abs: return library("fabs");
    case Op::round: return library("rint");
    case Op::maximum: return instruction.unchecked ? library("fmax") : call("max_nan", names);
    case Op::minimum: return instruction.unchecked ? library("fmin") : call("min_nan", names);
    default: return library(info(op).name);
  }
}

std::string cast_expression(DType to, DType from, Names names) {
  if (is_half(to) || is_half(from)) return call(text(to, "_from_", from), names);
  if (!is_float(from) || is_float(to)) return names[0];
  // A C++ cast would be undefined out of range.
  return call(text(integer_dtype(size_of(to) == 8 ? 8 : 4, is_signed(to)), "_from_", from), names);
}

std::string bits_of(DType type, const std::string& name) {
  if (type == DType::f32) return text("__float_as_uint(", name, ')');
  return type == DType::f64 ? text("__double_as_longlong(", name, ')') : name;
}

}  // namespace

/// From sm_80 on even a lone number is rounded to 16 bits as one of a pair. The assembler of CUDA 13.0 joins two single
/// roundings itself, and then drops a constant mask on the first, such as that of `abs`.
std::string_view prelude() {
  return R"cuda(typedef signed char i8; typedef short i16; typedef int i32; typedef long long i64;
typedef unsigned char u8; typedef unsigned short u16; typedef unsigned u32; typedef unsigned long long u64;
typedef float f32; typedef double f64;
#define PTX1(name, ptx, To, to, From, from) static __device__ __forceinline__ To name(From a) { \
  To r; asm(ptx " %0, %1;" : "=" to(r) : from(a)); return r; }
#define PTX2(name, ptx) static __device__ __forceinline__ f32 name(f32 a, f32 b) { \
  f32 r; asm(ptx " %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
PTX2(div_full, "div.full.f32")
PTX2(max_nan, "max.NaN.f32")
PTX2(min_nan, "min.NaN.f32")
PTX1(sqrt_approx, "sqrt.approx.f32", f32, "f", f32, "f")
PTX1(rsqrt_approx, "rsqrt.approx.f32", f32, "f", f32, "f")
PTX1(ex2_approx, "ex2.approx.ftz.f32", f32, "f", f32, "f")
PTX1(lg2_approx, "lg2.approx.f32", f32, "f", f32, "f")
PTX1(sqrt_normal, "sqrt.approx.ftz.f32", f32, "f", f32, "f")
PTX1(rsqrt_normal, "rsqrt.approx.ftz.f32", f32, "f", f32, "f")
PTX1(lg2_normal, "lg2.approx.ftz.f32", f32, "f", f32, "f")
PTX1(i32_from_f32, "cvt.rzi.s32.f32", i32, "r", f32, "f")
PTX1(u32_from_f32, "cvt.rzi.u32.f32", u32, "r", f32, "f")
PTX1(i64_from_f32, "cvt.rzi.s64.f32", i64, "l", f32, "f")
PTX1(u64_from_f32, "cvt.rzi.u64.f32", u64, "l", f32, "f")
PTX1(i32_from_f64, "cvt.rzi.s32.f64", i32, "r", f64, "d")
PTX1(u32_from_f64, "cvt.rzi.u32.f64", u32, "r", f64, "d")
PTX1(i64_from_f64, "cvt.rzi.s64.f64", i64, "l", f64, "d")
PTX1(u64_from_f64, "cvt.rzi.u64.f64", u64, "l", f64, "d")
PTX1(f32_from_f16, "cvt.f32.f16", f32, "f", u16, "h")
static __device__ __forceinline__ f32 f32_from_bf16(u16 a) { return __uint_as_float((u32)a << 16); }
PTX1(tf32_from_f32, "cvt.rna.tf32.f32", u32, "r", f32, "f")
#if __CUDA_ARCH__ >= 800
#define PAIR(type) static __device__ __forceinline__ u32 type##_pair(f32 low, f32 high) { \
  u32 r; asm("cvt.rn." #type "x2.f32 %0, %2, %1;" : "=r"(r) : "f"(low), "f"(high)); return r; } \
  static __device__ __forceinline__ u16 type##_from_f32(f32 a) { return (u16)type##_pair(a, 0); }
PAIR(f16)
PAIR(bf16)
#else
PTX1(f16_from_f32, "cvt.rn.f16.f32", u16, "h", f32, "f")
static __device__ __forceinline__ u32 f16_pair(f32 low, f32 high) {
  return f16_from_f32(low) | (u32)f16_from_f32(high) << 16; }
#endif
#define LANE (threadIdx.x % 32)
)cuda";
}

std::string_view type_name(DType type) { return name_of(is_half(type) ? DType::u16 : type); }

std::string from_bits(DType type, std::string_view bits) {
  if (type == DType::f32) return text("__uint_as_float((u32)", bits, ')');
  if (type == DType::f64) return text("__longlong_as_double((i64)", bits, ')');
  return text('(', type_name(type), ')', bits);
}

std::string constant(DType type, Bits bits) { return from_bits(type, text(bits, size_of(type) == 8 ? "ull" : "u")); }

bool is_native(Op op, DType result, DType operand, Math math, int architecture) {
  if (op == Op::cast) {
    const auto between = [&](DType other) {
      return (result == other && operand == DType::f32) || (result == DType::f32 && operand == other);
    };
    // Only these conversions to integers give 0 for NaN.
    if (operand == DType::f32 && (result == DType::i32 || result == DType::u32)) return true;
    return between(DType::f16) || (between(DType::bf16) && architecture >= 80);
  }
  if (result != DType::f32 && result != DType::f64) return false;
  // CUDA documents its errors as distances from the rounded result, so a bound of 4 ulp there does not meet 4 here.
  switch (op) {
    case Op::maximum:
    case Op::minimum: return result == DType::f32 && architecture >= 80;
    case Op::tan: return result == DType::f64 || math != Math::exact;
    case Op::pow: return result == DType::f64;
    // The math library's `fast` forms of these three are shorter than CUDA's own.
    case Op::tanh:
    case Op::erf: return result == DType::f64 || math == Math::exact;
    case Op::erfc: return result == DType::f64 && math != Math::exact;
    case Op::divide:
    case Op::fma: return true;
    default: return op >= Op::sqrt && op <= Op::cosh;
  }
}

std::string expression(const kir::Instruction& instruction, DType operand, Names names) {
  const Op op = instruction.op;
  const DType result = instruction.type.element;
  if (op == Op::where) return text(names[0], " ? ", names[1], " : ", names[2]);
  if (op == Op::cast) return cast_expression(result, operand, names);
  if (op == Op::bit_cast) return from_bits(result, bits_of(operand, names[0]));
  if (info(op).op_class == ir::OpClass::predicate) return text(names[0], symbol_of(op), names[1]);
  return is_float(result) ? float_expression(instruction, names) : integer_expression(op, result, names);
}

}  // namespace accy::backends::cuda
