// Stores booleans as u8, and turns casts and arithmetic on them into logic.
#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

Value to_number(Value boolean, DType type) {
  return where(boolean, boolean.builder->integer(boolean.type().with(type), 1), 0);
}

bool is_logic(Op op) {
  return (op >= Op::bit_and && op <= Op::bit_not) || op == Op::where || op == Op::equal || op == Op::not_equal;
}

Value lower_compute(Site& site) {
  Instruction& instruction = site.instruction;
  const DType result = instruction.type.element;
  const Value a = site.operand(0);
  switch (instruction.op) {
    case Op::cast:
    case Op::bit_cast: return result == DType::boolean ? not_equal(a, 0) : to_number(a, result);
    case Op::add:
    case Op::maximum: return a | site.operand(1);
    case Op::multiply:
    case Op::minimum: return a & site.operand(1);
    case Op::less: return ~a & site.operand(1);
    case Op::less_equal: return ~a | site.operand(1);
    default:
      for (ValueId& operand : instruction.operands) operand = to_number({&site.builder, operand}, DType::u8).id;
      instruction.type.element = DType::u8;
      return not_equal(site.keep(), 0);
  }
}

Value lower_storage(Site& site) {
  Instruction& instruction = site.instruction;
  const Kind kind = instruction.kind;
  instruction.type.element = DType::u8;
  if (kind == Kind::store || kind == Kind::scatter) instruction.operands[1] = to_number(site.operand(1), DType::u8).id;
  const Value bytes = site.keep();
  return has_result(kind) ? not_equal(bytes, 0) : bytes;
}

}  // namespace

void lower_booleans(Kernel& kernel) {
  for (Memory& memory : kernel.memories) {
    if (memory.element == DType::boolean) memory.element = DType::u8;
  }
  const auto selects = [&](const Instruction& instruction) {
    const bool gives_boolean = instruction.type.element == DType::boolean;
    if (instruction.kind != Kind::compute) {
      return gives_boolean && (instruction.kind == Kind::argument || accesses_memory(instruction.kind));
    }
    if (operand_element(kernel, instruction) == DType::boolean) return !is_logic(instruction.op);
    return gives_boolean && (instruction.op == Op::cast || instruction.op == Op::bit_cast);
  };
  rewrite(kernel, selects, [](Site& site) {
    return site.instruction.kind == Kind::compute ? lower_compute(site) : lower_storage(site);
  });
}

}  // namespace accy::kir
