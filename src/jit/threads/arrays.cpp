// Checks the indices that intervals cannot vouch for, and builds the atomics that a device lacks.
#include "jit/threads/arrays.hpp"

#include <algorithm>

#include "jit/kir/atomics.hpp"
#include "jit/kir/passes/bundles.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

using ir::Op;
using ir::StatementKind;

bool is_atomic(const ir::Statement& statement) {
  return statement.kind == StatementKind::atomic || statement.kind == StatementKind::compare_exchange;
}

}  // namespace

Arrays::Arrays(Thread& thread) : thread_(thread), builder_(thread.builder) {
  const Signature& signature = *thread.program.signature;
  const std::vector<Layout>& layouts = thread.arguments.buffers;
  const bool general = !thread.fits_layout();
  for (std::uint32_t k = 0; k < layouts.size(); ++k) {
    const Layout& layout = layouts[k];
    bool read_only = !general;
    for (std::size_t other = 0; other < layouts.size(); ++other) {
      if (layouts[other].origin == layout.origin && signature.buffers[other].role != ir::BufferRole::in)
        read_only = false;
    }
    const Footprint bytes = layout.footprint();
    const bool narrow = !general && (bytes.end() - bytes.begin()) / size_of(layout.dtype) <= kir::small_integer;
    declare({layout.dtype, &layout.shape, &layout.strides, !general, narrow},
            {.element = layout.dtype, .word = thread.patched_word(k), .read_only = read_only}, k);
  }
  shared_layouts_.reserve(signature.shared.size());
  for (std::uint32_t k = 0; k < signature.shared.size(); ++k) {
    const ir::BufferParameter& array = signature.shared[k].array;
    Shape shape;
    for (int axis = 0; axis < array.rank; ++axis) shape.push_back({array.extents[axis]});
    const Layout& layout = shared_layouts_.emplace_back(Layout::dense(array.dtype, shape, 0));
    declare({layout.dtype, &layout.shape, &layout.strides},
            {.space = kir::Space::shared, .element = array.dtype, .count = element_count(shape).value}, k);
  }
}

void Arrays::declare(Array array, kir::Memory memory, std::uint32_t number) {
  const bool is_shared = memory.space == kir::Space::shared;
  const bool needs_bits = std::ranges::any_of(thread_.program.statements, [&](const ir::Statement& statement) {
    return is_atomic(statement) && statement.is_shared == is_shared && statement.buffer == number &&
           !is_native(statement, array.dtype);
  });
  if (!needs_bits || !is_shared) array.memory = array.bits = builder_.declare(memory);
  if (needs_bits) {
    memory.element = integer_dtype(size_of(array.dtype), false);
    array.bits = builder_.declare(memory);
    if (is_shared) array.memory = array.bits;
  }
  (is_shared ? shared_ : buffers_).push_back(array);
}

/// A GPU's addition of f32 to a buffer flushes subnormals, which `exact` allows only where all arithmetic does.
bool Arrays::is_native(const ir::Statement& statement, DType type) const {
  const DeviceProfile& profile = thread_.context.profile;
  if (!is_float(type)) return true;
  if (statement.op != Op::add) return false;
  if (type == DType::f64) return profile.supports(Feature::atomic_add_f64);
  const bool flushes = !statement.is_shared && profile.supports(Feature::workgroups) && !profile.emulated &&
                       thread_.program.signature->math == Math::exact;
  return profile.supports(Feature::atomic_add_f32) && !flushes;
}

