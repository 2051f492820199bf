// Finds the form of each value, starting from the best for every local and weakening it until nothing changes.
#include <algorithm>
#include <bit>
#include <cstdlib>
#include <optional>
#include <utility>

#include "jit/kir/passes/bundles.hpp"

namespace accy::kir {
namespace {

constexpr ValueId none = ~ValueId{0};
constexpr Form varying{Form::Kind::varying};
/// With this, all lanes of a ramp are within `small_integer` of each other.
constexpr std::int64_t longest_step = std::int64_t{1} << 24;

/// A form that covers a value which is one of the two, the same one in a whole bundle.
Form join(Form a, Form b) {
  if (a.varies() || b.varies() || a.step != b.step) return varying;
  return {std::max(a.kind, b.kind), a.step, a.aligned && b.aligned};
}

class Analysis {
 public:
  Analysis(const Kernel& kernel, int lanes)
      : code_(kernel.code),
        memories_(kernel.memories),
        lanes_(lanes),
        forms_{std::vector<Form>(code_.size()), std::vector<bool>(code_.size()), std::vector<bool>(code_.size())},
        blocks_(code_.size(), none),
        last_(code_.size()) {}

  Forms run() && {
    find_blocks();
    for (bool first = true; std::exchange(changed_, first) || first; first = false) {
      for (ValueId id = 0; id < code_.size(); ++id) visit(id, first);
    }
    for (ValueId id = 0; id < code_.size(); ++id) find_stride(id);
    for (ValueId id = 0; id < code_.size(); ++id) {
      if (!closes_block(code_[id].kind) && code_[id].kind != Kind::loop_while) continue;
      forms_.of[id] = forms_.of[blocks_[id]];
      forms_.meets[id] = forms_.meets[blocks_[id]];
      forms_.in_step[id] = forms_.in_step[blocks_[id]];
    }
    return std::move(forms_);
  }

 private:
  void find_blocks() {
    ValueId block = none;
    for (ValueId id = 0; id < code_.size(); ++id) {
      const Kind kind = code_[id].kind;
      blocks_[id] = block;
      if (kind == Kind::get || kind == Kind::set) last_[code_[id].operands[0]] = id;
      for (ValueId outer = id; kind == Kind::barrier && outer != none; outer = blocks_[outer])
        forms_.meets[outer] = true;
      if (kind == Kind::if_begin || kind == Kind::loop_begin) block = id;
      if (kind == Kind::if_end || kind == Kind::loop_end) {
        last_[block] = id;
        block = blocks_[block];
      }
    }
  }

  /// Only the outermost construct of a region can be run in step.
  void find_stride(ValueId access) {
    const Instruction& instruction = code_[access];
    if (!accesses_memory(instruction.kind) || memories_[instruction.memory].space != Space::global) return;
    ValueId outermost = none;
    for (ValueId block = blocks_[access]; block != none && !forms_.meets[block]; block = blocks_[block])
      outermost = block;
    if (outermost == none || code_[outermost].kind != Kind::loop_begin) return;
    if (operand(instruction, 0).step == 1 && instruction.operands[0] > outermost) forms_.in_step[outermost] = true;
  }

  [[nodiscard]] Form operand(const Instruction& instruction, std::size_t k) const {
    return forms_.of[instruction.operands[k]];
  }

  /// The form of an arbitrary function of the operands.
  [[nodiscard]] Form of_operands(const Instruction& instruction) const {
    Form form;
    for (const ValueId id : instruction.operands) form = forms_.of[id].is_same() ? join(form, forms_.of[id]) : varying;
    return form;
  }

  [[nodiscard]] std::optional<std::int64_t> constant(const Instruction& instruction, std::size_t k) const {
    const Instruction& source = code_[instruction.operands[k]];
    if (source.kind != Kind::constant) return std::nullopt;
    return integer_value(source.type.element, source.payload);
  }

  /// `same` is the form that the result has if its lanes are equal.
  static Form stepping(std::int64_t step, bool aligned, Form same) {
    if (std::abs(step) > longest_step) return varying;
    return {step != 0 ? Form::Kind::ramp : std::min(same.kind, Form::Kind::bundle), step, aligned};
  }

  /// A count of consecutive numbers splits into a part that is the same in all lanes and a part that still counts.
  [[nodiscard]] Form of_digits(const Instruction& instruction) const {
    const Form a = operand(instruction, 0);
    const auto b = constant(instruction, 1);
    if (a.step != 1 || !a.aligned || !b) return of_operands(instruction);
    const std::int64_t low_bits = *b & (lanes_ - 1);
    const bool splits = is_unsigned(instruction.type.element) && *b != 0 && low_bits == 0;
    constexpr Form same{Form::Kind::bundle};
    switch (instruction.op) {
      case Op::divide: return splits ? same : varying;
      case Op::modulo: return splits ? a : varying;
      case Op::bit_and: return low_bits == 0 ? same : low_bits == lanes_ - 1 ? a : varying;
      default: return *b >= std::countr_zero(static_cast<unsigned>(lanes_)) ? same : varying;
    }
  }

