// Chooses, from the form of an index, between one element, a whole vector, evenly spaced elements and a gather.
#include "jit/kir/passes/bundle_accesses.hpp"

#include <vector>

namespace accy::kir {

Value BundleAccesses::spread(const Bundled& values) const {
  const Value first = builder_.splat(values.value, lanes_);
  return values.form.step == 0 ? first : first + builder_.iota(first.type()) * values.form.step;
}

Value BundleAccesses::lane_of(const Bundled& values, int lane) const {
  if (values.form.varies()) return builder_.extract(values.value, lane);
  return values.form.step == 0 ? values.value : values.value + lane * values.form.step;
}

/// The steps are added in 64 bits, where they can become part of the instruction that makes the access.
Value BundleAccesses::position_of(const Bundled& index, int lane) const {
  return lane_of(index.form.varies() ? index : Bundled{builder_.cast(index.value, DType::i64), index.form}, lane);
}

Value BundleAccesses::mask_of(const Bundled& guard, Value active) const {
  return both(active, guard.value ? spread(guard) : Value{});
}

Value BundleAccesses::each_lane(const std::function<Value(int)>& value) {
  std::vector<Value> values(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) values[lane] = value(lane);
  return builder_.pack(values);
}

void BundleAccesses::split(Value mask, const Builder::Block& whole, const Builder::Block& masked) {
  if (!mask) return whole();
  builder_.if_(~builder_.any_lane(~mask), whole, masked);
}

Value BundleAccesses::load(MemoryId memory, const Bundled& index, const Bundled& guard, Value active) {
  if (index.form.is_same() && guard.form.is_same()) return builder_.load(memory, index.value, 1, guard.value);
  const Value mask = mask_of(guard, active);
  const DType type = builder_.kernel().memories[memory].element;
  if (index.form.is_same()) return where(mask, builder_.load(memory, index.value, 1, builder_.any_lane(mask)), 0);
  const bool consecutive = index.form.step == 1;
  if (consecutive && has_cheap_masks_) return builder_.load(memory, index.value, lanes_, mask);

  const auto read = [&](Value under) {
    if (consecutive) return builder_.load(memory, index.value, lanes_, under);
    if (under || index.form.varies()) return builder_.gather(memory, spread(index), under);
    return each_lane([&](int lane) { return builder_.load(memory, position_of(index, lane)); });
  };
  const Local result = builder_.local(builder_.integer({type, lanes_}, 0));
  split(mask, [&] { result.set(read({})); }, [&] { result.set(read(mask)); });
  return result.get();
}

void BundleAccesses::store(MemoryId memory, const Bundled& index, const Bundled& values, const Bundled& guard,
                           Value active) {
  if (index.form.is_same() && guard.form.is_same() && values.form.is_same()) {
    return builder_.store(memory, index.value, values.value, guard.value);
  }
  const Value mask = mask_of(guard, active);
  const bool consecutive = index.form.step == 1;
  const auto write = [&](Value under) {
    if (consecutive) return builder_.store(memory, index.value, spread(values), under);
    if (under || index.form.varies()) return builder_.scatter(memory, spread(index), spread(values), under);
    for (int lane = 0; lane < lanes_; ++lane) builder_.store(memory, position_of(index, lane), lane_of(values, lane));
  };
  if (consecutive && has_cheap_masks_) return write(mask);
  split(mask, [&] { write({}); }, [&] { write(mask); });
}

/// No other core sees the group's shared memory.
Value BundleAccesses::update_lane(const Instruction& instruction, std::span<const Bundled> operands, int lane) {
  const MemoryId memory = instruction.memory;
  const Value index = lane_of(operands[0], lane);
  const Value value = lane_of(operands.back(), lane);
  const Value expected = instruction.kind == Kind::compare_exchange ? lane_of(operands[1], lane) : Value{};
  if (builder_.kernel().memories[memory].space == Space::global) {
    return expected ? builder_.compare_exchange(memory, index, expected, value)
                    : builder_.atomic(instruction.op, memory, index, value);
  }
  const Value old = builder_.load(memory, index);
  builder_.store(memory, index,
                 expected                        ? where(equal(old, expected), value, old)
                 : instruction.op == Op::literal ? value
                                                 : builder_.compute(instruction.op, {old, value}));
  return old;
}

Value BundleAccesses::update(const Instruction& instruction, std::span<const Bundled> operands, Value active) {
  std::vector<Local> old(lanes_);
  for (Local& local : old) local = builder_.local(builder_.integer(instruction.type, 0));
  const auto take_turns = [&](Value under) {
    for (int lane = 0; lane < lanes_; ++lane) {
      builder_.if_(under ? builder_.extract(under, lane) : builder_.integer({}, 1),
                   [&] { old[lane].set(update_lane(instruction, operands, lane)); });
    }
  };
  split(active, [&] { take_turns({}); }, [&] { take_turns(active); });
  return each_lane([&](int lane) { return old[lane].get(); });
}

Value BundleAccesses::permute(Value vector, const std::function<int(int)>& source) {
  std::vector<std::uint8_t> selection(lanes_);
  for (int lane = 0; lane < lanes_; ++lane) selection[lane] = static_cast<std::uint8_t>(source(lane));
  return builder_.shuffle(vector, vector, std::move(selection));
}

Value BundleAccesses::exchange(const Bundled& values, const Bundled& sources) {
  const DType type = values.value.element();
  const auto [entry, is_new] = exchanges_.try_emplace(type);
  if (is_new) entry->second = builder_.declare({.space = Space::shared, .element = type, .count = lanes_});
  builder_.store(entry->second, builder_.integer({DType::i32}, 0), spread(values));
  return load(entry->second, sources, {}, {});
}

Value BundleAccesses::ballot(const Bundled& condition) {
  const Value own_bits = each_lane([&](int lane) { return builder_.constant({DType::u32}, Bits{1} << lane); });
  Value bits = where(spread(condition), own_bits, 0);
  for (int distance = lanes_ / 2; distance > 0; distance /= 2) {
    bits = bits | permute(bits, [&](int lane) { return lane ^ distance; });
  }
  return builder_.extract(bits, 0);
}

}  // namespace accy::kir
