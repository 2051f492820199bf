// Turns a module into machine code.
#pragma once

#include <optional>
#include <string>

#include <llvm/IR/Module.h>
#include <llvm/Target/TargetMachine.h>

namespace accy::backends::cpu {

/// With `keeps_order`, instructions stay in the order of the module. Gives nothing if the machine has no object files.
std::optional<std::string> generate_object(llvm::Module& module, llvm::TargetMachine& machine, bool keeps_order);

}  // namespace accy::backends::cpu