  /// Wherever the result is not varying, the op gives its first lane from the first lanes of the operands.
  [[nodiscard]] Form of_compute(const Instruction& instruction) const {
    const Form general = of_operands(instruction);
    const DType type = instruction.type.element;
    const auto varies = [&](ValueId id) { return forms_.of[id].varies(); };
    if (!is_integer(type) || size_of(type) < 4 || std::ranges::any_of(instruction.operands, varies)) return general;
    const Form a = operand(instruction, 0);
    const Form b = operand(instruction, instruction.operands.size() - 1);
    const auto is_factor = [](std::optional<std::int64_t> k) { return k && *k >= -longest_step && *k <= longest_step; };
    switch (instruction.op) {
      case Op::add: return stepping(a.step + b.step, a.aligned && b.aligned, general);
      case Op::subtract: return stepping(a.step - b.step, a.aligned && b.aligned, general);
      case Op::negate: return stepping(-a.step, a.aligned, general);
      case Op::multiply:
        for (std::size_t k = 0; k < 2; ++k) {
          const auto factor = constant(instruction, k);
          if (is_factor(factor))
            return stepping(operand(instruction, 1 - k).step * *factor, a.aligned || b.aligned, general);
        }
        return general;
      case Op::shift_left: {
        const auto count = constant(instruction, 1);
        if (!count || *count < 0 || *count > 24) return general;
        return stepping(a.step * (1 << *count), a.aligned || 1 << *count >= lanes_, general);
      }
      case Op::cast: {
        const DType from = code_[instruction.operands[0]].type.element;
        return is_integer(from) && (size_of(type) <= size_of(from) || (instruction.unchecked && is_signed(from)))
                   ? a
                   : general;
      }
      case Op::divide:
      case Op::modulo:
      case Op::bit_and:
      case Op::shift_right: return of_digits(instruction);
      default: return general;
    }
  }

  /// Threads that have left a loop need not be kept from a `set` if they never read the local again.
  [[nodiscard]] Form control_of(ValueId set) const {
    const ValueId local = code_[set].operands[0];
    Form control;
    for (ValueId block = blocks_[set]; block != blocks_[local]; block = blocks_[block]) {
      const bool owns =
          code_[block].kind == Kind::loop_begin && blocks_[block] == blocks_[local] && last_[local] < last_[block];
      control = join(control, owns && forms_.of[block].varies() ? Form{Form::Kind::bundle} : forms_.of[block]);
    }
    return control;
  }

  void weaken(ValueId id, Form form) {
    form = join(forms_.of[id], form);
    changed_ = changed_ || form != forms_.of[id];
    forms_.of[id] = form;
  }

  void visit(ValueId id, bool first) {
    const Instruction& instruction = code_[id];
    Form& form = forms_.of[id];
    switch (instruction.kind) {
      case Kind::constant:
        form.aligned = is_integer(instruction.type.element) && instruction.payload % lanes_ == 0;
        break;
      case Kind::thread_id: form = {Form::Kind::ramp, 1, true}; break;
      case Kind::compute: form = of_compute(instruction); break;
      case Kind::load:
        form = of_operands(instruction);
        if (!memories_[instruction.memory].read_only) form = join(form, {Form::Kind::bundle});
        break;
      case Kind::local:
        if (first) form = operand(instruction, 0);
        weaken(id, operand(instruction, 0));
        break;
      case Kind::get: form = operand(instruction, 0); break;
      case Kind::set: {
        form = control_of(id);
        Form value = form.varies() ? varying : operand(instruction, 1);
        value.kind = std::max(value.kind, form.kind);
        weaken(instruction.operands[0], value);
        break;
      }
      case Kind::if_begin:
        if (!forms_.meets[id]) form = of_operands(instruction);
        break;
      case Kind::loop_while:
        if (!forms_.meets[blocks_[id]]) weaken(blocks_[id], of_operands(instruction));
        break;
      case Kind::ballot: form = {Form::Kind::bundle}; break;
      case Kind::shuffle_from: form = operand(instruction, 1).is_same() ? Form{Form::Kind::bundle} : varying; break;
      case Kind::store:
      case Kind::atomic:
      case Kind::compare_exchange:
      case Kind::shuffle_xor: form = varying; break;
      default: break;
    }
  }

  const std::vector<Instruction>& code_;
  const std::vector<Memory>& memories_;
  int lanes_;
  Forms forms_;
  std::vector<ValueId>
      blocks_;                 ///< The `if_begin` or `loop_begin` around each instruction, or that a marker belongs to.
  std::vector<ValueId> last_;  ///< The last use of a local, or the end of an `if` or a loop.
  bool changed_ = false;
};

}  // namespace

Forms find_forms(const Kernel& kernel, int lanes) { return Analysis(kernel, lanes).run(); }

}  // namespace accy::kir
