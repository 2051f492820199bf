// Fuses the product in `c + a * b` and `c - a * b` into both, as complex arithmetic needs. Extraction changes one form
// at a time, and neither change pays by itself.
#include <algorithm>
#include <optional>
#include <vector>

#include "jit/kir/passes/passes.hpp"
#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

bool contracts(const Instruction& instruction, Op op) {
  return instruction.kind == Kind::compute && instruction.op == op && instruction.math != Math::exact &&
         is_float(instruction.type.element);
}

}  // namespace

void fuse_butterflies(Kernel& kernel) {
  std::vector<std::vector<ValueId>> users(kernel.code.size());
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    for (const ValueId operand : kernel.code[id].operands) {
      if (contracts(kernel.code[operand], Op::multiply)) users[operand].push_back(id);
    }
  }
  // For each sum, which of its operands it takes in.
  std::vector<std::optional<std::size_t>> taken(kernel.code.size());
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    if (users[id].size() != 2 || taken[users[id][0]]) continue;
    const Instruction& one = kernel.code[users[id][0]];
    const Instruction& other = kernel.code[users[id][1]];
    const bool is_pair = (contracts(one, Op::add) && contracts(other, Op::subtract)) ||
                         (contracts(one, Op::subtract) && contracts(other, Op::add));
    if (!is_pair || !std::ranges::is_permutation(one.operands, other.operands)) continue;
    for (const ValueId user : users[id]) taken[user] = kernel.code[user].operands[0] == id ? 0 : 1;
  }

  const auto selects = [&](const Instruction& instruction) {
    return taken[&instruction - kernel.code.data()].has_value();
  };
  rewrite(kernel, selects, [&](const Site& site) {
    const std::size_t side = taken[site.original].value_or(0);
    const bool subtracts = site.instruction.op == Op::subtract;
    const auto factors = site.builder[site.operand(side)].operands;
    const Value first{&site.builder, factors[0]};
    const Value addend = site.operand(1 - side);
    return site.builder.compute(Op::fma,
                                {subtracts && side == 1 ? -first : first,
                                 {&site.builder, factors[1]},
                                 subtracts && side == 0 ? -addend : addend},
                                site.instruction.math);
  });
}

}  // namespace accy::kir
