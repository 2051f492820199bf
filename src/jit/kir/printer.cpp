// Prints kernel IR for people, one instruction a line.
#include <algorithm>
#include <iterator>
#include <string>

#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::kir {
namespace {

constexpr std::string_view kind_names[] = {"constant",
                                           "argument",
                                           "compute",
                                           "splat",
                                           "iota",
                                           "extract",
                                           "pack",
                                           "shuffle",
                                           "any_lane",
                                           "load",
                                           "store",
                                           "gather",
                                           "scatter",
                                           "prefetch",
                                           "atomic",
                                           "compare_exchange",
                                           "local",
                                           "get",
                                           "set",
                                           "if",
                                           "else",
                                           "end if",
                                           "loop",
                                           "while",
                                           "end loop",
                                           "group_id",
                                           "thread_id",
                                           "barrier",
                                           "shuffle_xor",
                                           "shuffle_from",
                                           "ballot",
                                           "subgroup_barrier",
                                           "copy_async",
                                           "copy_wait",
                                           "fragment",
                                           "fragment_load",
                                           "fragment_store",
                                           "fragment_multiply",
                                           "fragment_get",
                                           "fragment_set",
                                           "signal_expect",
                                           "signal_arrive",
                                           "signal_wait",
                                           "tile_copy",
                                           "tiles_begin",
                                           "tile_multiply",
                                           "tiles_end",
                                           "tiles_wait",
                                           "keep_registers"};
static_assert(std::size(kind_names) == static_cast<std::size_t>(Kind::keep_registers) + 1);

std::string details(const Instruction& instruction) {
  std::string out;
  switch (instruction.kind) {
    case Kind::constant: return text(' ', element_text(instruction.type.element, instruction.payload));
    case Kind::argument:
    case Kind::extract:
    case Kind::shuffle_xor: return text(" #", instruction.payload);
    case Kind::compute:
      if (instruction.math != Math::exact) out = text(' ', instruction.math);
      return instruction.unchecked ? out + " unchecked" : out;
    case Kind::shuffle:
      for (const int lane : instruction.selection) out += text(" #", lane);
      return out;
    case Kind::load:
    case Kind::store: return text(" align ", instruction.payload, instruction.streaming ? " streaming" : "");
    case Kind::prefetch: return CacheLevel(instruction.payload) == CacheLevel::first ? " near" : "";
    case Kind::if_begin: return instruction.payload == rarely ? " rarely" : "";
    case Kind::atomic: return text(' ', instruction.op == Op::literal ? "exchange" : info(instruction.op).name);
    case Kind::fragment: {
      constexpr std::string_view roles[] = {" left ", " right ", " sum "};
      const auto type = payload_of<FragmentType>(instruction);
      return text(roles[static_cast<int>(type.role)], type.element, ' ', type.rows, 'x', type.columns);
    }
    case Kind::fragment_load:
    case Kind::fragment_store: {
      const auto [pitch, by_columns] = payload_of<FragmentLayout>(instruction);
      return text(" m", instruction.memory, " pitch ", pitch, by_columns != 0 ? " by columns" : "");
    }
    case Kind::tile_copy: {
      const auto [map, to_pair] = payload_of<TileCopy>(instruction);
      return text(" map ", map, to_pair != 0 ? " to the pair" : "");
    }
    case Kind::tile_multiply: {
      const auto product = payload_of<TileProduct>(instruction);
      return text(product.left_across ? " left across" : "", product.right_across ? " right across" : "",
                  product.overwrites ? " overwrites" : "");
    }
    default: return serves_matrices(instruction.kind) ? text(" #", instruction.payload) : out;
  }
}

}  // namespace

std::string to_string(Type type) { return type.lanes == 1 ? text(type.element) : text(type.element, 'x', type.lanes); }

std::string to_string(const Instruction& instruction) {
  const Kind kind = instruction.kind;
  std::string out(kind == Kind::compute ? info(instruction.op).name : kind_names[static_cast<int>(kind)]);
  if (accesses_memory(kind)) out += text(" m", instruction.memory);
  for (const ValueId operand : instruction.operands) out += text(" %", operand);
  return out + details(instruction);
}

std::string to_string(const Kernel& kernel) {
  std::string out = text("kernel ", kernel.name, " threads ", kernel.threads, " words ", kernel.argument_words, '\n');
  for (const auto& [key, value] : kernel.attributes) out += text("  ", key, " = ", value, '\n');
  for (std::size_t id = 0; id < kernel.memories.size(); ++id) {
    const Memory& memory = kernel.memories[id];
    out += text("  m", id, ": ", memory.element,
                memory.space == Space::global ? text(" global #", memory.word) : text(" shared [", memory.count, ']'),
                memory.read_only ? " read_only" : "", memory.coherent ? " coherent" : "", '\n');
  }
  int depth = 1;
  for (std::size_t id = 0; id < kernel.code.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    if (closes_block(instruction.kind)) depth = std::max(depth - 1, 1);
    out.append(2 * static_cast<std::size_t>(depth), ' ');
    if (has_result(instruction.kind)) out += text('%', id, ": ", to_string(instruction.type), " = ");
    out += to_string(instruction) + '\n';
    if (opens_block(instruction.kind)) ++depth;
  }
  return out;
}

}  // namespace accy::kir
