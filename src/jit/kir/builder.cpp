// Appends instructions, and keeps track of which values are visible.
#include "jit/kir/builder.hpp"

#include <algorithm>
#include <utility>

#include <accy/ir/fold.hpp>

namespace accy::kir {
namespace {

std::size_t hash_of(const Instruction& instruction) {
  std::size_t hash = instruction.payload;
  const auto mix = [&](std::size_t part) { hash = (hash ^ (hash >> 29U) ^ part) * 0x9e3779b97f4a7c15ULL; };
  mix(static_cast<std::size_t>(instruction.kind) << 8U | static_cast<std::size_t>(instruction.op));
  mix(static_cast<std::size_t>(instruction.type.lanes) << 8U | static_cast<std::size_t>(instruction.type.element));
  for (const ValueId operand : instruction.operands) mix(operand);
  return hash;
}

/// A simpler value for an integer `op` of two operands, when one of them is a constant.
Value simplify_binary(Op op, Value a, Value b) {
  const bool commutes =
      op == Op::add || op == Op::multiply || op == Op::bit_and || op == Op::bit_or || op == Op::bit_xor;
  if (commutes && a.constant()) std::swap(a, b);
  const auto bits = b.constant();
  if (!bits) return {};
  const bool ones = *bits == integer_bits(b.element(), -1);
  switch (op) {
    case Op::add:
    case Op::subtract:
    case Op::bit_xor:
    case Op::shift_left:
    case Op::shift_right: return *bits == 0 ? a : Value{};
    case Op::multiply: return *bits == 0 ? b : *bits == 1 ? a : Value{};
    case Op::divide: return *bits == 1 ? a : Value{};
    case Op::bit_and: return *bits == 0 ? b : ones ? a : Value{};
    case Op::bit_or: return *bits == 0 ? a : ones ? b : Value{};
    default: return {};
  }
}

Value simplify_compute(Builder& builder, const Instruction& instruction) {
  const auto operand = [&](std::size_t k) { return Value{&builder, instruction.operands[k]}; };
  const Op op = instruction.op;
  if (op == Op::where) {
    if (instruction.operands[1] == instruction.operands[2]) return operand(1);
    const auto condition = operand(0).constant();
    return condition ? operand(*condition != 0 ? 1 : 2) : Value{};
  }
  if ((op == Op::cast || op == Op::bit_cast) && operand(0).type() == instruction.type) return operand(0);
  if (op == Op::bit_cast && operand(0).constant()) return builder.constant(instruction.type, *operand(0).constant());
  if (is_float(instruction.type.element) || is_float(operand(0).element())) return {};

  Bits bits[3] = {};
  for (std::size_t k = 0; k < instruction.operands.size(); ++k) {
    const auto known = operand(k).constant();
    if (!known) return instruction.operands.size() == 2 ? simplify_binary(op, operand(0), operand(1)) : Value{};
    bits[k] = *known;
  }
  return builder.constant(instruction.type, ir::fold_integer(op, instruction.type.element, operand(0).element(),
                                                             bits[0], bits[1], bits[2]));
}

/// An existing or constant value equal to the instruction's, if there is an obvious one.
Value simplify(Builder& builder, const Instruction& instruction) {
  if (instruction.kind == Kind::compute) return simplify_compute(builder, instruction);
  if (instruction.kind != Kind::splat && instruction.kind != Kind::extract) return {};
  const Value source{&builder, instruction.operands[0]};
  if (source.type() == instruction.type) return source;
  if (const auto bits = source.constant()) return builder.constant(instruction.type, *bits);
  if (instruction.kind == Kind::splat) return {};
  switch (builder[source].kind) {
    case Kind::splat: return {&builder, builder[source].operands[0]};
    case Kind::pack: return {&builder, builder[source].operands[instruction.payload]};
    case Kind::iota: return builder.integer(instruction.type, static_cast<std::int64_t>(instruction.payload));
    default: return {};
  }
}

/// A mask that is known to be set is no mask.
Value needed(Value mask, int lanes) {
  return !mask || mask.constant() == Bits{1} ? Value{} : mask.builder->splat(mask, lanes);
}

}  // namespace

std::optional<Bits> Value::constant() const {
  const Instruction& instruction = (*builder)[*this];
  return instruction.kind == Kind::constant ? std::optional(instruction.payload) : std::nullopt;
}

Value Local::get() const {
  return declaration.builder->append({.kind = Kind::get, .type = declaration.type(), .operands = {declaration.id}});
}

void Local::set(Value value) const {
  value = declaration.builder->splat(value, declaration.lanes());
  declaration.builder->append({.kind = Kind::set, .type = value.type(), .operands = {declaration.id, value.id}});
}

Value Builder::append(Instruction instruction) {
  if (const Value simpler = simplify(*this, instruction)) return simpler;
  const auto id = static_cast<ValueId>(kernel_.code.size());
  const Kind kind = instruction.kind;
  if (is_pure(kind)) {
    const std::size_t hash = hash_of(instruction);
    for (auto [entry, end] = pure_.equal_range(hash); entry != end; ++entry) {
      if (kernel_.code[entry->second] != instruction) continue;
      if (!visible({this, entry->second})) {
        pure_.erase(entry);
        break;
      }
      return {this, entry->second};
    }
    pure_.emplace(hash, id);
  }
  if (closes_block(kind)) {
    open_[nesting_.back()] = 0;
    nesting_.pop_back();
  }
  block_of_.push_back(nesting_.back());
  if (opens_block(kind)) {
    nesting_.push_back(static_cast<std::uint32_t>(open_.size()));
    open_.push_back(1);
  }
  kernel_.code.push_back(std::move(instruction));
  return {this, id};
}

Value Builder::add(Kind kind, Type type, std::initializer_list<Value> operands, std::uint64_t payload) {
  Instruction instruction{.kind = kind, .type = type, .payload = payload};
  for (const Value operand : operands) instruction.operands.push_back(operand.id);
  return append(std::move(instruction));
}

Value Builder::access(Kind kind, Type type, MemoryId memory, std::initializer_list<Value> operands, AccessHints hints) {
  Instruction instruction{.kind = kind, .streaming = hints.streaming, .type = type, .memory = memory};
  instruction.payload = std::max(hints.alignment, size_of(type.element));
  for (const Value operand : operands) {
    if (operand) instruction.operands.push_back(operand.id);
  }
  return append(std::move(instruction));
}

Value Builder::constant(Type type, Bits bits) { return add(Kind::constant, type, {}, bits); }

Value Builder::integer(Type type, std::int64_t value) {
  return is_float(type.element) ? real(type, static_cast<double>(value))
                                : constant(type, integer_bits(type.element, value));
}

Value Builder::real(Type type, double value) {
  return is_float(type.element) ? constant(type, float_bits(type.element, value))
                                : integer(type, static_cast<std::int64_t>(value));
}

Value Builder::argument(DType type, std::uint32_t word) {
  kernel_.argument_words = std::max(kernel_.argument_words, word + 1);
  return add(Kind::argument, {type}, {}, word);
}

Value Builder::compute(Op op, std::span<const Value> operands, Math math, bool unchecked) {
  int lanes = 1;
  for (const Value operand : operands) lanes = std::max(lanes, operand.lanes());
  const DType element = operands.back().element();
  Instruction instruction{.kind = Kind::compute,
                          .op = op,
                          .math = is_float(element) ? math : Math::exact,
                          .unchecked = unchecked,
                          .type = {info(op).op_class == ir::OpClass::predicate ? DType::boolean : element, lanes}};
  for (const Value operand : operands) instruction.operands.push_back(splat(operand, lanes).id);
  return append(std::move(instruction));
}

Value Builder::cast(Value value, DType to, bool unchecked) {
  return append({.kind = Kind::compute,
                 .op = Op::cast,
                 .unchecked = unchecked,
                 .type = value.type().with(to),
                 .operands = {value.id}});
}

Value Builder::bit_cast(Value value, DType to) {
  return append({.kind = Kind::compute, .op = Op::bit_cast, .type = value.type().with(to), .operands = {value.id}});
}

Value Builder::splat(Value value, int lanes) {
  return value.lanes() == lanes ? value : add(Kind::splat, {value.element(), lanes}, {value});
}

Value Builder::iota(Type type) { return type.lanes == 1 ? integer(type, 0) : add(Kind::iota, type, {}); }

Value Builder::extract(Value vector, int lane) { return add(Kind::extract, vector.type().scalar(), {vector}, lane); }

Value Builder::pack(std::span<const Value> scalars) {
  if (scalars.size() == 1) return scalars[0];
  Instruction instruction{.kind = Kind::pack, .type = {scalars[0].element(), static_cast<int>(scalars.size())}};
  for (const Value scalar : scalars) instruction.operands.push_back(scalar.id);
  return append(std::move(instruction));
}

Value Builder::shuffle(Value a, Value b, std::vector<std::uint8_t> selection) {
  if (selection.size() == 1) return extract(selection[0] < a.lanes() ? a : b, selection[0] % a.lanes());
  const Type type{a.element(), static_cast<int>(selection.size())};
  return append({.kind = Kind::shuffle, .type = type, .operands = {a.id, b.id}, .selection = std::move(selection)});
}

Value Builder::any_lane(Value mask) { return mask.lanes() == 1 ? mask : add(Kind::any_lane, {}, {mask}); }

MemoryId Builder::declare(const Memory& memory) {
  if (memory.space == Space::global) kernel_.argument_words = std::max(kernel_.argument_words, memory.word + 1);
  kernel_.memories.push_back(memory);
  return static_cast<MemoryId>(kernel_.memories.size() - 1);
}

Value Builder::load(MemoryId memory, Value index, int lanes, Value mask, AccessHints hints) {
  return access(Kind::load, {kernel_.memories[memory].element, lanes}, memory, {index, needed(mask, lanes)}, hints);
}

void Builder::store(MemoryId memory, Value index, Value value, Value mask, AccessHints hints) {
  access(Kind::store, value.type(), memory, {index, value, needed(mask, value.lanes())}, hints);
}

Value Builder::gather(MemoryId memory, Value indices, Value mask) {
  if (indices.lanes() == 1) return load(memory, indices, 1, mask);
  const Type type = indices.type().with(kernel_.memories[memory].element);
  return access(Kind::gather, type, memory, {indices, needed(mask, type.lanes)});
}

void Builder::scatter(MemoryId memory, Value indices, Value value, Value mask) {
  if (indices.lanes() == 1) return store(memory, indices, value, mask);
  value = splat(value, indices.lanes());
  access(Kind::scatter, value.type(), memory, {indices, value, needed(mask, value.lanes())});
}

void Builder::prefetch(MemoryId memory, Value index, CacheLevel level) {
  append({.kind = Kind::prefetch,
          .type = {kernel_.memories[memory].element},
          .memory = memory,
          .payload = static_cast<std::uint64_t>(level),
          .operands = {index.id}});
}

Value Builder::atomic(Op op, MemoryId memory, Value index, Value value) {
  return append(
      {.kind = Kind::atomic, .op = op, .type = value.type(), .memory = memory, .operands = {index.id, value.id}});
}

Value Builder::compare_exchange(MemoryId memory, Value index, Value expected, Value desired) {
  return access(Kind::compare_exchange, desired.type(), memory, {index, expected, desired});
}

Local Builder::local(Value initial) { return {add(Kind::local, initial.type(), {initial})}; }

void Builder::if_(Value condition, const Block& then, const Block& otherwise) {
  if (const auto known = condition.constant()) {
    if (const Block& taken = *known != 0 ? then : otherwise) taken();
    return;
  }
  add(Kind::if_begin, {}, {condition});
  then();
  if (otherwise) {
    add(Kind::if_else, {}, {});
    otherwise();
  }
  add(Kind::if_end, {}, {});
}

void Builder::if_rarely(Value condition, const Block& then) {
  if (condition.constant()) return if_(condition, then);
  add(Kind::if_begin, {}, {condition}, rarely);
  then();
  add(Kind::if_end, {}, {});
}

void Builder::while_(const std::function<Value()>& condition, const Block& body) {
  add(Kind::loop_begin, {}, {});
  add(Kind::loop_while, {}, {condition()});
  body();
  add(Kind::loop_end, {}, {});
}

void Builder::for_(Value begin, Value end, Value step, const std::function<void(Value)>& body) {
  if (begin.constant() && end.constant() && step.constant()) {
    if ((begin < end).constant() == Bits{0}) return;
    if ((begin + step < end).constant() == Bits{0}) return body(begin);
  }
  const Local counter = local(begin);
  Value position;
  while_([&] { return (position = counter.get()) < end; },
         [&] {
           body(position);
           counter.set(position + step);
         });
}

Value Builder::group_id() { return add(Kind::group_id, {DType::i32}, {}); }
Value Builder::thread_id() { return add(Kind::thread_id, {DType::i32}, {}); }
void Builder::barrier() { add(Kind::barrier, {}, {}); }
Value Builder::shuffle_xor(Value value, int distance) {
  return add(Kind::shuffle_xor, value.type(), {value}, distance);
}
Value Builder::shuffle_from(Value value, Value place) { return add(Kind::shuffle_from, value.type(), {value, place}); }
Value Builder::ballot(Value condition) { return add(Kind::ballot, {DType::u32}, {condition}); }

}  // namespace accy::kir
