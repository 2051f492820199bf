// Interns terms, and does the linear algebra of positions.
#include "jit/plan/terms.hpp"

#include <algorithm>

#include <boost/container_hash/hash.hpp>

#include "jit/text.hpp"

namespace accy::jit {

TermId Terms::add(Term term) {
  term.axes = term.kind == TermKind::variable ? axis_bit(term.payload) : 0;
  term.phase = 0;
  term.levels = term.kind == TermKind::parameter ? std::uint64_t{1} << term.level : 0;
  std::size_t hash = term.payload;
  boost::hash_combine(hash, static_cast<int>(term.op));
  boost::hash_combine(hash, term.amount.value);
  term.for_each_input([&](TermId input) {
    term.axes |= stage_[input].axes;
    term.levels |= stage_[input].levels;
    term.phase = std::max(term.phase, stage_[input].phase);
    boost::hash_combine(hash, input);
  });
  const bool attends = term.kind == TermKind::attention;
  if (term.kind == TermKind::loop || term.kind == TermKind::scan || attends)
    term.levels &= ~(std::uint64_t{1} << term.level);
  if (term.kind == TermKind::reduce || term.kind == TermKind::scan || term.kind == TermKind::sort || attends) {
    const bool for_each_row = term.kind == TermKind::reduce || attends ||
                              (term.kind == TermKind::scan && ir::ScanKind(term.payload) == ir::ScanKind::total);
    term.axes = for_each_row ? term.axes & ~stage_.columns() : term.axes | stage_.columns();
    ++term.phase;
  }
  if (term.kind == TermKind::parameter) parameters_ = std::max(parameters_, term.payload + 1);

  const auto id = static_cast<TermId>(stage_.terms.size());
  const bool all_fixed =
      term.amount.fixed && std::ranges::all_of(term.summands, [](const Summand& s) { return s.factor.fixed; });
  if (all_fixed || fit_ == Fit::this_layout) {
    for (auto [entry, end] = known_terms_.equal_range(hash); entry != end; ++entry) {
      if (stage_[entry->second] == term) return entry->second;
    }
    known_terms_.emplace(hash, id);
  }
  intervals_.push_back(interval_of(stage_, term, intervals_));
  stage_.terms.push_back(std::move(term));
  return id;
}

TermId Terms::constant(DType dtype, Bits bits) { return add({.dtype = dtype, .payload = bits}); }

TermId Terms::reduce(ir::Op op, TermId element, TermId position) {
  return add({.kind = TermKind::reduce,
              .op = op,
              .dtype = position == no_term ? stage_[element].dtype : DType::i64,
              .operands = {element, position, no_term}});
}

TermId Terms::compute(ir::Op op, DType dtype, std::initializer_list<TermId> operands, Math math) {
  if (op == ir::Op::cast && stage_[*operands.begin()].dtype == dtype) return *operands.begin();
  Term term{.kind = TermKind::compute, .op = op, .dtype = dtype, .math = math};
  std::ranges::copy(operands, term.operands);
  return add(std::move(term));
}

TermId Terms::check(TermId holds, TermId index, Fault fault) {
  return add({.kind = TermKind::check,
              .dtype = DType::boolean,
              .operands = {holds, index, no_term},
              .payload = static_cast<std::uint64_t>(fault)});
}

TermId Terms::parameter(DType dtype, int level, TermId count) {
  return add({.kind = TermKind::parameter,
              .dtype = dtype,
              .operands = {count, no_term, no_term},
              .payload = parameters_,
              .level = level});
}

TermId Terms::project(TermId of, std::size_t result, DType dtype) {
  return add({.kind = TermKind::project, .dtype = dtype, .operands = {of, no_term, no_term}, .payload = result});
}

TermId Terms::new_axis(Size extent, bool reduced) {
  stage_.axes.push_back({known(extent, 1) ? Size{1} : extent, reduced});
  if (known(extent, 1)) return position({0});
  const TermId variable = add({.kind = TermKind::variable, .payload = stage_.axes.size() - 1});
  return position({0}, {{variable, {1}}});
}

TermId Terms::position(Size amount, std::span<const Summand> summands) {
  Term term{.kind = TermKind::position, .amount = amount};
  const auto include = [&](TermId atom, Size factor) {
    const auto at = std::ranges::lower_bound(term.summands, atom, {}, &Summand::atom);
    if (at != term.summands.end() && at->atom == atom) {
      at->factor = at->factor + factor;
    } else {
      term.summands.insert(at, {atom, factor});
    }
  };
  for (const auto& [atom, factor] : summands) {
    if (stage_[atom].kind != TermKind::position) {
      include(atom, factor);
      continue;
    }
    term.amount = term.amount + stage_[atom].amount * factor;
    for (const Summand& inner : stage_[atom].summands) include(inner.atom, inner.factor * factor);
  }
  const auto vanished = std::ranges::remove_if(term.summands, [&](const Summand& s) { return known(s.factor, 0); });
  term.summands.erase(vanished.begin(), vanished.end());
  for (Summand& summand : term.summands) {
    summand.factor.fixed = summand.factor.fixed || known(summand.factor, 1) || known(summand.factor, -1);
  }
  return add(std::move(term));
}

TermId Terms::linear(std::span<const TermId> index, std::span<const Size> shape) {
  SmallVector<Summand, max_rank> summands;
  Size stride{1};
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    summands.push_back({index[axis], stride});
    stride = stride * shape[axis];
  }
  stage_.reach = std::max(stage_.reach, stride.value);
  return position({0}, std::span(summands.data(), summands.size()));
}

