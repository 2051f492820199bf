// Rounds to whole numbers by addition, on machines without sound instructions for it.
#include "jit/kir/math/bits.hpp"
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

using namespace math;

Value to_whole_number(Op op, Value x) {
  // From `whole` on, floats have no fraction, so adding it rounds one away.
  const double whole = two_to(fraction_bits(x));
  const Value magnitude = abs(x);
  const Value nearest = (magnitude + whole) - whole;
  const Value below = where(nearest > magnitude, nearest - 1, nearest);
  const Value above = where(nearest < magnitude, nearest + 1, nearest);
  Value result = op == Op::round ? nearest : below;
  if (op == Op::floor) result = where(x < 0, above, below);
  if (op == Op::ceil) result = where(x < 0, below, above);
  return where(magnitude < whole, times_sign(result, x), x);
}

}  // namespace

void lower_whole_numbers(Kernel& kernel, const Dialect& dialect) {
  const auto selects = [&](const Instruction& instruction) {
    return instruction.kind == Kind::compute && instruction.op >= Op::floor && instruction.op <= Op::round &&
           !(instruction.type.element == DType::f64 ? dialect.rounds_f64 : dialect.rounds_f32);
  };
  rewrite(kernel, selects, [](const Site& site) { return to_whole_number(site.instruction.op, site.operand(0)); });
}

}  // namespace accy::kir
