// Copies a kernel instruction by instruction, letting a rule put other code in the place of some.
#pragma once

#include <algorithm>
#include <utility>
#include <vector>

#include "jit/kir/builder.hpp"

namespace accy::kir {

/// A kernel with everything of `kernel` but its code.
inline Kernel without_code(const Kernel& kernel) {
  return {kernel.name,       kernel.threads,         kernel.argument_words, kernel.memories,   {},
          kernel.attributes, kernel.resident_groups, kernel.pipeline,       kernel.keeps_order};
}

/// The element type of an instruction's last operand.
inline DType operand_element(const Kernel& kernel, const Instruction& instruction) {
  return kernel.code[instruction.operands.back()].type.element;
}

/// One instruction on its way into the new kernel.
struct Site {
  Builder& builder;
  ValueId original;         ///< Its position in the old kernel.
  Instruction instruction;  ///< Its operands are values of the new kernel.

  [[nodiscard]] Value operand(std::size_t k) const { return {&builder, instruction.operands[k]}; }
  /// Appends the instruction as it now stands.
  Value keep() { return builder.append(std::move(instruction)); }
};

/// Calls `replace(site)` for each instruction that `selects`, and uses the value that it gives from then on. Builds
/// nothing when none is selected.
template <class Select, class Replace>
void rewrite(Kernel& kernel, Select selects, Replace replace) {
  if (std::ranges::none_of(kernel.code, selects)) return;
  Kernel result = without_code(kernel);
  result.code.reserve(2 * kernel.code.size());
  Builder builder(result);
  std::vector<ValueId> renamed;
  renamed.reserve(kernel.code.size());
  for (const Instruction& instruction : kernel.code) {
    Site site{builder, static_cast<ValueId>(renamed.size()), instruction};
    for (ValueId& operand : site.instruction.operands) operand = renamed[operand];
    renamed.push_back((selects(instruction) ? replace(site) : site.keep()).id);
  }
  kernel = std::move(result);
}

}  // namespace accy::kir
