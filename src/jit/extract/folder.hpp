// Constant folding for every element type, which only the JIT can do.
#pragma once

#include <accy/ir/saturate.hpp>

#include "jit/program.hpp"

namespace accy::jit {

struct Folder {
  /// `type` is that of the last operand. Leaves alone what the host cannot round as the language does.
  ir::Folded operator()(const ir::Node& node, DType type, const Bits (&operands)[3]) const;
};

}  // namespace accy::jit
