// Puts the math library's code in the place of the floating-point functions that the machine does not have.
#include <algorithm>

#include "jit/kir/math/library.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

using Unary = Value (*)(const Machine&, Value);
using Binary = Value (*)(const Machine&, Value, Value);

struct Function {
  Op op;
  Unary unary = nullptr;
  Unary fast_f32 = nullptr;
  Binary binary = nullptr;
};

constexpr Function functions[] = {
    {.op = Op::divide, .binary = math::divide},
    {.op = Op::floor_divide, .binary = math::floor_divide},
    {.op = Op::remainder, .binary = math::remainder},
    {.op = Op::pow, .binary = math::pow},
    {.op = Op::atan2, .binary = math::atan2},
    {.op = Op::hypot, .binary = math::hypot},
    {Op::sqrt, math::sqrt},
    {Op::rsqrt, math::rsqrt},
    {Op::exp, math::exp, math::fast_exp},
    {Op::exp2, math::exp2, math::fast_exp2},
    {Op::expm1, math::expm1},
    {Op::log, math::log, math::fast_log},
    {Op::log2, math::log2, math::fast_log2},
    {Op::log1p, math::log1p},
    {Op::sin, math::sin},
    {Op::cos, math::cos},
    {Op::tan, math::tan},
    {Op::asin, math::asin},
    {Op::acos, math::acos},
    {Op::atan, math::atan},
    {Op::sinh, math::sinh},
    {Op::cosh, math::cosh},
    {Op::tanh, math::tanh, math::fast_tanh},
    {Op::erf, math::erf, math::fast_erf},
    {Op::erfc, math::erfc, math::fast_erfc},
};

const Function* find_function(Op op) {
  const Function* const found = std::ranges::find(functions, op, &Function::op);
  return found != std::end(functions) ? found : nullptr;
}

bool needs_library(const Instruction& instruction, const Machine& machine) {
  const Op op = instruction.op;
  const DType type = instruction.type.element;
  if (instruction.kind != Kind::compute || !is_float(type)) return false;
  const bool exact = instruction.math == Math::exact;
  if (op == Op::fma) return exact && !machine.fuses();
  if (!exact && (op == Op::divide || op == Op::sqrt || op == Op::rsqrt)) return false;
  return find_function(op) != nullptr && !machine.native(op, type, type, instruction.math);
}

Value call_library(const Site& site, const Machine& machine) {
  const Value x = site.operand(0);
  if (site.instruction.op == Op::fma) return math::fma(machine, x, site.operand(1), site.operand(2));
  const Function& function = *find_function(site.instruction.op);
  const bool fast = site.instruction.math != Math::exact && x.element() == DType::f32;
  if (fast && function.op == Op::pow) return math::fast_pow(machine, x, site.operand(1));
  if (function.binary != nullptr) return function.binary(machine, x, site.operand(1));
  return (fast && function.fast_f32 != nullptr ? function.fast_f32 : function.unary)(machine, x);
}

}  // namespace

void lower_functions(Kernel& kernel, const Machine& machine) {
  rewrite(
      kernel, [&](const Instruction& instruction) { return needs_library(instruction, machine); },
      [&](const Site& site) { return call_library(site, machine); });
}

}  // namespace accy::kir