Arrays::Location Arrays::locate(const Array& array, std::span<const Single> indices) {
  const DType type = array.narrow ? DType::i32 : DType::i64;
  Location found{builder_.integer({type}, 0)};
  for (std::size_t axis = 0; axis < indices.size(); ++axis) {
    const Single& index = indices[axis];
    const Single extent = thread_.extent((*array.shape)[axis]);
    Value inside = thread_.unless_known(compute(Op::less, index, extent).value);
    if (index.range.least < 0) {
      const DType plain = fits_32_bits(index.range) && fits_32_bits(extent.range) ? DType::u32 : DType::u64;
      inside = index.as(plain) < extent.as(plain);
    }
    found.inside = kir::both(found.inside, inside);
    if (inside && thread_.context.checks_indices) found.stray = either(found.stray, {~inside, index.as(DType::i64)});

    const Size& stride = (*array.strides)[axis];
    const bool is_constant = array.has_known_strides && (stride.fixed || stride.value == 1);
    const Single factor = is_constant ? thread_.number(stride.value) : thread_.size(stride, {});
    found.position = found.position + index.as(type) * factor.as(type);
  }
  return found;
}

bool Arrays::reads_constant(const ir::Statement& statement) const {
  return statement.kind == StatementKind::load && !statement.is_shared &&
         builder_.kernel().memories[buffers_[statement.buffer].memory].read_only;
}

/// lavapipe 22 aborts on an atomic of 64 bits whose operand was last a double.
Value Arrays::bits_of(const Single& value, DType type, DType word) {
  const Value bits = builder_.bit_cast(value.as(type), word);
  return size_of(type) == 8 && thread_.context.profile.emulated ? bits ^ thread_.hidden_zero(word) : bits;
}

Value Arrays::update(const ir::Statement& statement, const Array& array, Value position,
                     std::span<const Single> values) {
  const DeviceProfile& profile = thread_.context.profile;
  const DType type = array.dtype;
  const DType word = builder_.kernel().memories[array.bits].element;
  const Value value = values.back().as(type);
  const auto natively = [&] { return builder_.atomic(statement.op, array.memory, position, value); };
  if (is_float(type) && word == type) return natively();
  if (size_of(type) == 8 && !profile.supports(Feature::atomic_i64)) {
    fail(ErrorCode::capability_mismatch, "call of \"", thread_.context.kernel_name, "\": ", profile.identity,
         " has no atomic operations on 64 bits");
  }
  if (statement.kind == StatementKind::compare_exchange) {
    return builder_.bit_cast(builder_.compare_exchange(array.bits, position, bits_of(values[0], type, word),
                                                       bits_of(values.back(), type, word)),
                             type);
  }
  if (!is_float(type) || statement.op == Op::literal) {
    return builder_.bit_cast(builder_.atomic(statement.op, array.bits, position, bits_of(values.back(), type, word)),
                             type);
  }
  if (!statement.is_shared && is_native(statement, type)) return natively();
  const auto by_exchange = [&] { return kir::atomic_by_exchange(statement.op, array.bits, position, value); };
  if (statement.is_shared || statement.op != Op::add || type != DType::f32 ||
      !profile.supports(Feature::atomic_add_f32)) {
    return by_exchange();
  }
  const kir::Local old = builder_.local(value);
  builder_.if_(kir::may_meet_subnormals(value), [&] { old.set(by_exchange()); }, [&] { old.set(natively()); });
  return old.get();
}

Single Arrays::access(const ir::Statement& statement, std::span<const Single> operands) {
  const Array& array = (statement.is_shared ? shared_ : buffers_)[statement.buffer];
  const std::span values = operands.subspan(array.shape->size());
  const Location at = locate(array, operands.first(array.shape->size()));
  Single outcome;
  if (statement.kind == StatementKind::load) {
    outcome = Single::of(builder_.bit_cast(builder_.load(array.memory, at.position, 1, at.inside), array.dtype));
  } else if (statement.kind == StatementKind::write) {
    const DType stored = builder_.kernel().memories[array.memory].element;
    builder_.store(array.memory, at.position, builder_.bit_cast(values[0].as(array.dtype), stored), at.inside);
  } else {
    const kir::Local old = builder_.local(builder_.integer({array.dtype}, 0));
    builder_.if_(at.inside ? at.inside : builder_.integer({}, 1),
                 [&] { old.set(update(statement, array, at.position, values)); });
    outcome = Single::of(old.get());
  }
  outcome.stray = at.stray;
  return outcome;
}

}  // namespace accy::jit
