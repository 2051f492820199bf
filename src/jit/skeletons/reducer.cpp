// Emits the steps of a reduction.
#include "jit/skeletons/reducer.hpp"

#include <algorithm>
#include <limits>

#include "jit/kir/lanes.hpp"

namespace accy::jit {
namespace {

using ir::Op;

/// The least or the greatest value of a type.
Value extreme(kir::Builder& builder, kir::Type type, bool greatest) {
  if (is_float(type.element)) return builder.real(type, (greatest ? 1 : -1) * std::numeric_limits<double>::infinity());
  const Bits least = is_signed(type.element) ? Bits{1} << (8 * size_of(type.element) - 1) : 0;
  return builder.integer(type, static_cast<std::int64_t>(greatest ? least - 1 : least));
}

}  // namespace

Partial each_part(const Partial& partial, const std::function<Value(Value)>& change) {
  Partial changed;
  for (const Value part : partial) changed.push_back(change(part));
  return changed;
}

Partial add_with_error(const Partial& total, Value more) {
  const Value corrected = more - total[1];
  const Value sum = total[0] + corrected;
  const Value error = (sum - total[0]) - corrected;
  // Once the sum is not finite its error means nothing, and would turn an infinity into NaN.
  const Value finite = more.builder->compute(Op::abs, {error}) < std::numeric_limits<double>::infinity();
  return {sum, where(finite, error, 0)};
}

Reducer::Reducer(Frame& frame, TermId term)
    : frame_(frame),
      term_(term),
      op_(frame.stage[term].op),
      type_(frame.stage[frame.stage[term].operands[0]].dtype),
      searches_(op_ == Op::argmax || op_ == Op::argmin),
      compensated_(frame.schedule.compensated && op_ == Op::add && is_float(type_)) {}

Partial Reducer::identity(int lanes) const {
  kir::Builder& builder = frame_.builder;
  const kir::Type type{type_, lanes};
  if (searches_) return {extreme(builder, type, op_ == Op::argmin), extreme(builder, {frame_.lane_type, lanes}, true)};
  if (op_ == Op::maximum || op_ == Op::minimum) return {extreme(builder, type, op_ == Op::minimum)};
  return {builder.integer(type, op_ == Op::multiply ? 1 : op_ == Op::bit_and ? -1 : 0)};
}

Partial Reducer::element(Scope& scope, Value valid) const {
  const Term& term = frame_.stage[term_];
  Partial parts{scope.value(term.operands[0])};
  if (searches_) parts.push_back(scope.position(term.operands[1]));
  return or_identity(each_part(parts, [&](Value part) { return frame_.builder.splat(part, scope.lanes()); }), valid);
}

bool Reducer::sums_products() const {
  const Term& element = frame_.stage[frame_.stage[term_].operands[0]];
  return op_ == Op::add && is_float(type_) && element.kind == TermKind::compute && element.op == Op::multiply &&
         element.math != Math::exact;
}

Partial Reducer::take(const Partial& so_far, Scope& scope, Value valid) const {
  if (valid || !sums_products()) return combine(so_far, element(scope, valid));
  const Term& product = frame_.stage[frame_.stage[term_].operands[0]];
  return {frame_.builder.compute(
      Op::fma, {scope.value(product.operands[0]), scope.value(product.operands[1]), so_far[0]}, product.math)};
}

Partial Reducer::or_identity(const Partial& partial, Value valid) const {
  if (!valid) return partial;
  Partial chosen = identity(partial[0].lanes());
  for (std::size_t k = 0; k < chosen.size(); ++k) chosen[k] = where(valid, partial[k], chosen[k]);
  return chosen;
}

Partial Reducer::combine(const Partial& a, const Partial& b) const {
  if (!searches_) return {frame_.builder.compute(op_, {a[0], b[0]})};
  const Value earlier = b[1] < a[1];
  Value take = (op_ == Op::argmax ? a[0] < b[0] : b[0] < a[0]) | (equal(a[0], b[0]) & earlier);
  if (is_float(type_)) take = take | (not_equal(b[0], b[0]) & (equal(a[0], a[0]) | earlier));
  return {where(take, b[0], a[0]), where(take, b[1], a[1])};
}

Partial Reducer::combine(std::vector<Partial> partials) const {
  for (std::size_t next = 0; next + 1 < partials.size(); next += 2) {
    partials.push_back(combine(partials[next], partials[next + 1]));
  }
  return partials.back();
}

Partial Reducer::over(std::vector<Chunk>& chunks, int lanes) const {
  std::vector<Partial> partials;
  partials.reserve(chunks.size());
  for (Chunk& chunk : chunks) partials.push_back(or_identity(narrow(element(chunk.scope), lanes), chunk.valid));
  return combine(std::move(partials));
}

Partial Reducer::narrow(Partial partial, int lanes) const {
  while (partial[0].lanes() > lanes) {
    const Partial low = each_part(partial, [](Value part) { return half_of(part, 0); });
    partial = combine(low, each_part(partial, [](Value part) { return half_of(part, 1); }));
  }
  return partial;
}

Value Reducer::result(const Partial& partial) const {
  return searches_ ? frame_.builder.cast(partial[1], DType::i64) : partial[0];
}

Partial Reducer::start_total(int lanes) const {
  const Partial start = identity(lanes);
  return compensated_ ? Partial{start[0], start[0]} : start;
}

Partial Reducer::add_to_total(const Partial& total, const Partial& more) const {
  return compensated_ ? add_with_error(total, more[0]) : combine(total, more);
}

Partial Reducer::finish_total(const Partial& total) const {
  return compensated_ ? Partial{total[0] - total[1]} : total;
}

std::vector<Reducer> reducers_of(Frame& frame, int phase) {
  std::vector<Reducer> reducers;
  for (const TermId term : frame.stage.reductions(phase)) reducers.emplace_back(frame, term);
  return reducers;
}

Carried::Carried(const Partial& initial) {
  for (const Value part : initial) locals_.push_back(part.builder->local(part));
}

Partial Carried::get() const {
  Partial partial;
  for (const kir::Local& local : locals_) partial.push_back(local.get());
  return partial;
}

void Carried::set(const Partial& partial) const {
  for (std::size_t k = 0; k < locals_.size(); ++k) locals_[k].set(partial[k]);
}

std::vector<Carried> carry(const std::vector<Reducer>& reducers,
                           const std::function<Partial(const Reducer&)>& initial) {
  std::vector<Carried> carried;
  carried.reserve(reducers.size());
  for (const Reducer& reducer : reducers) carried.emplace_back(initial(reducer));
  return carried;
}

PartialArray::PartialArray(Frame& frame, const Partial& like, std::int64_t count) : builder_(frame.builder) {
  for (const Value part : like) parts_.push_back(frame.scratch(part.element(), count));
}

kir::AccessHints PartialArray::aligned(kir::MemoryId part, int lanes) const {
  return {.alignment = std::min(lanes * size_of(builder_.kernel().memories[part].element), 16)};
}

Partial PartialArray::load(Value at, int lanes) const {
  Partial partial;
  for (const kir::MemoryId part : parts_) partial.push_back(builder_.load(part, at, lanes, {}, aligned(part, lanes)));
  return partial;
}

void PartialArray::store(Value at, const Partial& partial) const {
  for (std::size_t k = 0; k < parts_.size(); ++k) {
    builder_.store(parts_[k], at, partial[k], {}, aligned(parts_[k], partial[k].lanes()));
  }
}

}  // namespace accy::jit
