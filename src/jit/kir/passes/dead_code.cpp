// Removes what cannot affect memory: unused values, locals that are never read, and blocks that hold nothing else.
#include <limits>
#include <utility>
#include <vector>

#include "jit/kir/passes/passes.hpp"

namespace accy::kir {
namespace {

constexpr ValueId none = std::numeric_limits<ValueId>::max();

bool has_effect(Kind kind) {
  return (accesses_memory(kind) && kind != Kind::load && kind != Kind::gather) || kind == Kind::barrier ||
         (serves_matrices(kind) && !has_result(kind));
}

std::vector<bool> find_live(const Kernel& kernel) {
  const std::size_t size = kernel.code.size();
  // An instruction needs its operands and the `if` or loop around it. A local needs its `set`s, and an `if` or loop its
  // other markers: those are chained to it through `companion`.
  std::vector<ValueId> enclosing(size, none);
  std::vector<ValueId> companion(size, none);
  std::vector<ValueId> pending;
  ValueId block = none;
  for (ValueId id = 0; id < size; ++id) {
    const Instruction& instruction = kernel.code[id];
    const Kind kind = instruction.kind;
    enclosing[id] = block;
    if (kind == Kind::set) companion[id] = std::exchange(companion[instruction.operands[0]], id);
    if (closes_block(kind) || kind == Kind::loop_while) companion[id] = std::exchange(companion[block], id);
    if (kind == Kind::if_begin || kind == Kind::loop_begin) block = id;
    if (kind == Kind::if_end || kind == Kind::loop_end) block = enclosing[block];
    if (has_effect(kind)) pending.push_back(id);
    // A loop may do nothing but wait for another group.
    if (accesses_memory(kind) && kernel.memories[instruction.memory].coherent) pending.push_back(block);
  }

  std::vector<bool> live(size);
  while (!pending.empty()) {
    const ValueId id = pending.back();
    pending.pop_back();
    if (id == none || live[id]) continue;
    live[id] = true;
    pending.insert(pending.end(), kernel.code[id].operands.begin(), kernel.code[id].operands.end());
    pending.push_back(enclosing[id]);
    pending.push_back(companion[id]);
  }
  return live;
}

}  // namespace

void remove_dead_code(Kernel& kernel) {
  const std::vector<bool> live = find_live(kernel);
  std::vector<ValueId> renamed(live.size());
  ValueId kept = 0;
  for (ValueId id = 0; id < live.size(); ++id) {
    if (!live[id]) continue;
    for (ValueId& operand : kernel.code[id].operands) operand = renamed[operand];
    if (kept != id) kernel.code[kept] = std::move(kernel.code[id]);
    renamed[id] = kept++;
  }
  kernel.code.resize(kept);
}

}  // namespace accy::kir
