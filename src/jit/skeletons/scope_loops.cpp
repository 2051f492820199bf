// Emits loop terms. Where lanes differ in how long they run, the loop goes on while any lane of the mask is active, and
// the others keep their results and touch no memory.
#include <algorithm>
#include <set>

#include "jit/skeletons/scope.hpp"

namespace accy::jit {
namespace {

/// The conditions that must all hold for this one to.
std::vector<TermId> conjuncts_of(const Stage& stage, TermId condition) {
  constexpr std::size_t most = 8;
  std::vector<TermId> all{condition};
  for (std::size_t k = 0; k < all.size() && all.size() < most;) {
    const Term& term = stage[all[k]];
    if (term.kind != TermKind::compute || term.op != ir::Op::bit_and) {
      ++k;
      continue;
    }
    all[k] = term.operands[0];
    all.push_back(term.operands[1]);
  }
  return all;
}

}  // namespace

Scope Scope::under(Value mask) const {
  Scope inner = at(piece_axis, along_[piece_axis]);
  inner.mask_ = mask;
  return inner;
}

/// Computes what the loop needs and does not change, and tells whether any of that differs from lane to lane.
bool Scope::hoist_invariants(const Term& loop) {
  const Stage& stage = frame_.stage;
  std::set<TermId> seen;
  std::set<TermId> invariants;
  std::vector<TermId> pending;
  const auto visit = [&](TermId input) {
    if (seen.insert(input).second) pending.push_back(input);
  };
  loop.for_each_input(visit);
  while (!pending.empty()) {
    const TermId id = pending.back();
    pending.pop_back();
    const bool is_ready = (stage[id].levels & ~loop.levels) == 0 && stage[id].kind != TermKind::position &&
                          stage.seen_through(id) == no_term;
    if (is_ready) {
      invariants.insert(id);
    } else {
      stage[id].for_each_input(visit);
    }
  }
  bool varies = false;
  for (const TermId id : invariants) {
    const bool is_axis = stage[id].kind == TermKind::variable;
    if (is_axis ? stage[id].payload == vector_axis_ && lanes_ > 1 : value(id).lanes() > 1) varies = true;
  }
  return varies;
}

Scope Scope::enter_step(const Term& loop, const std::vector<kir::Local>& states, Value mask) const {
  Scope step = under(mask);
  for (std::size_t k = 0; k < states.size(); ++k) step.define(LoopParts(loop).states[k], states[k].get());
  return step;
}

void Scope::finish_step(const Term& loop, const std::vector<kir::Local>& states, Value active) {
  const LoopParts parts(loop);
  // A lane never becomes active again, so it need only keep the states that are read after the loop.
  std::vector<bool> is_kept(states.size());
  for (const TermId result : frame_.stage.projections(static_cast<TermId>(&loop - frame_.stage.terms.data())))
    is_kept[frame_.stage[result].payload] = active && active.lanes() > 1;
  for (std::size_t k = 0; k < states.size(); ++k) {
    const Value next = value(parts.next[k]);
    states[k].set(is_kept[k] ? where(active, next, find(parts.states[k])) : next);
  }
}

/// The counter is the same in all lanes, even where the counts are not.
void Scope::run_counted(const Term& loop, const std::vector<kir::Local>& states) {
  kir::Builder& builder = frame_.builder;
  const DType type = frame_.stage[loop.operands[1]].dtype;
  const Value count = builder.cast(value(loop.operands[0]), type);
  const kir::Local counter = builder.local(builder.integer({type}, 0));
  const auto take_steps = [&](int steps, Value active) {
    const Value first = counter.get();
    for (int k = 0; k < steps; ++k) {
      Scope step = enter_step(loop, states, active ? active : mask_);
      step.define(loop.operands[1], first + k);
      step.finish_step(loop, states, active);
    }
    counter.set(first + steps);
  };
  if (count.lanes() > 1) {
    Value active;
    builder.while_([&] { return builder.any_lane(active = kir::both(mask_, counter.get() < count)); },
                   [&] { take_steps(1, active); });
    return;
  }
  const Value whole = count & -loop.unroll;
  if (loop.unroll > 1) builder.while_([&] { return counter.get() < whole; }, [&] { take_steps(loop.unroll, {}); });
  builder.while_([&] { return counter.get() < count; }, [&] { take_steps(1, {}); });
}

void Scope::run_while(const Term& loop, const std::vector<kir::Local>& states) {
  kir::Builder& builder = frame_.builder;
  const int lanes = states.front().declaration.lanes();
  const bool is_masked = mask_ && (lanes > 1 || mask_.lanes() == 1);
  const kir::Local going =
      builder.local(builder.splat(is_masked ? mask_ : builder.integer({DType::boolean}, 1), lanes));
  std::optional<Scope> step;
  Value active;
  builder.while_(
      [&] {
        const Value before = lanes > 1 ? going.get() : is_masked ? mask_ : Value{};
        step.emplace(enter_step(loop, states, lanes > 1 ? before : mask_));
        // One after another, each comparison can run under the mask so far, and so needs no mask register of its own.
        active = before;
        for (const TermId part : conjuncts_of(frame_.stage, loop.operands[0]))
          active = kir::both(active, step->value(part));
        return builder.any_lane(active);
      },
      [&] {
        if (lanes > 1) going.set(step->mask_ = active);
        step->finish_step(loop, states, active);
      });
}

void Scope::run_loop(TermId id) {
  kir::Builder& builder = frame_.builder;
  const Term& loop = frame_.stage[id];
  const int lanes = hoist_invariants(loop) ? lanes_ : 1;
  std::vector<kir::Local> states;
  for (const TermId first : LoopParts(loop).first) states.push_back(builder.local(builder.splat(value(first), lanes)));
  loop.operands[1] == no_term ? run_while(loop, states) : run_counted(loop, states);
  for (const TermId result : frame_.stage.projections(id)) define(result, states[frame_.stage[result].payload].get());
}

}  // namespace accy::jit
