// Emits a kernel's loads, stores, gathers, scatters, prefetches and atomic operations.
#pragma once

#include <llvm/IR/IRBuilder.h>

#include "backends/cpu/arithmetic.hpp"
#include "backends/cpu/instruction_set.hpp"
#include "jit/kir/kernel.hpp"

namespace accy::backends::cpu {

/// Marks a load of memory that does not change while the kernel runs.
llvm::LoadInst* invariant(llvm::LoadInst* load);
llvm::Value* as_vector(llvm::IRBuilder<>& builder, llvm::Value* value);
llvm::Value* any_lane(llvm::IRBuilder<>& builder, llvm::Value* mask);

class Accesses {
 public:
  Accesses(const kir::Kernel& kernel, const InstructionSet& instructions, llvm::IRBuilder<>& builder,
           Arithmetic& arithmetic);

  /// `base` is the address of the instruction's memory.
  llvm::Value* emit(const kir::Instruction& instruction, llvm::Value* base, llvm::ArrayRef<llvm::Value*> operands);
  /// Makes the stores that have bypassed the caches visible before any that follow.
  void order_streaming_stores();

 private:
  [[nodiscard]] bool bypasses_caches(const kir::Instruction& access) const;
  llvm::Value* load(const kir::Instruction& instruction, llvm::Value* address, llvm::Value* mask);
  llvm::Value* load_within_page(const kir::Instruction& instruction, llvm::Value* address, llvm::Value* mask);
  llvm::Value* store(const kir::Instruction& instruction, llvm::Value* address, llvm::Value* mask);
  llvm::Value* diverted(llvm::Value* addresses, llvm::Value* mask, llvm::Value*& spare);
  llvm::Value* gather(kir::Type type, llvm::Value* addresses, llvm::Value* mask);
  llvm::Value* scatter(kir::Type type, llvm::Value* addresses, llvm::Value* mask);
  llvm::Value* gather_by_words(kir::Type type, llvm::Value* base, llvm::Value* mask);

  const kir::Kernel& kernel_;
  const InstructionSet& instructions_;
  llvm::IRBuilder<>& builder_;
  Arithmetic& arithmetic_;
  bool streams_;
  llvm::ArrayRef<llvm::Value*> operands_;  ///< Of the instruction being emitted.
  llvm::Value* zero_word_ = nullptr;
  llvm::Value* sink_word_ = nullptr;
};

}  // namespace accy::backends::cpu
