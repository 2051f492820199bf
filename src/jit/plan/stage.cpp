// Answers questions about a stage, and prints it.
#include "jit/plan/stage.hpp"

#include <algorithm>
#include <optional>

#include "jit/text.hpp"

namespace accy::jit {

AxisSet Stage::columns() const {
  AxisSet set = 0;
  for (std::size_t axis = 0; axis < axes.size(); ++axis) set |= axes[axis].reduced ? axis_bit(axis) : 0;
  return set;
}

int Stage::phase_count() const {
  int count = 0;
  for (const Term& term : terms) count = std::max(count, term.phase);
  return count;
}

std::vector<TermId> Stage::reductions(int phase) const {
  std::vector<TermId> found;
  for (TermId id = 0; id < terms.size(); ++id) {
    if (terms[id].kind == TermKind::reduce && terms[id].phase == phase + 1) found.push_back(id);
  }
  return found;
}

Size Stage::factor(TermId position, std::size_t axis) const {
  for (const auto& [atom, factor] : terms[position].summands) {
    if (terms[atom].kind == TermKind::variable && terms[atom].payload == axis) return factor;
  }
  return {0};
}

AxisSet Stage::uneven_axes(TermId position) const {
  AxisSet set = 0;
  for (const Summand& summand : terms[position].summands) {
    if (terms[summand.atom].kind != TermKind::variable) set |= terms[summand.atom].axes;
  }
  return set;
}

Stage prune(const Stage& stage) {
  std::vector<bool> needed(stage.terms.size());
  for (const Store& store : stage.stores) needed[store.position] = needed[store.value] = true;
  for (auto id = static_cast<TermId>(stage.terms.size()); id-- > 0;) {
    if (needed[id]) stage[id].for_each_input([&](TermId input) { needed[input] = true; });
  }

  Stage pruned{.axes = stage.axes, .stores = stage.stores, .reach = stage.reach};
  std::vector<TermId> terms(stage.terms.size(), no_term);
  std::vector<std::optional<std::uint32_t>> views(stage.views.size());
  const auto keep_view = [&](std::size_t view) {
    if (!views[view]) {
      views[view] = pruned.views.size();
      pruned.views.push_back(stage.views[view]);
    }
    return *views[view];
  };
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    if (!needed[id]) continue;
    terms[id] = static_cast<TermId>(pruned.terms.size());
    Term& term = pruned.terms.emplace_back(stage[id]);
    for (TermId& operand : term.operands) operand = operand == no_term ? no_term : terms[operand];
    for (Summand& summand : term.summands) summand.atom = terms[summand.atom];
    if (term.kind == TermKind::load) term.payload = keep_view(term.payload);
  }
  for (Store& store : pruned.stores) store = {keep_view(store.view), terms[store.position], terms[store.value]};
  return pruned;
}

namespace {

/// Sizes that reach the code as arguments are marked with a question mark.
std::string describe(Size size) { return text(size.value, size.fixed ? "" : "?"); }

std::string describe(const Term& term) {
  switch (term.kind) {
    case TermKind::constant: return element_text(term.dtype, term.payload);
    case TermKind::scalar: return text("scalar ", term.payload);
    case TermKind::variable: return text("axis ", term.payload);
    case TermKind::quotient: return text("%", term.operands[0], " / ", describe(term.amount));
    case TermKind::load: return text("view", term.payload, "[%", term.operands[0], "]");
    case TermKind::position: {
      std::string out = describe(term.amount);
      for (const auto& [atom, factor] : term.summands) out += text(" + ", describe(factor), " * %", atom);
      return out;
    }
    case TermKind::compute:
    case TermKind::reduce: break;
  }
  std::string out = text(term.kind == TermKind::reduce ? "reduce " : "", info(term.op).name);
  term.for_each_input([&](TermId input) { out += text(" %", input); });
  return out;
}

}  // namespace

std::string to_string(const Stage& stage) {
  std::string out = "  axes:";
  for (const Axis& axis : stage.axes) out += text(" ", describe(axis.extent), axis.reduced ? " (reduced)" : "");
  out += "\n";
  for (std::size_t index = 0; index < stage.views.size(); ++index) {
    const View& view = stage.views[index];
    out += text("  view", index, ": ", view.dtype, " at buffer ", view.origin, " + ", view.offset, " bytes\n");
  }
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    out += text("  %", id, ": ", stage[id].dtype, " = ", describe(stage[id]), "\n");
  }
  for (const Store& store : stage.stores) {
    out += text("  view", store.view, "[%", store.position, "] <- %", store.value, "\n");
  }
  return out;
}

}  // namespace accy::jit
