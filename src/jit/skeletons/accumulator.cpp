// Builds the additions that a device lacks from the atomics that it has.
#include "jit/skeletons/accumulator.hpp"

#include "jit/kir/atomics.hpp"

namespace accy::jit {
namespace {

using ir::Op;

}  // namespace

Accumulator Accumulator::target(Frame& frame) {
  const kir::Memory memory = frame.builder.kernel().memories[frame.stage.stores[0].view];
  return {frame.builder, memory, frame.schedule.scatter.to_target};
}

Accumulator Accumulator::bins(Frame& frame) {
  const Scatter& scatter = frame.schedule.scatter;
  const kir::Memory memory{.space = kir::Space::shared,
                           .element = scatter.counts ? DType::u32 : frame.stage.views[frame.stage.stores[0].view].dtype,
                           .count = (std::int64_t{frame.schedule.tile} + 1) * scatter.copies};
  return {frame.builder, memory, scatter.to_bins};
}

Accumulator::Accumulator(kir::Builder& builder, kir::Memory memory, Addition addition)
    : builder_(builder), type_(memory.element), addition_(addition) {
  kir::Memory bits = memory;
  bits.element = integer_dtype(size_of(type_), false);
  if (addition == Addition::by_words) {
    memory.element = DType::u32;
    memory.count *= 2;
  }
  memory_ = builder.declare(addition == Addition::exchange ? bits : memory);
  bits_ = addition == Addition::flushing ? builder.declare(bits) : memory_;
}

void Accumulator::add_by_exchange(Value index, Value value) const {
  kir::atomic_by_exchange(Op::add, bits_, index, value);
}

void Accumulator::add(Value index, Value value) const {
  const auto atomic = [&] { builder_.atomic(Op::add, memory_, index, value); };
  switch (addition_) {
    case Addition::plain: return builder_.store(memory_, index, builder_.load(memory_, index, value.lanes()) + value);
    case Addition::atomic: return atomic();
    case Addition::exchange: return add_by_exchange(index, value);
    case Addition::flushing:
      return builder_.if_(kir::may_meet_subnormals(value), [&] { add_by_exchange(index, value); }, atomic);
    case Addition::by_words: {
      const Value low_word = builder_.cast(index, DType::i64) * 2;
      const Value low = builder_.cast(value, DType::u32);
      const Value carry = builder_.atomic(Op::add, memory_, low_word, low) + low < low;
      const Value high = builder_.cast(value >> 32, DType::u32) + builder_.cast(carry, DType::u32);
      return builder_.if_(not_equal(high, 0), [&] { builder_.atomic(Op::add, memory_, low_word + 1, high); });
    }
  }
}

Value Accumulator::load(Value index) const {
  if (addition_ != Addition::by_words) return builder_.bit_cast(builder_.load(memory_, index), type_);
  const auto word = [&](int k) { return builder_.cast(builder_.load(memory_, index * 2 + k), type_); };
  const Value low = word(0);
  return low | word(1) << 32;
}

void Accumulator::clear(Value index) const {
  const int words = addition_ == Addition::by_words ? 2 : 1;
  const Value zero = builder_.integer({builder_.kernel().memories[memory_].element}, 0);
  for (int k = 0; k < words; ++k) builder_.store(memory_, index * words + k, zero);
}

Contribution::Contribution(Frame& frame, Scope& scope) : allowed(holds(frame, scope)) {
  const Store& store = frame.stage.stores[0];
  kir::Builder& builder = frame.builder;
  if (store.guard != no_term && frame.stage[store.guard].kind == TermKind::check)
    builder.if_rarely(builder.any_lane(~allowed), [&] { scope.value(store.guard); });
  position = builder.cast(scope.position(store.position), frame.index_type);
}

Value Contribution::holds(Frame& frame, Scope& scope) {
  const TermId guard = frame.stage.stores[0].guard;
  if (guard == no_term) return frame.builder.integer({}, 1);
  return scope.value(frame.stage[guard].kind == TermKind::check ? frame.stage[guard].operands[0] : guard);
}

Value Contribution::value(Frame& frame, Scope& scope) {
  return frame.schedule.scatter.counts ? frame.builder.integer({DType::u32}, 1)
                                       : scope.value(frame.stage.stores[0].value);
}

void deliver_bin(Frame& frame, Scope& scope, const Accumulator& target, Value bin, Value total) {
  kir::Builder& builder = frame.builder;
  const Store& store = frame.stage.stores[0];
  if (frame.schedule.scatter.counts) total = builder.cast(total, target.type()) * scope.value(store.value);
  if (frame.schedule.scatter.route == Route::slices) {
    builder.store(store.view, builder.cast(builder.group_id(), frame.index_type) * frame.size(store.extent) + bin,
                  total);
  } else {
    builder.if_(is_nonzero(total), [&] { target.add(bin, total); });
  }
}

}  // namespace accy::jit
