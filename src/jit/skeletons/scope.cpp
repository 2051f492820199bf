// Turns terms into kernel IR, choosing for each access between one element, a whole vector and a gather.
#include "jit/skeletons/scope.hpp"

#include <numeric>

#include "jit/kir/lower.hpp"
#include "jit/schedule/accesses.hpp"
#include "jit/text.hpp"

namespace accy::jit {
namespace {

/// The steps of an unrolled loop then share one address, and differ in an offset that costs no instruction.
std::pair<Value, std::int64_t> without_constant(Value position) {
  const kir::Instruction& sum = (*position.builder)[position];
  if (sum.kind != kir::Kind::compute || sum.op != ir::Op::add || position.lanes() > 1) return {position, 0};
  const auto bits = Value{position.builder, sum.operands[1]}.constant();
  if (!bits) return {position, 0};
  return {{position.builder, sum.operands[0]}, integer_value(position.element(), *bits)};
}

}  // namespace

Scope::Scope(Frame& frame, const Share& share) : frame_(frame), bound_(axis_bit(batch_axis) | axis_bit(piece_axis)) {
  along_[batch_axis] = share.batch;
  along_[piece_axis] = share.piece;
}

Scope::Scope(const Scope& parent, std::size_t axis, Value position)
    : frame_(parent.frame_),
      parent_(&parent),
      along_(parent.along_),
      bound_(parent.bound_ | axis_bit(axis)),
      vector_axis_(parent.vector_axis_),
      lanes_(parent.lanes_),
      lane_step_(parent.lane_step_),
      mask_(parent.mask_) {
  along_[axis] = position;
}

Scope Scope::at(std::size_t axis, Value position) const { return {*this, axis, position}; }

Scope Scope::over(std::size_t axis, Value first, int lanes, Value mask, int step) const {
  Scope inner(*this, axis, first);
  inner.lane_step_ = step;
  inner.vector_axis_ = axis;
  inner.lanes_ = lanes;
  inner.mask_ = mask;
  return inner;
}

std::vector<Scope> Scope::along_run(Value first, int count) const {
  std::vector<Scope> scopes;
  scopes.reserve(count);
  for (int k = 0; k < count; ++k) scopes.push_back(at(column_axis, first + k));
  for (TermId id = 0; count > 1 && id < frame_.stage.terms.size(); ++id) {
    const Term& term = frame_.stage[id];
    if (term.kind != TermKind::load || !is_run(frame_.stage, term)) continue;
    const Address from = scopes.front().address(term.operands[0]);
    if (!from.is_scalar()) continue;
    const Value run = frame_.builder.load(static_cast<kir::MemoryId>(term.payload), scopes.front().start(from), count,
                                          {}, {.alignment = term.alignment});
    for (int k = 0; k < count; ++k) scopes[k].define(id, frame_.builder.extract(run, k));
  }
  return scopes;
}

Value Scope::find(TermId term) const {
  for (const Scope* scope = this; scope != nullptr; scope = scope->parent_) {
    const auto found = scope->values_.find(term);
    if (found != scope->values_.end() && frame_.builder.visible(found->second)) return found->second;
  }
  return {};
}

Value Scope::value(TermId root) {
  // An explicit stack, since a chain of terms may be tens of thousands long.
  std::vector<TermId> pending{root};
  while (!pending.empty()) {
    const TermId id = pending.back();
    const Term& term = frame_.stage[id];
    if (find(id)) {
      pending.pop_back();
      continue;
    }
    for (int k = 3; term.kind == TermKind::compute && k-- > 0;) {
      if (term.operands[k] != no_term && !find(term.operands[k])) pending.push_back(term.operands[k]);
    }
    if (pending.back() == id) define(id, evaluate(id));
  }
  return find(root);
}

Value Scope::evaluate(TermId id) {
  kir::Builder& builder = frame_.builder;
  const Term& term = frame_.stage[id];
  switch (term.kind) {
    case TermKind::constant: return builder.constant({term.dtype}, term.payload);
    case TermKind::scalar: return builder.argument(term.dtype, static_cast<std::uint32_t>(term.payload));
    case TermKind::position:
      return term.summands.empty() ? frame_.size(term.amount, DType::i64) : builder.cast(position(id), DType::i64);
    case TermKind::quotient: {
      if (!term.uniform) return frame_.divide(position(term.operands[0]), term.amount);
      const Address lanes = address(term.operands[0]);
      return frame_.divide(lanes.first + lanes.offset, term.amount);
    }
    case TermKind::load: return load(term);
    case TermKind::bounded:
    case TermKind::inside: return bounded(term);
    case TermKind::check: {
      const Value holds = value(term.operands[0]);
      frame_.faults->report(Fault(term.payload), kir::both(mask_, ~holds), value(term.operands[1]));
      return holds;
    }
    case TermKind::project:
      if (frame_.stage[term.operands[0]].kind != TermKind::loop) break;
      run_loop(term.operands[0]);
      return find(id);
    case TermKind::compute: {
      if (term.op == ir::Op::cast) {
        // A position converts faster from its own type than by way of i64.
        const Term& source = frame_.stage[term.operands[0]];
        const bool moves = source.kind == TermKind::position && !source.summands.empty();
        return builder.cast(moves ? position(term.operands[0]) : find(term.operands[0]), term.dtype);
      }
      if (term.op == ir::Op::bit_cast) return builder.bit_cast(find(term.operands[0]), term.dtype);
      boost::container::static_vector<Value, 3> operands;
      term.for_each_input([&](TermId operand) { operands.push_back(find(operand)); });
      return builder.compute(term.op, std::span(operands.data(), operands.size()), term.math);
    }
    default: break;
  }
  fail(ErrorCode::internal, "term ", id, " is used before its loop has given it a value");
}

std::vector<Value> Scope::apply(TermId scan, std::span<const Value> left, std::span<const Value> right) {
  const ScanParts parts(frame_.stage[scan]);
  Scope inner = under({});
  inner.lanes_ = 1;
  for (std::size_t k = 0; k < left.size(); ++k) {
    inner.define(parts.left[k], left[k]);
    inner.define(parts.right[k], right[k]);
    inner.lanes_ = std::max({inner.lanes_, left[k].lanes(), right[k].lanes()});
  }
  std::vector<Value> results;
  for (const TermId result : parts.combined) results.push_back(frame_.builder.splat(inner.value(result), inner.lanes_));
  return results;
}

/// An index that may not fit the type of positions is compared in 64 bits, and only then narrowed.
Value Scope::bounded(const Term& term) {
  kir::Builder& builder = frame_.builder;
  const bool is_position = frame_.stage[term.operands[0]].kind == TermKind::position;
  Value index = is_position ? position(term.operands[0]) : value(term.operands[0]);
  if (const Term& given = frame_.stage[term.operands[0]]; given.kind == TermKind::compute && given.op == ir::Op::cast) {
    const DType from = frame_.stage[given.operands[0]].dtype;
    if (from == DType::i32 || (is_integer(from) && size_of(from) < 4)) index = builder.cast(index, frame_.lane_type);
  }
  if (term.kind == TermKind::bounded && Bound(term.payload) == Bound::none)
    return builder.cast(index, frame_.lane_type);
  const Value extent = builder.cast(position(term.operands[1]), index.element());
  if (term.kind == TermKind::inside) {
    const DType plain = index.element() == DType::i32 ? DType::u32 : DType::u64;
    return builder.cast(index, plain) < builder.cast(extent, plain);
  }
  switch (Bound(term.payload)) {
    case Bound::wrap: index = builder.compute(ir::Op::remainder, {index, extent}); break;
    case Bound::wrap_once:
      index = where(index < 0, index + extent, where(index < extent, index, index - extent));
      break;
    default: index = maximum(minimum(index, extent - 1), 0); break;
  }
  return builder.cast(index, frame_.lane_type);
}

Scope::Address Scope::address(TermId position) {
  kir::Builder& builder = frame_.builder;
  const Term& term = frame_.stage[position];
  Address sum = term.amount.fixed ? Address{frame_.index(0), term.amount.value} : Address{frame_.size(term.amount)};
  const auto vary = [&](Value by, Size factor) {
    by = by * frame_.size(factor, frame_.lane_type);
    sum.varying = sum.varying ? sum.varying + by : by;
  };
  // What follows from the depth of a window is summed apart, so that a GPU thread's other columns can share that sum.
  const bool is_window = !frame_.schedule.runs_on_cores() && has_axis(frame_.stage.uneven_axes(position), depth_axis);
  Value in_window = frame_.index(0);
  for (const auto& [id, factor] : term.summands) {
    const Term& atom = frame_.stage[id];
    Value& first = is_window && atom.axes == axis_bit(depth_axis) ? in_window : sum.first;
    Address part{frame_.index(0)};
    if (atom.kind == TermKind::variable) {
      const auto [base, offset] = without_constant(along_[atom.payload]);
      part = {base, offset, atom.payload == vector_axis_ && lanes_ > 1 ? lane_step_ : 0};
    } else if (const TermId inner = frame_.stage.seen_through(id); inner != no_term) {
      part = address(inner);
    } else {
      part.first = value(id);
    }
    if (part.first.lanes() > 1) {
      vary(builder.cast(part.first, frame_.lane_type), factor);
      continue;
    }
    if (part.varying) vary(part.varying, factor);
    if (factor == Size{1}) {
      first = first + builder.cast(part.first, frame_.index_type);
      sum.offset += part.offset;
    } else {
      first = first + (builder.cast(part.first, frame_.index_type) + part.offset) * frame_.size(factor);
    }
    if (factor.fixed) {
      sum.ramp += part.ramp * factor.value;
    } else if (part.ramp != 0) {
      vary(builder.iota({frame_.lane_type, lanes_}) * part.ramp, factor);
    }
  }
  if (is_window) sum.first = sum.first + in_window;
  return sum;
}

/// The offset is added in 64 bits, where it can become part of the instruction that makes the access.
Value Scope::start(const Address& address) {
  return address.offset == 0 ? address.first : frame_.builder.cast(address.first, DType::i64) + address.offset;
}

Value Scope::spread(const Address& address) {
  if (address.is_scalar()) return address.first + address.offset;
  Value all = frame_.builder.cast(address.first + address.offset, frame_.lane_type);
  if (address.ramp != 0) all = all + frame_.builder.iota({frame_.lane_type, lanes_}) * address.ramp;
  return address.varying ? all + address.varying : all;
}

Value Scope::position(TermId term) {
  const bool is_sum = frame_.stage[term].kind == TermKind::position;
  return frame_.builder.cast(is_sum ? spread(address(term)) : value(term), frame_.lane_type);
}

Value Scope::consecutive(TermId position) {
  const Address found = address(position);
  return found.is_consecutive() ? found.first + found.offset : Value{};
}

Value Scope::load(const Term& term, bool streaming) {
  kir::Builder& builder = frame_.builder;
  const auto memory = static_cast<kir::MemoryId>(term.payload);
  const Address from = address(term.operands[0]);
  const Value guard = term.operands[1] == no_term ? Value{} : value(term.operands[1]);
  if (from.is_scalar() && (!guard || guard.lanes() == 1))
    return builder.load(memory, start(from), 1, guard, {.streaming = streaming});
  const Value mask = kir::both(mask_, guard);
  if (from.is_consecutive()) return builder.load(memory, start(from), lanes_, mask, {term.alignment, streaming});
  if (!mask && from.ramp == -1 && !from.varying) {
    const Value backwards = builder.load(memory, start(from) - (lanes_ - 1), lanes_);
    std::vector<std::uint8_t> reversal(lanes_);
    std::iota(reversal.rbegin(), reversal.rend(), 0);
    return builder.shuffle(backwards, backwards, std::move(reversal));
  }
  return builder.gather(memory, builder.splat(spread(from), lanes_), mask);
}

void Scope::hoist(int phases) {
  for (TermId id = 0; id < frame_.stage.terms.size(); ++id) {
    const Term& term = frame_.stage[id];
    const bool has_value = term.levels == 0 && term.kind != TermKind::variable && term.kind != TermKind::position &&
                           term.kind != TermKind::reduce && term.kind != TermKind::scan &&
                           term.kind != TermKind::sort && term.kind != TermKind::loop &&
                           term.kind != TermKind::attention;
    // What follows from a reduction belongs to the scope that defines it, even if it is the same for every row.
    const bool in_reach = term.phase == 0 || has_axis(bound_, row_axis);
    if (has_value && in_reach && (term.axes & ~bound_) == 0 && term.phase <= phases) value(id);
  }
}

void Scope::load_rows_for_last_time() {
  for (TermId id = 0; id < frame_.stage.terms.size(); ++id) {
    const Term& term = frame_.stage[id];
    const bool is_own = has_axis(term.axes, row_axis) && has_axis(term.axes, column_axis);
    if (term.kind == TermKind::load && is_own && term.levels == 0 && term.phase == 0) define(id, load(term, true));
  }
}

void Scope::fetch_lanes(kir::MemoryId view, TermId position, int bytes_ahead) {
  const Address first = address(position);
  if (first.varying || first.ramp < 1 || first.ramp > kir::widest_shuffled_stride) return;
  const int element = size_of(frame_.stage.views[view].dtype);
  for (int byte = 0; byte < first.ramp * lanes_ * element; byte += cache_line)
    frame_.builder.prefetch(view, frame_.builder.cast(start(first), DType::i64) + (bytes_ahead + byte) / element);
}

void Scope::prefetch(TermId load) {
  fetch_lanes(static_cast<kir::MemoryId>(frame_.stage[load].payload), frame_.stage[load].operands[0], 0);
}

void Scope::prefetch(Fetched which, int bytes_ahead) {
  const Stage& stage = frame_.stage;
  const auto fetch = [&](kir::MemoryId view, TermId position) {
    if (has_axis(stage[position].axes, column_axis) && stage.is_direct(position))
      fetch_lanes(view, position, bytes_ahead);
  };
  for (const Term& term : stage.terms) {
    if (term.kind == TermKind::load && term.levels == 0)
      fetch(static_cast<kir::MemoryId>(term.payload), term.operands[0]);
  }
  for (const Store& store : stage.stores) {
    if (which == Fetched::loads_and_stores && !store.streaming) fetch(store.view, store.position);
  }
}

StoreValues Scope::compute_stores(bool per_column) {
  StoreValues values;
  for (const Store& store : frame_.stage.stores) {
    if (has_axis(frame_.stage[store.position].axes, column_axis) == per_column)
      values.emplace_back(&store, value(store.value));
  }
  return values;
}

void Scope::write(const StoreValues& values) {
  kir::Builder& builder = frame_.builder;
  for (const auto& [store, value] : values) {
    const Address to = address(store->position);
    if (!to.is_scalar() && !to.is_consecutive()) {
      builder.scatter(store->view, spread(to), value, mask_);
    } else {
      // Only the whole vectors of a peeled row are aligned.
      const kir::AccessHints hints =
          mask_ || to.is_scalar() ? kir::AccessHints{} : kir::AccessHints{store->alignment, store->streaming};
      builder.store(store->view, start(to), builder.splat(value, lanes_), mask_, hints);
    }
  }
}

}  // namespace accy::jit
