// Drops the clamps that a load's guard makes needless.
#include "jit/schedule/guarded_loads.hpp"

#include <algorithm>

#include "jit/plan/terms.hpp"

namespace accy::jit {
namespace {

/// Whether `condition` holds only where the index of a `bounded` term is in range.
bool implies_inside(const Stage& stage, TermId condition, const Term& bounded) {
  const Term& term = stage[condition];
  if (term.kind == TermKind::compute && term.op == ir::Op::bit_and)
    return implies_inside(stage, term.operands[0], bounded) || implies_inside(stage, term.operands[1], bounded);
  return term.kind == TermKind::inside && std::ranges::equal(term.operands, bounded.operands);
}

bool pads_load(const Stage& stage, const Term& term) {
  if (term.kind != TermKind::compute || term.op != ir::Op::where || term.levels != 0 || term.phase != 0) return false;
  const Term& load = stage[term.operands[1]];
  const Term& padding = stage[term.operands[2]];
  return load.kind == TermKind::load && load.operands[1] == no_term && padding.kind == TermKind::constant &&
         padding.payload == 0;
}

}  // namespace

Stage with_guarded_loads(const Stage& stage) {
  if (!stage.has(TermKind::inside)) return stage;
  Terms terms(Fit::this_layout);
  TermCopier copier(stage, terms);
  for (std::size_t axis = 0; axis < stage.axes.size(); ++axis)
    copier.replace_axis(axis, terms.new_axis(stage.axes[axis].extent, stage.axes[axis].reduced));
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    if (!pads_load(stage, stage[id])) continue;
    const TermId guard = stage[id].operands[0];
    const Term& load = stage[stage[id].operands[1]];
    auto summands = stage[load.operands[0]].summands;
    for (Summand& summand : summands) {
      const Term& atom = stage[summand.atom];
      const bool is_open = atom.kind == TermKind::bounded && stage[atom.operands[0]].kind == TermKind::position &&
                           (Bound(atom.payload) == Bound::none || implies_inside(stage, guard, atom));
      summand.atom = copier.copy(is_open ? atom.operands[0] : summand.atom);
    }
    const TermId position = terms.position(stage[load.operands[0]].amount, std::span(summands.data(), summands.size()));
    copier.replace(id, terms.load(terms.place(stage.views[load.payload], position), copier.copy(guard)));
  }
  for (const Store& store : stage.stores) copier.copy(store);
  return prune(terms.stage());
}

}  // namespace accy::jit
