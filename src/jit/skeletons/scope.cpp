// Turns terms into kernel IR, choosing for each access between one element, a whole vector and a gather.
#include "jit/skeletons/scope.hpp"

#include <numeric>

#include "jit/text.hpp"

namespace accy::jit {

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
      mask_(parent.mask_) {
  along_[axis] = position;
}

Scope Scope::at(std::size_t axis, Value position) const { return {*this, axis, position}; }

Scope Scope::over(std::size_t axis, Value first, int lanes, Value mask) const {
  Scope inner(*this, axis, first);
  inner.vector_axis_ = axis;
  inner.lanes_ = lanes;
  inner.mask_ = mask;
  return inner;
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
    case TermKind::quotient:
      return frame_.divide(term.uniform ? address(term.operands[0]).first : position(term.operands[0]), term.amount);
    case TermKind::load: return load(term);
    case TermKind::compute: {
      if (term.op == ir::Op::cast) return builder.cast(find(term.operands[0]), term.dtype);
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
  Scope inner = at(piece_axis, along_[piece_axis]);
  inner.lanes_ = 1;
  inner.mask_ = {};
  for (std::size_t k = 0; k < left.size(); ++k) {
    inner.define(parts.left[k], left[k]);
    inner.define(parts.right[k], right[k]);
    inner.lanes_ = std::max({inner.lanes_, left[k].lanes(), right[k].lanes()});
  }
  std::vector<Value> results;
  for (const TermId result : parts.combined) results.push_back(frame_.builder.splat(inner.value(result), inner.lanes_));
  return results;
}

Scope::Address Scope::address(TermId position) {
  kir::Builder& builder = frame_.builder;
  const Term& term = frame_.stage[position];
  Address address{frame_.size(term.amount)};
  const auto vary = [&](Value by, Size factor) {
    by = by * frame_.size(factor, frame_.lane_type);
    address.varying = address.varying ? address.varying + by : by;
  };
  for (const auto& [id, factor] : term.summands) {
    const Term& atom = frame_.stage[id];
    const bool is_axis = atom.kind == TermKind::variable;
    const Value at = is_axis ? along_[atom.payload] : value(id);
    if (at.lanes() > 1) {
      vary(builder.cast(at, frame_.lane_type), factor);
      continue;
    }
    address.first = address.first + builder.cast(at, frame_.index_type) * frame_.size(factor);
    if (!is_axis || atom.payload != vector_axis_ || lanes_ == 1) continue;
    if (factor == Size{1}) {
      address.ramp = true;
    } else {
      vary(builder.iota({frame_.lane_type, lanes_}), factor);
    }
  }
  return address;
}

Value Scope::spread(const Address& address) {
  if (!address.ramp && !address.varying) return address.first;
  Value all = frame_.builder.cast(address.first, frame_.lane_type);
  if (address.ramp) all = all + frame_.builder.iota({frame_.lane_type, lanes_});
  return address.varying ? all + address.varying : all;
}

Value Scope::position(TermId term) {
  const bool is_sum = frame_.stage[term].kind == TermKind::position;
  return frame_.builder.cast(is_sum ? spread(address(term)) : value(term), frame_.lane_type);
}

Value Scope::consecutive(TermId position) {
  const Address found = address(position);
  return found.ramp && !found.varying ? found.first : Value{};
}

Value Scope::load(const Term& term) {
  kir::Builder& builder = frame_.builder;
  const auto memory = static_cast<kir::MemoryId>(term.payload);
  const TermId position = term.operands[0];
  const Address from = address(position);
  if (!from.varying) {
    return from.ramp ? builder.load(memory, from.first, lanes_, mask_, {.alignment = term.alignment})
                     : builder.load(memory, from.first);
  }
  if (!mask_ && frame_.stage.factor(position, vector_axis_) == Size{-1} &&
      !has_axis(frame_.stage.uneven_axes(position), vector_axis_)) {
    const Value backwards = builder.load(memory, from.first - (lanes_ - 1), lanes_);
    std::vector<std::uint8_t> reversal(lanes_);
    std::iota(reversal.rbegin(), reversal.rend(), 0);
    return builder.shuffle(backwards, backwards, std::move(reversal));
  }
  return builder.gather(memory, spread(from), mask_);
}

void Scope::hoist(int phases) {
  for (TermId id = 0; id < frame_.stage.terms.size(); ++id) {
    const Term& term = frame_.stage[id];
    const bool has_value = term.levels == 0 && term.kind != TermKind::variable && term.kind != TermKind::position &&
                           term.kind != TermKind::reduce && term.kind != TermKind::scan &&
                           term.kind != TermKind::sort && term.kind != TermKind::loop;
    // What follows from a reduction belongs to the scope that defines it, even if it is the same for every row.
    const bool in_reach = term.phase == 0 || has_axis(bound_, row_axis);
    if (has_value && in_reach && (term.axes & ~bound_) == 0 && term.phase <= phases) value(id);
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
    if (to.varying) {
      builder.scatter(store->view, spread(to), value, mask_);
    } else {
      // Only the whole vectors of a peeled row are aligned.
      const kir::AccessHints hints =
          mask_ || !to.ramp ? kir::AccessHints{} : kir::AccessHints{store->alignment, store->streaming};
      builder.store(store->view, to.first, builder.splat(value, lanes_), mask_, hints);
    }
  }
}

}  // namespace accy::jit
