// Emits a kernel's function: its arguments, memories, lanes and control flow.
#include "backends/cpu/emitter.hpp"

#include <vector>

#include <llvm/IR/InlineAsm.h>
#include <llvm/IR/MDBuilder.h>
#include <llvm/IR/Module.h>

#include "backends/cpu/accesses.hpp"
#include "backends/cpu/arithmetic.hpp"
#include "jit/text.hpp"

namespace accy::backends::cpu {
namespace {

using namespace detail;
using kir::Instruction;
using kir::Kind;
using kir::Op;
using llvm::BasicBlock;
using llvm::Value;

constexpr int cache_line = 64;

class Emitter {
 public:
  Emitter(const kir::Kernel& kernel, const InstructionSet& instructions, llvm::Module& module)
      : kernel_(kernel),
        context_(module.getContext()),
        builder_(context_),
        arithmetic_(builder_, instructions),
        vector_bytes_(instructions.vector_bytes()),
        accesses_(kernel, instructions, builder_, arithmetic_),
        function_(declare_function(module)) {}

  Emitted run() {
    builder_.SetInsertPoint(new_block());
    const std::int64_t scratch_bytes = locate_memories();
    for (const Instruction& instruction : kernel_.code) {
      operands_.clear();
      for (const kir::ValueId operand : instruction.operands) operands_.push_back(values_[operand]);
      values_.push_back(kir::accesses_memory(instruction.kind)
                            ? accesses_.emit(instruction, bases_[instruction.memory], operands_)
                            : translate(instruction));
    }
    accesses_.order_streaming_stores();
    builder_.CreateRetVoid();
    return {function_, scratch_bytes};
  }

 private:
  enum Parameter : std::uint8_t { words, group, scratch };

  /// An open `if` or loop.
  struct Construct {
    BasicBlock* header;  ///< Ends in the branch of an `if`, or starts a loop.
    BasicBlock* after;
  };

  llvm::Function* declare_function(llvm::Module& module) {
    auto* const signature = llvm::FunctionType::get(
        builder_.getVoidTy(), {builder_.getPtrTy(), builder_.getInt32Ty(), builder_.getPtrTy()}, false);
    auto* const function = llvm::Function::Create(signature, llvm::Function::ExternalLinkage,
                                                  kernel_.name.empty() ? "kernel" : kernel_.name, module);
    function->addFnAttr(llvm::Attribute::NoUnwind);
    function->addFnAttr("prefer-vector-width", text(8 * vector_bytes_));
    // Otherwise spilled vectors straddle cache lines, and in some processes a page, which can triple a loop's time.
    function->addFnAttr("stackrealign");
    function->addParamAttr(words, llvm::Attribute::NoAlias);
    function->addDereferenceableParamAttr(words, sizeof(std::uint64_t) * kernel_.argument_words);
    function->addParamAttr(words, llvm::Attribute::getWithAlignment(context_, llvm::Align(sizeof(std::uint64_t))));
    function->addParamAttr(scratch, llvm::Attribute::NoAlias);
    return function;
  }

  BasicBlock* new_block() { return BasicBlock::Create(context_, "", function_); }

  void jump(BasicBlock* to, BasicBlock* then_emit_into) {
    builder_.CreateBr(to);
    builder_.SetInsertPoint(then_emit_into);
  }

  Value* argument(llvm::Type* type, std::uint64_t word) {
    Value* const address = builder_.CreateConstInBoundsGEP1_64(builder_.getInt64Ty(), function_->getArg(words), word);
    return invariant(builder_.CreateLoad(type, address));
  }

  std::int64_t locate_memories() {
    std::uint64_t offset = 0;
    for (const kir::Memory& memory : kernel_.memories) {
      if (memory.space == kir::Space::global) {
        bases_.push_back(argument(builder_.getPtrTy(), memory.word));
      } else {
        bases_.push_back(builder_.CreateConstGEP1_64(builder_.getInt8Ty(), function_->getArg(scratch), offset));
        offset += llvm::alignTo(memory.count * size_of(memory.element), cache_line);
      }
    }
    return static_cast<std::int64_t>(offset);
  }

  /// LLVM shifts zeros into a vector with AVX-512's expansion, which is slow, and on AMD's processors waits for the
  /// last value of its register. So it is not shown that they are zeros.
  Value* shuffled(Value* operand) {
    Value* const vector = as_vector(builder_, operand);
    llvm::Type* const type = vector->getType();
    const std::uint64_t bytes = type->getPrimitiveSizeInBits() / 8;
    if (vector_bytes_ < 64 || !llvm::isa<llvm::ConstantAggregateZero>(vector) || (bytes != 32 && bytes != 64) ||
        type->getScalarSizeInBits() < 32) {
      return vector;
    }
    llvm::CallInst* const hidden = builder_.CreateCall(
        llvm::InlineAsm::get(llvm::FunctionType::get(type, type, false), "", "=v,0", false), vector);
    hidden->setDoesNotAccessMemory();
    hidden->setDoesNotThrow();
    hidden->addFnAttr(llvm::Attribute::WillReturn);
    return hidden;
  }

