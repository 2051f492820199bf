// Compiles kernel IR to object files with LLVM.
#pragma once

#include <memory>

#include "backends/cpu/instruction_set.hpp"
#include "jit/backend.hpp"

namespace accy::backends::cpu {

std::unique_ptr<jit::Compiler> make_compiler(const InstructionSet& instructions);

}  // namespace accy::backends::cpu
