// Global memory is reached by address, so that no binding limits its size and indices may be negative.
#include "backends/vulkan/accesses.hpp"

#include <algorithm>
#include <bit>

#include "backends/gpu/needs.hpp"
#include "backends/vulkan/arithmetic.hpp"
#include "jit/kir/matrices.hpp"

namespace accy::backends::vulkan {

using namespace detail;
using kir::Instruction;
using kir::Op;

namespace {

constexpr spv::StorageClass global_storage = spv::StorageClassPhysicalStorageBuffer;
constexpr Word publishing = Word{spv::MemorySemanticsAcquireReleaseMask} | spv::MemorySemanticsMakeAvailableMask |
                            spv::MemorySemanticsMakeVisibleMask;
/// Relaxed, and never merged with an earlier access or moved out of a loop.
constexpr Word polling = spv::MemorySemanticsVolatileMask;

int bytes_of(kir::Type type) { return size_of(type.element) * type.lanes; }

/// What a vector travels as. SPIR-V's have four lanes at most, so narrow elements share words.
kir::Type carrier_of(kir::Type type) {
  return size_of(type.element) >= 4 ? type : kir::Type{DType::u32, bytes_of(type) / 4};
}

kir::Type vector_of(const kir::Memory& memory) { return {memory.element, 16 / size_of(memory.element)}; }

/// A driver need not merge the lanes of a shared access, so a memory that has whole vectors is declared as such. Single
/// elements are then components, which those narrower than a word cannot be.
bool suits_vectors(const kir::Kernel& kernel, kir::MemoryId id) {
  const kir::Memory& memory = kernel.memories[id];
  bool has_vectors = false;
  for (const Instruction& access : kernel.code) {
    if (!accesses_memory(access.kind) || access.memory != id) continue;
    const bool whole = access.type == vector_of(memory);
    if (access.kind >= kir::Kind::atomic || (!whole && size_of(memory.element) < 4)) return false;
    has_vectors = has_vectors || whole;
  }
  return has_vectors && memory.space == kir::Space::shared;
}

/// Groups poll such words while others write them. To Vulkan that is a data race unless both sides are atomic.
bool is_polled(const kir::Memory& memory) {
  return memory.coherent && is_integer(memory.element) && size_of(memory.element) == 4;
}

spv::Op atomic_opcode(Op op, DType type) {
  switch (op) {
    case Op::add: return is_float(type) ? spv::OpAtomicFAddEXT : spv::OpAtomicIAdd;
    case Op::minimum: return is_signed(type) ? spv::OpAtomicSMin : spv::OpAtomicUMin;
    case Op::maximum: return is_signed(type) ? spv::OpAtomicSMax : spv::OpAtomicUMax;
    case Op::bit_and: return spv::OpAtomicAnd;
    case Op::bit_or: return spv::OpAtomicOr;
    case Op::bit_xor: return spv::OpAtomicXor;
    default: return spv::OpAtomicExchange;
  }
}

}  // namespace

Accesses::Accesses(Module& module, const kir::Kernel& kernel, const ShaderTarget& target, bool has_wide_atomics)
    : module_(module),
      kernel_(kernel),
      layout_(kernel.argument_words, target.push_words),
      has_wide_atomics_(has_wide_atomics) {
  const Id words = module_.array_type(module_.type(DType::u32), 2 * layout_.push_words(), 4);
  push_constants_ = module_.variable(spv::StorageClassPushConstant, module_.block_type(words, false));
  for (const kir::Memory& memory : kernel.memories) {
    in_vectors_.push_back(suits_vectors(kernel, static_cast<kir::MemoryId>(bases_.size())));
    if (memory.space == kir::Space::global) {
      bases_.push_back(argument(memory.word, DType::u64));
    } else if (in_vectors_.back()) {
      const kir::Type carrier = carrier_of(vector_of(memory));
      const Id array = module_.array_type(module_.type(carrier.element, carrier.lanes), padded_bytes(memory) / 16);
      bases_.push_back(module_.variable(spv::StorageClassWorkgroup, array));
    } else {
      const Id array = module_.array_type(module_.type(memory.element), std::max<std::int64_t>(memory.count, 1));
      bases_.push_back(module_.variable(spv::StorageClassWorkgroup, array));
    }
  }
}

/// In two halves, since NVIDIA's driver has given a wrong low bit for a word that was loaded whole.
Id Accesses::push_constant(Word position) {
  const Id u32 = module_.type(DType::u32);
  const auto half = [&](Word at) {
    const Id place = module_.compute(spv::OpAccessChain, module_.pointer_type(spv::StorageClassPushConstant, u32),
                                     {push_constants_, module_.word(0), module_.word(at)});
    return module_.compute(spv::OpLoad, u32, {place});
  };
  const Id halves = module_.compute(spv::OpCompositeConstruct, module_.type(DType::u32, 2),
                                    {half(2 * position), half(2 * position + 1)});
  return module_.compute(spv::OpBitcast, module_.type(DType::u64), {halves});
}

Id Accesses::first_group() { return resize_integer(module_, push_constant(0), DType::u64, DType::u32); }

Id Accesses::hidden_zero() {
  return module_.compute(spv::OpShiftRightLogical, module_.type(DType::u64), {push_constant(0), module_.word(32)});
}

Id Accesses::argument(Word word, DType type) {
  const Id u64 = module_.type(DType::u64);
  Id bits = push_constant(1 + std::min(word, layout_.pushed));
  if (word >= layout_.pushed) {
    const Id address =
        module_.compute(spv::OpIAdd, u64, {bits, module_.constant(DType::u64, 8 * (word - layout_.pushed))});
    bits =
        module_.compute(spv::OpLoad, u64, {pointer_at(address, {DType::u64}, true), spv::MemoryAccessAlignedMask, 8});
  }
  if (size_of(type) < 8) bits = resize_integer(module_, bits, DType::u64, integer_dtype(size_of(type), false));
  return is_float(type) ? module_.compute(spv::OpBitcast, module_.type(type), {bits}) : bits;
}

Id Accesses::pointer_at(Id address, kir::Type type, bool read_only) {
  if (size_of(type.element) == 1) module_.require(spv::CapabilityStorageBuffer8BitAccess);
  if (size_of(type.element) == 2) module_.require(spv::CapabilityStorageBuffer16BitAccess);
  const Id member = module_.type(type.element, type.lanes);
  const Id block_pointer = module_.pointer_type(global_storage, module_.block_type(member, read_only));
  const Id block = module_.compute(spv::OpConvertUToPtr, block_pointer, {address});
  return module_.compute(spv::OpAccessChain, module_.pointer_type(global_storage, member), {block, module_.word(0)});
}

/// NVIDIA's driver garbles two bytes that share a 16-bit word, so less than a whole word goes by single elements.
bool Accesses::goes_by_lane(const Instruction& access) const {
  const kir::Memory& memory = kernel_.memories[access.memory];
  if (memory.space == kir::Space::global) return bytes_of(access.type) < 4;
  return !in_vectors_[access.memory] || bytes_of(access.type) != 16;
}

/// To the element, or to the `whole` vector that starts with it.
Id Accesses::shared_pointer(kir::MemoryId memory, Id index, bool whole) {
  const kir::Type vector = vector_of(kernel_.memories[memory]);
  const kir::Type type = whole ? carrier_of(vector) : vector.scalar();
  Operands chain{bases_[memory], index};
  if (in_vectors_[memory]) {
    const Id u32 = module_.type(DType::u32);
    chain[1] = module_.compute(spv::OpShiftRightLogical, u32,
                               {index, module_.word(std::countr_zero(static_cast<Word>(vector.lanes)))});
    if (!whole) chain.push_back(module_.compute(spv::OpBitwiseAnd, u32, {index, module_.word(vector.lanes - 1)}));
  }
  return module_.compute(spv::OpAccessChain,
                         module_.pointer_type(spv::StorageClassWorkgroup, module_.type(type.element, type.lanes)),
                         chain);
}

Id Accesses::pointer(const Instruction& access, Id index, kir::Type type, int lane) {
  const kir::Memory& memory = kernel_.memories[access.memory];
  const Id base = bases_[access.memory];
  const DType index_type = kernel_.code[access.operands[0]].type.element;
  if (memory.space == kir::Space::shared) {
    index = resize_integer(module_, index, index_type, DType::u32);
    if (lane > 0) index = module_.compute(spv::OpIAdd, module_.type(DType::u32), {index, module_.word(lane)});
    return shared_pointer(access.memory, index, !goes_by_lane(access));
  }
  const Id u64 = module_.type(DType::u64);
  const Id stride = module_.constant(DType::u64, size_of(memory.element));
  index = resize_integer(module_, index, index_type, DType::i64);
  if (lane > 0) index = module_.compute(spv::OpIAdd, u64, {index, module_.constant(DType::u64, lane)});
  const Id offset = module_.compute(spv::OpIMul, u64, {index, stride});
  return pointer_at(module_.compute(spv::OpIAdd, u64, {base, offset}), type, memory.read_only);
}

Operands Accesses::qualified(Operands operands, const Instruction& access) {
  const kir::Memory& memory = kernel_.memories[access.memory];
  const bool global = memory.space == kir::Space::global;
  // Barriers order only what is not private.
  Word mask = memory.read_only && !memory.coherent ? 0 : Word{spv::MemoryAccessNonPrivatePointerMask};
  if (global) mask |= spv::MemoryAccessAlignedMask;
  if (access.streaming) mask |= spv::MemoryAccessNontemporalMask;
  if (memory.coherent) {
    mask |= spv::MemoryAccessVolatileMask;
    mask |= access.kind == kir::Kind::load ? spv::MemoryAccessMakePointerVisibleMask
                                           : spv::MemoryAccessMakePointerAvailableMask;
  }
  operands.push_back(mask);
  if (global) operands.push_back(bytes_of(goes_by_lane(access) ? access.type.scalar() : access.type));
  if (memory.coherent) operands.push_back(module_.word(spv::ScopeQueueFamily));
  return operands;
}

/// An atomic takes no vector, but one of 64 bits takes two lanes.
DType Accesses::polled_word(kir::Type type) {
  if (!has_wide_atomics_ || type.lanes % 2 != 0) return type.element;
  module_.require(spv::CapabilityInt64Atomics);
  return DType::u64;
}

Operands Accesses::poll(const Instruction& access, Id index) {
  const DType element = access.type.element;
  const DType word = polled_word(access.type);
  Operands lanes;
  while (std::ssize(lanes) < access.type.lanes) {
    const Id place = pointer(access, index, {word}, static_cast<int>(lanes.size()));
    const Id bits = module_.compute(spv::OpAtomicLoad, module_.type(word),
                                    {place, module_.word(spv::ScopeQueueFamily), module_.word(polling)});
    if (word == element) {
      lanes.push_back(bits);
      continue;
    }
    const Id pair = module_.compute(spv::OpBitcast, module_.type(element, 2), {bits});
    for (const Word k : {0, 1})
      lanes.push_back(module_.compute(spv::OpCompositeExtract, module_.type(element), {pair, k}));
  }
  return lanes;
}

void Accesses::publish(const Instruction& access, Id index, const Operands& lanes) {
  const DType element = access.type.element;
  const DType word = polled_word(access.type);
  for (int lane = 0; lane < access.type.lanes; lane += size_of(word) / size_of(element)) {
    Id bits = lanes[lane];
    if (word != element) {
      const Id pair = module_.compute(spv::OpCompositeConstruct, module_.type(element, 2), {bits, lanes[lane + 1]});
      bits = module_.compute(spv::OpBitcast, module_.type(word), {pair});
    }
    const Id place = pointer(access, index, {word}, lane);
    module_.effect(spv::OpAtomicStore, {place, module_.word(spv::ScopeQueueFamily), module_.word(polling), bits});
  }
}

Operands Accesses::load(const Instruction& access, Id index) {
  if (is_polled(kernel_.memories[access.memory])) return poll(access, index);
  const kir::Type type = access.type;
  const auto read = [&](kir::Type part, int lane) {
    const Id place = pointer(access, index, part, lane);
    return module_.compute(spv::OpLoad, module_.type(part.element, part.lanes), qualified({place}, access));
  };
  Operands lanes;
  if (goes_by_lane(access)) {
    for (int lane = 0; lane < type.lanes; ++lane) lanes.push_back(read(type.scalar(), lane));
    return lanes;
  }
  const kir::Type carrier = carrier_of(type);
  const Id part_type = module_.type(carrier.element);
  const Id whole = read(carrier, 0);
  for (int k = 0; k < carrier.lanes; ++k) {
    const Id part = carrier.lanes == 1 ? whole : module_.compute(spv::OpCompositeExtract, part_type, {whole, Word(k)});
    for (int shift = 0; shift < 8 * size_of(carrier.element); shift += 8 * size_of(type.element)) {
      const Id low =
          shift == 0 ? part : module_.compute(spv::OpShiftRightLogical, part_type, {part, module_.word(shift)});
      lanes.push_back(resize_integer(module_, low, carrier.element, type.element));
    }
  }
  return lanes;
}

void Accesses::store(const Instruction& access, Id index, const Operands& lanes) {
  if (is_polled(kernel_.memories[access.memory])) return publish(access, index, lanes);
  const kir::Type type = access.type;
  const auto write = [&](kir::Type part, int lane, Id value) {
    module_.effect(spv::OpStore, qualified({pointer(access, index, part, lane), value}, access));
  };
  if (goes_by_lane(access)) {
    for (int lane = 0; lane < type.lanes; ++lane) write(type.scalar(), lane, lanes[lane]);
    return;
  }
  const kir::Type carrier = carrier_of(type);
  const Id part_type = module_.type(carrier.element);
  const int bytes = size_of(type.element);
  Operands parts;
  for (int lane = 0; lane < type.lanes; ++lane) {
    const Id wide = resize_integer(module_, lanes[lane], integer_dtype(bytes, false), carrier.element);
    if (const int shift = 8 * (lane * bytes % size_of(carrier.element)); shift > 0) {
      const Id high = module_.compute(spv::OpShiftLeftLogical, part_type, {wide, module_.word(shift)});
      parts.back() = module_.compute(spv::OpBitwiseOr, part_type, {parts.back(), high});
    } else {
      parts.push_back(wide);
    }
  }
  if (carrier.lanes == 1) return write(carrier, 0, parts[0]);
  write(carrier, 0, module_.compute(spv::OpCompositeConstruct, module_.type(carrier.element, carrier.lanes), parts));
}

Id Accesses::atomic(const Instruction& access, const Operands& operands) {
  const DType type = access.type.element;
  if (is_float(type)) {
    module_.require("SPV_EXT_shader_atomic_float_add");
    module_.require(type == DType::f32 ? spv::CapabilityAtomicFloat32AddEXT : spv::CapabilityAtomicFloat64AddEXT);
  } else if (size_of(type) == 8) {
    module_.require(spv::CapabilityInt64Atomics);
  }
  const bool shared = kernel_.memories[access.memory].space == kir::Space::shared;
  const Id place = pointer(access, operands[0], access.type);
  const Id scope = module_.word(shared ? spv::ScopeWorkgroup : spv::ScopeQueueFamily);
  const Id relaxed = module_.word(spv::MemorySemanticsMaskNone);
  if (access.kind == kir::Kind::compare_exchange) {
    return module_.compute(spv::OpAtomicCompareExchange, module_.type(type),
                           {place, scope, relaxed, relaxed, operands[2], operands[1]});
  }
  return module_.compute(atomic_opcode(access.op, type), module_.type(type), {place, scope, relaxed, operands[1]});
}

Operands Accesses::matrix_place(const Instruction& access, Id index) {
  const auto [pitch, by_columns] = kir::payload_of<kir::FragmentLayout>(access);
  const bool whole = in_vectors_[access.memory];
  const Word stride = whole ? pitch / vector_of(kernel_.memories[access.memory]).lanes : pitch;
  return {shared_pointer(access.memory, index, whole), module_.word(by_columns), module_.word(stride),
          spv::MemoryAccessNonPrivatePointerMask};
}

void Accesses::subgroup_barrier() {
  const Id subgroup = module_.word(spv::ScopeSubgroup);
  const Word semantics = publishing | spv::MemorySemanticsWorkgroupMemoryMask;
  module_.effect(spv::OpControlBarrier, {subgroup, subgroup, module_.word(semantics)});
}

void Accesses::barrier() {
  const Id group = module_.word(spv::ScopeWorkgroup);
  const Word semantics = publishing | spv::MemorySemanticsUniformMemoryMask | spv::MemorySemanticsWorkgroupMemoryMask;
  module_.effect(spv::OpControlBarrier, {group, group, module_.word(semantics)});
}

}  // namespace accy::backends::vulkan
