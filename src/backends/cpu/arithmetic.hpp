// Translates the types and elementwise operations of lowered kernel IR to LLVM IR.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/instruction_set.hpp"
#include "jit/kir/kernel.hpp"

namespace accy::backends::cpu {

class Arithmetic {
 public:
  using Operands = llvm::ArrayRef<llvm::Value*>;

  Arithmetic(llvm::IRBuilder<>& builder, const InstructionSet& instructions);

  [[nodiscard]] llvm::Type* type(kir::Type type) const;
  [[nodiscard]] llvm::Constant* constant(kir::Type type, detail::Bits bits) const;
  /// `operand` is the element type of the last operand.
  llvm::Value* compute(const kir::Instruction& instruction, DType operand, Operands operands);

 private:
  llvm::Value* convert(llvm::Value* value, DType from, kir::Type to);
  llvm::Value* on_integers(kir::Op op, kir::Type type, Operands operands);
  llvm::Value* on_floats(const kir::Instruction& instruction, Operands operands);
  llvm::Value* divide(kir::Op op, kir::Type type, llvm::Value* a, llvm::Value* b);
  llvm::Value* reciprocal_root(const kir::Instruction& instruction, llvm::Value* x);

  llvm::IRBuilder<>& builder_;
  int vector_bytes_;
};

}  // namespace accy::backends::cpu
