// Walks the instructions in order, and turns their markers into structured control flow.
#include "backends/vulkan/emit.hpp"

#include <algorithm>

#include "backends/vulkan/accesses.hpp"
#include "backends/vulkan/arithmetic.hpp"
#include "backends/vulkan/concealer.hpp"
#include "backends/vulkan/cooperative_matrix.hpp"
#include "jit/kir/matrices.hpp"
#include "jit/text.hpp"

namespace accy::backends::vulkan {

using kir::Instruction;
using kir::Kind;

namespace {

class Emitter {
 public:
  Emitter(const kir::Kernel& kernel, const ShaderTarget& target, const DeviceProfile& profile)
      : kernel_(kernel), target_(target), accesses_(module_, kernel, target, profile.supports(Feature::atomic_i64)) {
    module_.set_mode(spv::ExecutionModeLocalSize, {static_cast<Word>(kernel.threads), 1, 1});
    set_float_mode(spv::ExecutionModeSignedZeroInfNanPreserve, spv::CapabilitySignedZeroInfNanPreserve,
                   target.special_value_widths);
    set_float_mode(spv::ExecutionModeDenormPreserve, spv::CapabilityDenormPreserve, target.subnormal_widths);
    set_float_mode(spv::ExecutionModeRoundingModeRTE, spv::CapabilityRoundingModeRTE, target.nearest_even_widths);
    group_id_ = module_.compute(spv::OpIAdd, u32_, {accesses_.first_group(), built_in(spv::BuiltInWorkgroupId, 3)});
    thread_id_ = thread_id(profile.subgroup_size);
  }

  std::vector<Word> run() {
    values_.reserve(kernel_.code.size());
    bool needs_reconvergence = false;
    for (const Instruction& instruction : kernel_.code) {
      needs_reconvergence = needs_reconvergence || (kir::spans_subgroup(instruction.kind) && !open_.empty());
      values_.push_back(translate(instruction));
    }
    // Otherwise Vulkan promises it only where the whole group takes the same path.
    if (needs_reconvergence && target_.reconverges) {
      module_.require("SPV_KHR_subgroup_uniform_control_flow");
      module_.set_mode(spv::ExecutionModeSubgroupUniformControlFlowKHR, {});
    }
    return module_.finish(kernel_.name);
  }

 private:
  /// An open `if` or loop.
  struct Construct {
    Id merge;
    Id pending;  ///< The `else` block until it starts, or the loop's continue block.
    Id header;   ///< Of a loop.
  };

  void set_float_mode(spv::ExecutionMode mode, spv::Capability capability, Word widths) {
    for (const Word width : {16, 32, 64}) {
      if ((widths & width) == 0) continue;
      module_.require(capability);
      module_.set_mode(mode, {width});
    }
  }

  /// Its first lane.
  Id built_in(spv::BuiltIn which, int lanes) {
    const Id type = module_.type(DType::u32, lanes);
    const Id variable = module_.variable(spv::StorageClassInput, type);
    module_.decorate(variable, spv::DecorationBuiltIn, {which});
    const Id value = module_.compute(spv::OpLoad, type, {variable});
    return lanes == 1 ? value : module_.compute(spv::OpCompositeExtract, u32_, {value, 0});
  }

  /// Vulkan does not say which invocations form a subgroup, so a kernel that can tell numbers its threads by subgroup.
  Id thread_id(int subgroup_size) {
    const auto tells = [](Kind kind) { return kir::spans_subgroup(kind) || kir::serves_matrices(kind); };
    if (std::ranges::none_of(kernel_.code, tells, &Instruction::kind))
      return built_in(spv::BuiltInLocalInvocationId, 3);
    if (kernel_.threads % subgroup_size != 0) {
      detail::fail(ErrorCode::internal, "vulkan: ", kernel_.threads, " threads are not whole subgroups of ",
                   subgroup_size);
    }
    module_.require(spv::CapabilityGroupNonUniform);
    const Id first =
        module_.compute(spv::OpIMul, u32_, {built_in(spv::BuiltInSubgroupId, 1), module_.word(subgroup_size)});
    return module_.compute(spv::OpIAdd, u32_, {first, built_in(spv::BuiltInSubgroupLocalInvocationId, 1)});
  }

  void start(Id block) { module_.effect(spv::OpLabel, {block}); }

  /// Ends the current block with a branch to `target`, and starts `next`.
  void branch(Id target, Id next) {
    module_.effect(spv::OpBranch, {target});
    start(next);
  }

  void continue_if(Id condition, Id otherwise) {
    const Id next = module_.new_id();
    module_.effect(spv::OpBranchConditional, {condition, next, otherwise});
    start(next);
  }

  void control(Kind kind, const Operands& operands) {
    if (kind == Kind::if_begin || kind == Kind::loop_begin) {
      open_.push_back({module_.new_id(), module_.new_id(), kind == Kind::loop_begin ? module_.new_id() : 0});
    }
    Construct& construct = open_.back();
    switch (kind) {
      case Kind::if_begin:
        module_.effect(spv::OpSelectionMerge, {construct.merge, spv::SelectionControlMaskNone});
        return continue_if(operands[0], construct.pending);
      case Kind::if_else: return branch(construct.merge, std::exchange(construct.pending, 0));
      case Kind::if_end:
        if (construct.pending != 0) branch(construct.merge, construct.pending);
        branch(construct.merge, construct.merge);
        return open_.pop_back();
      case Kind::loop_begin: {
        const Id body = module_.new_id();
        branch(construct.header, construct.header);
        module_.effect(spv::OpLoopMerge, {construct.merge, construct.pending, spv::LoopControlMaskNone});
        return branch(body, body);
      }
      case Kind::loop_while: return continue_if(operands[0], construct.merge);
      default:
        branch(construct.pending, construct.pending);
        branch(construct.header, construct.merge);
        return open_.pop_back();
    }
  }

