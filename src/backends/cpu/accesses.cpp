// Uses the processor's masks and gathers where they are quick, and works around them elsewhere.
#include "backends/cpu/accesses.hpp"

#include <algorithm>
#include <utility>

#include <llvm/IR/IntrinsicsX86.h>
#include <llvm/IR/MDBuilder.h>

#include "backends/cpu/memory.hpp"

namespace accy::backends::cpu {
namespace {

using namespace detail;
using kir::Instruction;
using kir::Kind;
using kir::Op;
using llvm::BasicBlock;
using llvm::Value;

constexpr auto relaxed = llvm::AtomicOrdering::Monotonic;

llvm::AtomicRMWInst::BinOp atomic_operation(Op op, DType type) {
  using Atomic = llvm::AtomicRMWInst;
  switch (op) {
    case Op::add: return is_float(type) ? Atomic::FAdd : Atomic::Add;
    case Op::minimum: return is_signed(type) ? Atomic::Min : Atomic::UMin;
    case Op::maximum: return is_signed(type) ? Atomic::Max : Atomic::UMax;
    case Op::bit_and: return Atomic::And;
    case Op::bit_or: return Atomic::Or;
    case Op::bit_xor: return Atomic::Xor;
    default: return Atomic::Xchg;
  }
}

}  // namespace

llvm::LoadInst* invariant(llvm::LoadInst* load) {
  load->setMetadata(llvm::LLVMContext::MD_invariant_load, llvm::MDNode::get(load->getContext(), {}));
  return load;
}

Value* as_vector(llvm::IRBuilder<>& builder, Value* value) {
  return value->getType()->isVectorTy() ? value : builder.CreateVectorSplat(1, value);
}

Value* any_lane(llvm::IRBuilder<>& builder, Value* mask) {
  const auto count = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  return builder.CreateIsNotNull(builder.CreateBitCast(mask, builder.getIntNTy(count)));
}

Accesses::Accesses(const kir::Kernel& kernel, const InstructionSet& instructions, llvm::IRBuilder<>& builder,
                   Arithmetic& arithmetic)
    : kernel_(kernel),
      instructions_(instructions),
      builder_(builder),
      arithmetic_(arithmetic),
      streams_(std::ranges::any_of(kernel.code, [&](const Instruction& access) { return bypasses_caches(access); })) {}

/// Such stores exist only for whole, aligned registers; LLVM would split any other into single words.
bool Accesses::bypasses_caches(const Instruction& access) const {
  return access.kind == Kind::store && access.streaming && access.operands.size() == 2 &&
         access.type.lanes * size_of(access.type.element) >= 16 && access.payload >= 16;
}

void Accesses::order_streaming_stores() {
  if (streams_ && instructions_.is_x86()) builder_.CreateIntrinsic(llvm::Intrinsic::x86_sse_sfence, {}, {});
}

Value* Accesses::load(const Instruction& instruction, Value* address, Value* mask) {
  const kir::Memory& memory = kernel_.memories[instruction.memory];
  llvm::Type* const type = arithmetic_.type(instruction.type);
  const llvm::Align alignment(instruction.payload);
  if (mask == nullptr) {
    llvm::LoadInst* const load = builder_.CreateAlignedLoad(type, address, alignment, memory.coherent);
    return memory.read_only && !memory.coherent ? invariant(load) : load;
  }
  mask = as_vector(builder_, mask);
  auto* const vector = llvm::FixedVectorType::get(type->getScalarType(), instruction.type.lanes);
  Value* const zeros = llvm::Constant::getNullValue(vector);
  if (instruction.type.lanes > 2 && size_of(instruction.type.element) < instructions_.narrowest_masked_load())
    return load_within_page(instruction, address, mask);
  return builder_.CreateBitCast(builder_.CreateMaskedLoad(vector, address, alignment, mask, zeros), type);
}

/// A vector that lies in one page with an element that may be read can be loaded whole.
Value* Accesses::load_within_page(const Instruction& instruction, Value* address, Value* mask) {
  llvm::Type* const type = arithmetic_.type(instruction.type);
  const llvm::Align alignment(instruction.payload);
  Value* const zeros = llvm::Constant::getNullValue(type);
  Value* const within = builder_.CreateAnd(builder_.CreatePtrToInt(address, builder_.getInt64Ty()), smallest_page - 1);
  Value* const fits = builder_.CreateICmpULE(
      within, builder_.getInt64(smallest_page - instruction.type.lanes * size_of(instruction.type.element)));
  const auto new_block = [&] {
    return BasicBlock::Create(builder_.getContext(), "", builder_.GetInsertBlock()->getParent());
  };
  BasicBlock* const whole = new_block();
  BasicBlock* const masked = new_block();
  BasicBlock* const after = new_block();
  builder_.CreateCondBr(builder_.CreateAnd(fits, any_lane(builder_, mask)), whole, masked,
                        llvm::MDBuilder(builder_.getContext()).createLikelyBranchWeights());
  builder_.SetInsertPoint(whole);
  Value* const chosen = builder_.CreateSelect(mask, builder_.CreateAlignedLoad(type, address, alignment), zeros);
  builder_.CreateBr(after);
  builder_.SetInsertPoint(masked);
  Value* const loaded = builder_.CreateMaskedLoad(type, address, alignment, mask, zeros);
  builder_.CreateBr(after);
  builder_.SetInsertPoint(after);
  llvm::PHINode* const either = builder_.CreatePHI(type, 2);
  either->addIncoming(chosen, whole);
  either->addIncoming(loaded, masked);
  return either;
}

Value* Accesses::store(const Instruction& instruction, Value* address, Value* mask) {
  const llvm::Align alignment(instruction.payload);
  if (mask != nullptr)
    return builder_.CreateMaskedStore(as_vector(builder_, operands_[1]), address, alignment, as_vector(builder_, mask));
  llvm::StoreInst* const store =
      builder_.CreateAlignedStore(operands_[1], address, alignment, kernel_.memories[instruction.memory].coherent);
  if (bypasses_caches(instruction)) {
    store->setMetadata(llvm::LLVMContext::MD_nontemporal,
                       llvm::MDNode::get(builder_.getContext(), llvm::ConstantAsMetadata::get(builder_.getInt32(1))));
  }
  return store;
}

/// Sends the lanes outside the mask to a spare word. Where lanes go one by one, that saves a branch for each.
Value* Accesses::diverted(Value* addresses, Value* mask, Value*& spare) {
  if (spare == nullptr) {
    BasicBlock& entry = builder_.GetInsertBlock()->getParent()->getEntryBlock();
    llvm::IRBuilder<> start(&entry, entry.begin());
    spare = start.CreateAlloca(start.getInt64Ty());
    start.CreateStore(start.getInt64(0), spare);
  }
  const auto lanes = llvm::cast<llvm::FixedVectorType>(mask->getType())->getNumElements();
  return builder_.CreateSelect(mask, addresses, builder_.CreateVectorSplat(lanes, spare));
}

Value* Accesses::gather(kir::Type type, Value* addresses, Value* mask) {
  if (mask != nullptr && !instructions_.gathers())
    addresses = diverted(addresses, std::exchange(mask, nullptr), zero_word_);
  return builder_.CreateMaskedGather(arithmetic_.type(type), addresses, llvm::Align(size_of(type.element)), mask,
                                     arithmetic_.constant(type, 0));
}

Value* Accesses::scatter(kir::Type type, Value* addresses, Value* mask) {
  if (mask != nullptr && !instructions_.scatters())
    addresses = diverted(addresses, std::exchange(mask, nullptr), sink_word_);
  return builder_.CreateMaskedScatter(operands_[1], addresses, llvm::Align(size_of(type.element)), mask);
}

/// Only whole words can be gathered. An aligned word lies in the same page as any element within it.
Value* Accesses::gather_by_words(kir::Type type, Value* base, Value* mask) {
  const int bytes = size_of(type.element);
  Value* const skew = builder_.CreateAnd(builder_.CreatePtrToInt(base, builder_.getInt64Ty()), 3);
  Value* const aligned = builder_.CreateGEP(builder_.getInt8Ty(), base, builder_.CreateNeg(skew));
  Value* const first =
      builder_.CreateTrunc(builder_.CreateLShr(skew, bytes - 1), operands_[0]->getType()->getScalarType());
  Value* const places = builder_.CreateAdd(operands_[0], builder_.CreateVectorSplat(type.lanes, first));
  llvm::Type* const words = arithmetic_.type(type.with(DType::u32));
  Value* const found =
      gather(type.with(DType::u32),
             builder_.CreateGEP(builder_.getInt32Ty(), aligned, builder_.CreateAShr(places, 3 - bytes)), mask);
  Value* const within = builder_.CreateAnd(builder_.CreateTrunc(places, words), 4 / bytes - 1);
  return builder_.CreateTrunc(builder_.CreateLShr(found, builder_.CreateShl(within, 2 + bytes)),
                              arithmetic_.type(type));
}

Value* Accesses::emit(const Instruction& instruction, Value* base, llvm::ArrayRef<Value*> operands) {
  operands_ = operands;
  const kir::Type type = instruction.type;
  Value* const address = builder_.CreateGEP(arithmetic_.type(type.scalar()), base, operands_[0]);
  const llvm::Align element(size_of(type.element));
  const auto mask = [&](std::size_t k) { return k < operands_.size() ? operands_[k] : nullptr; };
  switch (instruction.kind) {
    case Kind::load: return load(instruction, address, mask(1));
    case Kind::store: return store(instruction, address, mask(2));
    case Kind::gather:
      if (size_of(type.element) < 4 && instructions_.gathers()) return gather_by_words(type, base, mask(1));
      return gather(type, address, mask(1));
    case Kind::scatter: return scatter(type, address, mask(2));
    case Kind::prefetch: {
      const bool is_near = kir::CacheLevel(instruction.payload) == kir::CacheLevel::first;
      const int locality = is_near || instructions_.fetches_into_first_level() ? 3 : 2;
      // For reading, as data.
      return builder_.CreateIntrinsic(
          llvm::Intrinsic::prefetch, {address->getType()},
          {address, builder_.getInt32(0), builder_.getInt32(locality), builder_.getInt32(1)});
    }
    case Kind::atomic:
      return builder_.CreateAtomicRMW(atomic_operation(instruction.op, type.element), address, operands_[1], element,
                                      relaxed);
    default:
      return builder_.CreateExtractValue(
          builder_.CreateAtomicCmpXchg(address, operands_[1], operands_[2], element, relaxed, relaxed), 0);
  }
}

}  // namespace accy::backends::cpu
