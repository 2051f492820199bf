// Finds the roots and logarithms whose operand cannot be subnormal, as in `rsqrt(x * x + epsilon)`, and marks them
// `unchecked`. On a GPU the rescaling that a subnormal needs costs more than the function itself.
#include <algorithm>
#include <limits>
#include <vector>

#include "jit/kir/passes/passes.hpp"

namespace accy::kir {
namespace {

/// What an f32 is no less than, unless it is NaN.
enum class Floor : std::uint8_t { unknown, zero, least_normal };

Floor floor_of_sum(Floor a, Floor b) { return std::min(a, b) == Floor::unknown ? Floor::unknown : std::max(a, b); }

Floor floor_of(const Instruction& instruction, const std::vector<Floor>& floors) {
  if (instruction.type.element != DType::f32) return Floor::unknown;
  if (instruction.kind == Kind::constant) {
    const double value = float_value(DType::f32, instruction.payload);
    return value >= std::numeric_limits<float>::min() ? Floor::least_normal : value >= 0 ? Floor::zero : Floor::unknown;
  }
  if (instruction.kind != Kind::compute) return Floor::unknown;
  const auto operand = [&](std::size_t k) { return floors[instruction.operands[k]]; };
  const auto of_product = [&] {
    const bool is_square = instruction.operands[0] == instruction.operands[1];
    return is_square ? Floor::zero : std::min({operand(0), operand(1), Floor::zero});
  };
  switch (instruction.op) {
    case Op::abs: return Floor::zero;
    case Op::multiply: return of_product();
    case Op::add: return floor_of_sum(operand(0), operand(1));
    case Op::fma: return floor_of_sum(of_product(), operand(2));
    default: return Floor::unknown;
  }
}

}  // namespace

void mark_normal_operands(Kernel& kernel) {
  std::vector<Floor> floors;
  floors.reserve(kernel.code.size());
  for (Instruction& instruction : kernel.code) {
    floors.push_back(floor_of(instruction, floors));
    const Op op = instruction.op;
    if (instruction.kind == Kind::compute && (op == Op::sqrt || op == Op::rsqrt || op == Op::log || op == Op::log2))
      instruction.unchecked = floors[instruction.operands[0]] == Floor::least_normal;
  }
}

}  // namespace accy::kir