  Value* lanes(const Instruction& instruction) {
    const kir::Type type = instruction.type;
    switch (instruction.kind) {
      case Kind::splat: return builder_.CreateVectorSplat(type.lanes, operands_[0]);
      case Kind::extract: return builder_.CreateExtractElement(operands_[0], instruction.payload);
      case Kind::shuffle:
        return builder_.CreateShuffleVector(
            shuffled(operands_[0]), shuffled(operands_[1]),
            llvm::SmallVector<int>(instruction.selection.begin(), instruction.selection.end()));
      case Kind::any_lane: return any_lane(builder_, operands_[0]);
      default: {
        Value* vector = llvm::PoisonValue::get(arithmetic_.type(type));
        for (int lane = 0; lane < type.lanes; ++lane) {
          Value* const scalar = instruction.kind == Kind::iota
                                    ? arithmetic_.constant(type.scalar(), integer_bits(type.element, lane))
                                    : operands_[lane];
          vector = builder_.CreateInsertElement(vector, scalar, lane);
        }
        return vector;
      }
    }
  }

  Value* local(llvm::Type* type) {
    BasicBlock& entry = function_->getEntryBlock();
    Value* const slot = llvm::IRBuilder<>(&entry, entry.begin()).CreateAlloca(type);
    builder_.CreateStore(operands_[0], slot);
    return slot;
  }

  void branch_or_leave(bool rare) {
    BasicBlock* const taken = new_block();
    builder_.CreateCondBr(operands_[0], taken, open_.back().after,
                          rare ? llvm::MDBuilder(context_).createUnlikelyBranchWeights() : nullptr);
    builder_.SetInsertPoint(taken);
  }

  void control(const Instruction& instruction) {
    switch (instruction.kind) {
      case Kind::if_begin:
        open_.push_back({builder_.GetInsertBlock(), new_block()});
        return branch_or_leave(instruction.payload == kir::rarely);
      case Kind::if_else:
        jump(open_.back().after, new_block());
        return open_.back().header->getTerminator()->setSuccessor(1, builder_.GetInsertBlock());
      case Kind::loop_begin:
        open_.push_back({new_block(), new_block()});
        return jump(open_.back().header, open_.back().header);
      case Kind::loop_while: return branch_or_leave(false);
      default:
        jump(instruction.kind == Kind::loop_end ? open_.back().header : open_.back().after, open_.back().after);
        return open_.pop_back();
    }
  }

  Value* translate(const Instruction& instruction) {
    const kir::Type type = instruction.type;
    switch (instruction.kind) {
      case Kind::constant: return arithmetic_.constant(type, instruction.payload);
      case Kind::argument: return argument(arithmetic_.type(type), instruction.payload);
      case Kind::compute:
        return arithmetic_.compute(instruction, kernel_.code[instruction.operands.back()].type.element, operands_);
      case Kind::splat:
      case Kind::iota:
      case Kind::extract:
      case Kind::pack:
      case Kind::shuffle:
      case Kind::any_lane: return lanes(instruction);
      case Kind::local: return local(arithmetic_.type(type));
      case Kind::get: return builder_.CreateLoad(arithmetic_.type(type), operands_[0]);
      case Kind::set: return builder_.CreateStore(operands_[1], operands_[0]);
      case Kind::group_id: return function_->getArg(group);
      // A group is one thread.
      case Kind::thread_id: return builder_.getInt32(0);
      case Kind::shuffle_xor:
      case Kind::shuffle_from: return operands_[0];
      case Kind::ballot: return builder_.CreateZExt(operands_[0], builder_.getInt32Ty());
      case Kind::barrier: return nullptr;
      default: control(instruction); return nullptr;
    }
  }

  const kir::Kernel& kernel_;
  llvm::LLVMContext& context_;
  llvm::IRBuilder<> builder_;
  Arithmetic arithmetic_;
  int vector_bytes_;
  Accesses accesses_;
  llvm::Function* function_;

  std::vector<Value*> bases_;
  std::vector<Value*> values_;
  llvm::SmallVector<Value*> operands_;  ///< Of the instruction being translated.
  std::vector<Construct> open_;
};

}  // namespace

Emitted emit(const kir::Kernel& kernel, const InstructionSet& instructions, llvm::Module& module) {
  return Emitter(kernel, instructions, module).run();
}

}  // namespace accy::backends::cpu
