// Groups the loads of a straight run of code by the part of their index that is not constant.
#include "jit/kir/passes/merge_loads.hpp"

#include <bit>
#include <map>

#include "jit/kir/rewrite.hpp"

namespace accy::kir {
namespace {

constexpr ValueId none = ~ValueId{0};
constexpr int widest_access = 16;

/// The same `run`, `memory` and `base`, with the offsets in order.
struct Address {
  std::uint32_t run = 0;
  MemoryId memory = 0;
  ValueId base = none;
  std::int64_t offset = 0;

  friend auto operator<=>(const Address&, const Address&) = default;
};

/// A load that is lane `lane` of the vector that starts at `first`.
struct Part {
  Address first;
  int lanes = 0;
  int lane = 0;
};

/// For each integer, how many of its low bits are known to be 0.
std::vector<int> count_low_zeros(const Kernel& kernel) {
  std::vector<int> zeros(kernel.code.size());
  for (ValueId id = 0; id < zeros.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    if (instruction.kind == Kind::constant) zeros[id] = std::countr_zero(instruction.payload);
    if (instruction.kind != Kind::compute || instruction.operands.size() != 2) continue;
    const int a = zeros[instruction.operands[0]];
    const int b = zeros[instruction.operands[1]];
    if (instruction.op == Op::add || instruction.op == Op::subtract) zeros[id] = std::min(a, b);
    if (instruction.op == Op::multiply) zeros[id] = std::min(a + b, 64);
  }
  return zeros;
}

void split_index(const Kernel& kernel, Address& address) {
  const auto number = [](const Instruction& constant) {
    return integer_value(constant.type.element, constant.payload);
  };
  const Instruction& index = kernel.code[address.base];
  if (index.kind == Kind::constant) {
    address.offset += number(index);
    address.base = none;
  } else if (index.kind == Kind::compute && index.op == Op::add &&
             kernel.code[index.operands[1]].kind == Kind::constant) {
    address.offset += number(kernel.code[index.operands[1]]);
    address.base = index.operands[0];
    split_index(kernel, address);
  }
}

std::multimap<Address, ValueId> find_loads(const Kernel& kernel) {
  std::multimap<Address, ValueId> loads;
  std::uint32_t run = 0;
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    const Instruction& instruction = kernel.code[id];
    const Kind kind = instruction.kind;
    if (kind == Kind::load && kernel.memories[instruction.memory].space == Space::shared &&
        instruction.operands.size() == 1 && instruction.type.lanes == 1 && size_of(instruction.type.element) >= 4) {
      Address address{run, instruction.memory, instruction.operands[0]};
      split_index(kernel, address);
      loads.emplace(address, id);
    } else if (!is_pure(kind) && kind != Kind::load && kind != Kind::get && kind != Kind::set) {
      ++run;
    }
  }
  return loads;
}

std::map<ValueId, Part> find_parts(const Kernel& kernel) {
  const std::vector<int> zeros = count_low_zeros(kernel);
  const std::multimap<Address, ValueId> loads = find_loads(kernel);
  std::map<ValueId, Part> parts;
  for (const auto& [address, id] : loads) {
    for (int lanes = widest_access / size_of(kernel.code[id].type.element); lanes > 1 && !parts.contains(id);
         lanes /= 2) {
      const Address first{address.run, address.memory, address.base, address.offset & -lanes};
      bool is_whole = address.base == none || zeros[address.base] >= std::countr_zero(static_cast<unsigned>(lanes));
      for (Address other = first; other.offset < first.offset + lanes; ++other.offset)
        is_whole = is_whole && loads.contains(other);
      if (is_whole) parts[id] = {first, lanes, static_cast<int>(address.offset - first.offset)};
    }
  }
  return parts;
}

}  // namespace

void merge_shared_loads(Kernel& kernel) {
  const std::map<ValueId, Part> parts = find_parts(kernel);
  std::map<Address, Value> vectors;
  const auto selects = [&](const Instruction& load) {
    return parts.contains(static_cast<ValueId>(&load - kernel.code.data()));
  };
  rewrite(kernel, selects, [&](Site& site) {
    const auto& [first, lanes, lane] = parts.at(site.original);
    Value& vector = vectors[first];
    if (!vector) {
      vector = site.builder.load(first.memory, site.operand(0) - lane, lanes, {},
                                 {lanes * size_of(site.instruction.type.element)});
    }
    return site.builder.extract(vector, lane);
  });
}

}  // namespace accy::kir
