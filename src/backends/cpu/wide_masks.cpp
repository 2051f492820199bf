// Gives each mask that leaves its block a wide twin, whose signs its users test.
#include "backends/cpu/wide_masks.hpp"

#include <algorithm>
#include <vector>

#include <llvm/ADT/DenseMap.h>
#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>

namespace accy::backends::cpu {
namespace {

using llvm::Instruction;
using llvm::Value;

constexpr int lanes = 8;

class Widener {
 public:
  explicit Widener(llvm::LLVMContext& context)
      : builder_(context),
        narrow_(llvm::FixedVectorType::get(builder_.getInt1Ty(), lanes)),
        wide_(llvm::FixedVectorType::get(builder_.getInt32Ty(), lanes)) {}

  void run(llvm::Function& function) {
    std::vector<Instruction*> masks;
    for (llvm::BasicBlock* const block : llvm::ReversePostOrderTraversal<llvm::Function*>(&function)) {
      for (Instruction& instruction : *block) {
        if (instruction.getType() == narrow_) masks.push_back(&instruction);
      }
    }
    for (Instruction* const mask : masks) widen(*mask);
    for (Instruction* const mask : masks) {
      auto* const join = llvm::dyn_cast<llvm::PHINode>(mask);
      for (unsigned k = 0; join != nullptr && k < join->getNumIncomingValues(); ++k) {
        Value* const incoming = twin_of(join->getIncomingValue(k));
        llvm::cast<llvm::PHINode>(twins_[join])->addIncoming(incoming, join->getIncomingBlock(k));
      }
    }
    for (Instruction* const mask : replaced_) mask->dropAllReferences();
    for (Instruction* const mask : masks) redirect_uses(*mask);
    for (Instruction* const mask : replaced_) mask->eraseFromParent();
  }

 private:
  /// Logic on a wide mask is wide too. Its operands have been visited.
  void widen(Instruction& mask) {
    const auto is_wide = [&](const Value* operand) { return twins_.contains(operand); };
    if (const auto* const join = llvm::dyn_cast<llvm::PHINode>(&mask)) {
      builder_.SetInsertPoint(&mask);
      twins_[&mask] = builder_.CreatePHI(wide_, join->getNumIncomingValues());
      replaced_.push_back(&mask);
    } else if (mask.isBitwiseLogicOp() && std::ranges::any_of(mask.operand_values(), is_wide)) {
      Value* const a = twin_of(mask.getOperand(0));
      Value* const b = twin_of(mask.getOperand(1));
      builder_.SetInsertPoint(&mask);
      twins_[&mask] = builder_.CreateBinOp(llvm::cast<llvm::BinaryOperator>(mask).getOpcode(), a, b);
      replaced_.push_back(&mask);
    } else if (mask.isUsedOutsideOfBlock(mask.getParent())) {
      twin_of(&mask);
    }
  }

  Value* twin_of(Value* mask) {
    Value*& twin = twins_[mask];
    if (twin != nullptr) return twin;
    if (auto* const source = llvm::dyn_cast<Instruction>(mask)) builder_.SetInsertPoint(source->getNextNode());
    return twin = builder_.CreateSExt(mask, wide_);
  }

  void redirect_uses(Instruction& mask) {
    Value* const twin = twins_.lookup(&mask);
    for (llvm::Use& use : llvm::make_early_inc_range(mask.uses())) {
      if (twin == nullptr || use.getUser() == twin) continue;
      builder_.SetInsertPoint(llvm::cast<Instruction>(use.getUser()));
      use.set(builder_.CreateIsNeg(twin));
    }
  }

  llvm::IRBuilder<> builder_;
  llvm::Type* narrow_;
  llvm::Type* wide_;
  llvm::DenseMap<const Value*, Value*> twins_;
  std::vector<Instruction*> replaced_;
};

}  // namespace

void widen_masks(llvm::Function& function) { Widener(function.getContext()).run(function); }

}  // namespace accy::backends::cpu
