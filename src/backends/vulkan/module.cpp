// Keeps each section of a module apart until they are joined in the order that SPIR-V prescribes.
#include "backends/vulkan/module.hpp"

#include "backends/vulkan/cooperative_matrix.hpp"

namespace accy::backends::vulkan {

using detail::size_of;

namespace {

constexpr Word version_1_5 = 0x10500;

Operands join(Operands first, const Operands& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Operands literal(std::string_view string) {
  Operands words(string.size() / 4 + 1, 0);
  for (std::size_t k = 0; k < string.size(); ++k) words[k / 4] |= static_cast<Word>(string[k]) << (k % 4 * 8);
  return words;
}

}  // namespace

Module::Module()
    : capabilities_{spv::CapabilityShader, spv::CapabilityVulkanMemoryModel,
                    spv::CapabilityPhysicalStorageBufferAddresses} {}

void Module::write(Section& section, spv::Op op, const Operands& operands) {
  section.push_back(static_cast<Word>(operands.size() + 1) << spv::WordCountShift | op);
  section.insert(section.end(), operands.begin(), operands.end());
}

void Module::set_mode(spv::ExecutionMode mode, const Operands& values) {
  write(modes_, spv::OpExecutionMode, join({function_, mode}, values));
}

void Module::decorate(Id target, spv::Decoration decoration, const Operands& values) {
  write(decorations_, spv::OpDecorate, join({target, decoration}, values));
}

std::pair<Id, bool> Module::declare(spv::Op op, Id result_type, const Operands& operands, Word variety) {
  const auto [entry, is_new] = declared_.try_emplace(join({op, result_type, variety}, operands), next_id_);
  if (is_new) {
    const Id id = new_id();
    write(declarations_, op, join(result_type != 0 ? Operands{result_type, id} : Operands{id}, operands));
  }
  return {entry->second, is_new};
}

Id Module::type(DType element, int lanes) {
  if (lanes > 1) return declare(spv::OpTypeVector, 0, {type(element), static_cast<Word>(lanes)}).first;
  if (element == DType::boolean) return declare(spv::OpTypeBool, 0, {}).first;
  const Word width = 8 * size_of(element);
  if (detail::is_float(element)) {
    if (width != 32) require(width == 16 ? spv::CapabilityFloat16 : spv::CapabilityFloat64);
    return declare(spv::OpTypeFloat, 0, {width}).first;
  }
  if (width != 32)
    require(width == 8 ? spv::CapabilityInt8 : width == 16 ? spv::CapabilityInt16 : spv::CapabilityInt64);
  return declare(spv::OpTypeInt, 0, {width, 0}).first;
}

Id Module::pointer_type(spv::StorageClass storage, Id pointee) {
  return declare(spv::OpTypePointer, 0, {storage, pointee}).first;
}

Id Module::array_type(Id element, Word count, Word stride) {
  const auto [id, is_new] = declare(spv::OpTypeArray, 0, {element, word(count)}, stride);
  if (is_new && stride > 0) decorate(id, spv::DecorationArrayStride, {stride});
  return id;
}

Id Module::block_type(Id member, bool read_only) {
  const auto [id, is_new] = declare(spv::OpTypeStruct, 0, {member}, read_only ? 1 : 0);
  if (!is_new) return id;
  decorate(id, spv::DecorationBlock);
  write(decorations_, spv::OpMemberDecorate, {id, 0, spv::DecorationOffset, 0});
  if (read_only) {
    write(decorations_, spv::OpMemberDecorate, {id, 0, spv::DecorationNonWritable});
    write(decorations_, spv::OpMemberDecorate, {id, 0, spv::DecorationRestrict});
  }
  return id;
}

Id Module::matrix_type(DType element, Word rows, Word columns, Word use) {
  require(cooperative::capability);
  require(cooperative::shader_extension);
  return declare(cooperative::op_type, 0,
                 {type(element), word(spv::ScopeSubgroup), word(rows), word(columns), word(use)})
      .first;
}

Id Module::zeros(Id matrix, DType element) {
  return declare(spv::OpConstantComposite, matrix, {constant(element, 0)}).first;
}

Id Module::constant(DType element, detail::Bits bits) {
  if (element == DType::boolean) {
    return declare(bits != 0 ? spv::OpConstantTrue : spv::OpConstantFalse, type(element), {}).first;
  }
  Operands words{static_cast<Word>(bits)};
  if (size_of(element) == 8) words.push_back(static_cast<Word>(bits >> 32U));
  return declare(spv::OpConstant, type(element), words).first;
}

Id Module::variable(spv::StorageClass storage, Id pointee) {
  const Id pointer = pointer_type(storage, pointee);
  const Id id = new_id();
  const bool is_local = storage == spv::StorageClassFunction;
  write(is_local ? locals_ : declarations_, spv::OpVariable, {pointer, id, storage});
  if (!is_local) interface_.push_back(id);
  return id;
}

Id Module::compute(spv::Op op, Id result_type, const Operands& operands) {
  const Id id = new_id();
  write(body_, op, join({result_type, id}, operands));
  return id;
}

Id Module::extended(GLSLstd450 op, Id result_type, const Operands& operands) {
  return compute(spv::OpExtInst, result_type, join({library_, op}, operands));
}

std::vector<Word> Module::finish(std::string_view entry) {
  const Id nothing = declare(spv::OpTypeVoid, 0, {}).first;
  const Id signature = declare(spv::OpTypeFunction, 0, {nothing}).first;
  const Id first_block = new_id();

  Section out{spv::MagicNumber, version_1_5, 0, next_id_, 0};
  const auto add = [&](const Section& section) { out.insert(out.end(), section.begin(), section.end()); };
  for (const spv::Capability capability : capabilities_) write(out, spv::OpCapability, {capability});
  for (const std::string_view extension : extensions_) write(out, spv::OpExtension, literal(extension));
  write(out, spv::OpExtInstImport, join({library_}, literal("GLSL.std.450")));
  write(out, spv::OpMemoryModel, {spv::AddressingModelPhysicalStorageBuffer64, spv::MemoryModelVulkan});
  write(out, spv::OpEntryPoint, join(join({spv::ExecutionModelGLCompute, function_}, literal(entry)), interface_));
  add(modes_);
  add(decorations_);
  add(declarations_);
  write(out, spv::OpFunction, {nothing, function_, spv::FunctionControlMaskNone, signature});
  write(out, spv::OpLabel, {first_block});
  add(locals_);
  add(body_);
  write(out, spv::OpReturn, {});
  write(out, spv::OpFunctionEnd, {});
  return out;
}

}  // namespace accy::backends::vulkan
