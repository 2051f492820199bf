// Translates lowered kernel IR to LLVM IR.
#pragma once

#include <cstdint>

#include "backends/cpu/instruction_set.hpp"
#include "jit/kir/kernel.hpp"

namespace llvm {
class Function;
class Module;
}  // namespace llvm

namespace accy::backends::cpu {

struct Emitted {
  llvm::Function* function = nullptr;  ///< An `EntryPoint`.
  std::int64_t scratch_bytes = 0;
};

Emitted emit(const kir::Kernel& kernel, const InstructionSet& instructions, llvm::Module& module);

}  // namespace accy::backends::cpu