  Id matrix_type(const Instruction& fragment) {
    const auto type = kir::payload_of<kir::FragmentType>(fragment);
    return module_.matrix_type(type.element, type.rows, type.columns, static_cast<Word>(type.role));
  }

  Id declare_fragment(const Instruction& fragment) {
    const Id type = matrix_type(fragment);
    const Id variable = module_.variable(spv::StorageClassFunction, type);
    module_.effect(spv::OpStore, {variable, module_.zeros(type, kir::payload_of<kir::FragmentType>(fragment).element)});
    return variable;
  }

  void use_fragments(const Instruction& instruction, const Operands& operands) {
    const auto type = [&](std::size_t k) { return matrix_type(kernel_.code[instruction.operands[k]]); };
    const auto read = [&](std::size_t k) { return module_.compute(spv::OpLoad, type(k), {operands[k]}); };
    const auto write = [&](spv::Op op, const Operands& inputs) {
      module_.effect(spv::OpStore, {operands[0], module_.compute(op, type(0), inputs)});
    };
    if (instruction.kind == Kind::fragment_multiply)
      return write(cooperative::op_multiply_add, {read(1), read(2), read(0)});
    Operands place = accesses_.matrix_place(instruction, operands[1]);
    if (instruction.kind == Kind::fragment_load) return write(cooperative::op_load, place);
    place.insert(place.begin() + 1, read(0));
    module_.effect(cooperative::op_store, place);
  }

  Id compute(const Instruction& instruction, Operands operands) {
    concealer_.hide_operands(instruction, operands);
    const DType operand = kernel_.code[instruction.operands.back()].type.element;
    return concealer_.hide_result(instruction, emit_compute(module_, target_, instruction, operand, operands));
  }

  /// The ids of the result's lanes, if it has a result.
  Operands translate(const Instruction& instruction) {
    Operands operands;
    for (const kir::ValueId operand : instruction.operands) operands.push_back(values_[operand].front());
    const DType type = instruction.type.element;
    switch (instruction.kind) {
      case Kind::constant: return {module_.constant(type, instruction.payload)};
      case Kind::argument: return {accesses_.argument(static_cast<Word>(instruction.payload), type)};
      case Kind::compute: return {compute(instruction, operands)};
      case Kind::extract: return {values_[instruction.operands[0]][instruction.payload]};
      case Kind::pack: return operands;
      case Kind::load: return accesses_.load(instruction, operands[0]);
      case Kind::store: accesses_.store(instruction, operands[0], values_[instruction.operands[1]]); return {};
      case Kind::prefetch: return {};
      case Kind::atomic:
      case Kind::compare_exchange: return {accesses_.atomic(instruction, operands)};
      case Kind::local: {
        const Id variable = module_.variable(spv::StorageClassFunction, module_.type(type));
        module_.effect(spv::OpStore, {variable, operands[0]});
        return {variable};
      }
      case Kind::get: return {module_.compute(spv::OpLoad, module_.type(type), operands)};
      case Kind::set: module_.effect(spv::OpStore, operands); return {};
      case Kind::if_begin:
      case Kind::if_else:
      case Kind::if_end:
      case Kind::loop_begin:
      case Kind::loop_while:
      case Kind::loop_end: control(instruction.kind, operands); return {};
      case Kind::group_id: return {group_id_};
      case Kind::thread_id: return {thread_id_};
      case Kind::barrier: accesses_.barrier(); return {};
      case Kind::subgroup_barrier: accesses_.subgroup_barrier(); return {};
      case Kind::fragment: return {declare_fragment(instruction)};
      case Kind::fragment_load:
      case Kind::fragment_store:
      case Kind::fragment_multiply: use_fragments(instruction, operands); return {};
      case Kind::shuffle_from:
        module_.require(spv::CapabilityGroupNonUniformShuffle);
        return {module_.compute(spv::OpGroupNonUniformShuffle, u32_,
                                {module_.word(spv::ScopeSubgroup), operands[0], operands[1]})};
      case Kind::ballot: {
        module_.require(spv::CapabilityGroupNonUniformBallot);
        const Id words = module_.compute(spv::OpGroupNonUniformBallot, module_.type(DType::u32, 4),
                                         {module_.word(spv::ScopeSubgroup), operands[0]});
        return {module_.compute(spv::OpCompositeExtract, u32_, {words, 0})};
      }
      case Kind::shuffle_xor:
        module_.require(spv::CapabilityGroupNonUniformShuffle);
        return {module_.compute(spv::OpGroupNonUniformShuffleXor, u32_,
                                {module_.word(spv::ScopeSubgroup), operands[0], module_.word(instruction.payload)})};
      default: detail::fail(ErrorCode::internal, "vulkan: ", to_string(instruction), " was not lowered");
    }
  }

  const kir::Kernel& kernel_;
  const ShaderTarget& target_;
  Module module_;
  Accesses accesses_;
  Concealer concealer_{kernel_, target_, module_, accesses_};
  Id u32_ = module_.type(DType::u32);
  Id group_id_;
  Id thread_id_;
  std::vector<Operands> values_;
  std::vector<Construct> open_;
};

}  // namespace

std::vector<Word> emit(const kir::Kernel& kernel, const ShaderTarget& target, const DeviceProfile& profile) {
  return Emitter(kernel, target, profile).run();
}

}  // namespace accy::backends::vulkan