std::vector<TermId> Terms::coordinates(TermId linear, std::span<const Size> shape) {
  std::vector<TermId> index(shape.size());
  TermId inner = linear;
  Size divisor{1};
  for (std::size_t axis = shape.size(); axis-- > 1;) {
    divisor = divisor * shape[axis];
    Term quotient{.kind = TermKind::quotient, .amount = {std::max<std::int64_t>(divisor.value, 1), divisor.fixed}};
    quotient.operands[0] = linear;
    const TermId outer = add(std::move(quotient));
    index[axis] = position({0}, {{inner, {1}}, {outer, Size{0} - shape[axis]}});
    inner = outer;
  }
  if (!shape.empty()) index[0] = position({0}, {{inner, {1}}});
  return index;
}

TermId Terms::bounded(TermId index, TermId extent, Bound bound) {
  const TermId atom = add(
      {.kind = TermKind::bounded, .operands = {index, extent, no_term}, .payload = static_cast<std::uint64_t>(bound)});
  return position({0}, {{atom, {1}}});
}

TermId Terms::opened(TermId index) {
  auto summands = stage_[index].summands;
  for (Summand& summand : summands) {
    const TermId inner = stage_.seen_through(summand.atom);
    if (inner != no_term && stage_[summand.atom].operands[1] == no_term) summand.atom = inner;
  }
  return position(stage_[index].amount, std::span(summands.data(), summands.size()));
}

TermId Terms::in_range(TermId index) {
  if (stage_[index].kind != TermKind::position) return bounded(index, no_term, Bound::none);
  index = opened(index);
  const bool is_shifted = stage_[index].amount != Size{0} && !stage_[index].summands.empty();
  return is_shifted ? bounded(index, no_term, Bound::none) : index;
}

Place Terms::place(const Layout& layout, const Index& index) {
  SmallVector<Summand, max_rank> summands;
  for (std::size_t axis = 0; axis < index.size(); ++axis) {
    if (known(layout.shape[axis], 1)) continue;
    Size stride = layout.strides[axis];
    if (fit_ == Fit::any_layout) stride = {layout.shape[axis].value == 1 ? 0 : stride.value, false};
    summands.push_back({index[axis], stride});
  }
  const Footprint bytes = layout.footprint();
  stage_.reach = std::max(stage_.reach, (bytes.end() - bytes.begin()) / size_of(layout.dtype));
  const int alignment = std::min(layout.alignment, alignment_of(layout.offset));
  return place(View{layout.origin, layout.offset, layout.dtype, alignment, layout.temporary},
               position({0}, std::span(summands.data(), summands.size())));
}

Place Terms::place(View view, TermId position) {
  if (Term rest = stage_[position]; rest.amount != Size{0}) {
    const std::int64_t bytes = rest.amount.value * size_of(view.dtype);
    view.offset += bytes;
    view.alignment = std::min(view.alignment, alignment_of(bytes));
    rest.amount = {0};
    position = add(std::move(rest));
  }
  if (fit_ == Fit::any_layout) view.alignment = size_of(view.dtype);
  auto found = fit_ == Fit::any_layout ? stage_.views.end() : std::ranges::find(stage_.views, view);
  if (found == stage_.views.end()) found = stage_.views.insert(found, view);
  return {static_cast<std::uint32_t>(found - stage_.views.begin()), position};
}

TermId Terms::load(Place place, TermId guard) {
  return add({.kind = TermKind::load,
              .dtype = stage_.views[place.view].dtype,
              .operands = {place.position, guard, no_term},
              .payload = place.view});
}

void TermCopier::replace_axis(std::size_t axis, TermId with) {
  for (TermId id = 0; id < from_.terms.size(); ++id) {
    if (from_[id].kind == TermKind::variable && from_[id].payload == axis) copies_[id] = with;
  }
}

TermId TermCopier::copy(TermId root) {
  // An explicit stack, since a chain of terms may be tens of thousands long.
  std::vector<TermId> pending{root};
  while (!pending.empty()) {
    const TermId id = pending.back();
    const std::size_t depth = pending.size();
    if (copies_[id] == no_term) {
      from_[id].for_each_input([&](TermId input) {
        if (copies_[input] == no_term) pending.insert(pending.begin() + static_cast<std::ptrdiff_t>(depth), input);
      });
    }
    if (pending.size() > depth) continue;
    pending.pop_back();
    if (copies_[id] != no_term) continue;

    Term term = from_[id];
    term.change_inputs([&](TermId input) { return copies_[input]; });
    if (term.kind == TermKind::position) {
      copies_[id] = to_.position(term.amount, std::span(term.summands.data(), term.summands.size()));
    } else if (term.kind == TermKind::load) {
      copies_[id] = to_.load(to_.place(from_.views[term.payload], term.operands[0]), term.operands[1]);
    } else {
      copies_[id] = to_.add(std::move(term));
    }
  }
  to_.stage().reach = std::max(to_.stage().reach, from_.reach);
  return copies_[root];
}

void TermCopier::copy(const Store& store) {
  Store copied{.position = store.position,
               .value = store.value,
               .accumulates = store.accumulates,
               .guard = store.guard,
               .extent = store.extent};
  copied.change_terms([&](TermId term) { return copy(term); });
  const Place place = to_.place(from_.views[store.view], copied.position);
  copied.view = place.view;
  copied.position = place.position;
  to_.stage().stores.push_back(copied);
}

}  // namespace accy::jit
