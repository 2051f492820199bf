// Emits the steps of a scan.
#include "jit/skeletons/scanner.hpp"

namespace accy::jit {
namespace {

Value every_other_lane(Value vector, int first) {
  std::vector<std::uint8_t> lanes(vector.lanes() / 2);
  for (std::size_t k = 0; k < lanes.size(); ++k) lanes[k] = first + 2 * k;
  return vector.builder->shuffle(vector, vector, std::move(lanes));
}

Partial values_in(Scope& scope, std::span<const TermId> terms, int lanes) {
  Partial parts;
  for (const TermId term : terms) {
    const Value part = scope.value(term);
    parts.push_back(part.builder->splat(part, lanes));
  }
  return parts;
}

}  // namespace

Partial choose(Value condition, const Partial& a, const Partial& b) {
  Partial chosen;
  for (std::size_t k = 0; k < a.size(); ++k) chosen.push_back(where(condition, a[k], b[k]));
  return chosen;
}

Scanner::Scanner(Frame& frame, Scope& group)
    : frame_(frame), group_(group), term_(frame.stage.find(TermKind::scan)), parts_(frame.stage[term_]) {
  group.hoist(0);
  if (frame.schedule.compensated) compensated_ = float_sums(frame.stage);
}

Partial Scanner::identity(int lanes) const { return values_in(group_, parts_.identities, lanes); }

Partial Scanner::element(Scope& scope) const { return values_in(scope, parts_.elements, scope.lanes()); }

Partial Scanner::or_identity(const Partial& partial, Value valid) const {
  return valid ? choose(valid, partial, identity(partial[0].lanes())) : partial;
}

Partial Scanner::combine(const Partial& left, const Partial& right) const { return group_.apply(term_, left, right); }

Partial Scanner::narrow(Partial partial) const {
  while (partial[0].lanes() > 1) {
    const Partial left = each_part(partial, [](Value part) { return every_other_lane(part, 0); });
    partial = combine(left, each_part(partial, [](Value part) { return every_other_lane(part, 1); }));
  }
  return partial;
}

void Scanner::define(Scope& scope, const Partial& result) const {
  for (const TermId projection : frame_.stage.projections(term_))
    scope.define(projection, result[frame_.stage[projection].payload]);
}

void Scanner::store(Scope& scope, const Partial& result) const {
  define(scope, result);
  scope.write(scope.compute_stores(stores_per_column()));
}

void Scanner::advance(Scope& scope, const Carried& so_far, const Partial& before) const {
  const Partial without = so_far.get();
  const Partial with = combine(without, element(scope));
  so_far.set(with);
  if (kind() == ir::ScanKind::total) return;
  const Partial& result = kind() == ir::ScanKind::exclusive ? without : with;
  store(scope, before.empty() ? result : combine(before, result));
}

Partial Scanner::start_total(int lanes) const {
  Partial total = identity(lanes);
  for (const std::size_t part : compensated_) total.push_back(constant_like(total[part], 0));
  return total;
}

Partial Scanner::add_to_total(const Partial& total, const Partial& more) const {
  return with_errors(combine(finish_total(total), more), total, more);
}

Partial Scanner::add_before_total(const Partial& more, const Partial& total) const {
  return with_errors(combine(more, finish_total(total)), total, more);
}

Partial Scanner::with_errors(Partial sum, const Partial& total, const Partial& more) const {
  for (const std::size_t part : compensated_) {
    const Partial exact = add_with_error({total[part], total[sum.size()]}, more[part]);
    sum[part] = exact[0];
    sum.push_back(exact[1]);
  }
  return sum;
}

/// An error is below half a unit in the last place of its sum, so it counts only when more is added.
Partial Scanner::finish_total(Partial total) const {
  total.resize(parts_.elements.size());
  return total;
}

}  // namespace accy::jit
