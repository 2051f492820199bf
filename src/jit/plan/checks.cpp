// Gives each term that may stem from a bad index a companion: a u64 mark, which is 0 or else encodes such an index.
#include "jit/plan/checks.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

using ir::Op;

class Deferral {
 public:
  Deferral(const Stage& stage, Fit fit)
      : stage_(stage), terms_(fit), copier_(stage, terms_), marks_(stage.terms.size(), no_term) {
    terms_.stage().axes = stage.axes;
    // Parameters keep their numbers, so new ones are numbered after them.
    for (TermId id = 0; id < stage.terms.size(); ++id) {
      if (stage[id].kind == TermKind::parameter) next_parameter_ = std::max(next_parameter_, stage[id].payload + 1);
    }
  }

  Stage run() {
    for (TermId id = 0; id < stage_.terms.size(); ++id) visit(id);
    for (const Store& store : stage_.stores) {
      copier_.copy(store);
      const TermId mark = either(marks_[store.value], store.guard == no_term ? no_term : marks_[store.guard]);
      terms_.stage().stores.back().value = reported(copier_.copy(store.value), mark);
    }
    return prune(terms_.stage());
  }

 private:
  TermId clean() { return terms_.number(DType::u64, 0); }
  TermId or_clean(TermId mark) { return mark == no_term ? clean() : mark; }
  TermId flip_sign(TermId bits) { return terms_.apply(Op::bit_xor, bits, terms_.constant(DType::u64, Bits{1} << 63U)); }
  TermId either(TermId a, TermId b) {
    return a == no_term || a == b ? b : b == no_term ? a : terms_.apply(Op::maximum, a, b);
  }
  TermId chosen(TermId condition, TermId a, TermId b) {
    return a == b ? a : terms_.where(condition, or_clean(a), or_clean(b));
  }

  TermId reported(TermId value, TermId mark) {
    if (mark == no_term) return value;
    const TermId index = terms_.compute(Op::cast, DType::i64, {flip_sign(mark)});
    return terms_.where(terms_.check(terms_.apply(Op::equal, mark, clean()), index, Fault::element), value, value);
  }

  void visit(TermId id) {
    const Term& term = stage_[id];
    const auto operand = [&](int k) { return copier_.copy(term.operands[k]); };
    TermId& mark = marks_[id];
    if (term.kind == TermKind::compute && term.op == Op::where) {
      mark = either(marks_[term.operands[0]], chosen(operand(0), marks_[term.operands[1]], marks_[term.operands[2]]));
    } else if (term.kind == TermKind::loop) {
      visit_loop(id);
    } else if (term.kind == TermKind::scan || term.kind == TermKind::sort || term.kind == TermKind::attention) {
      Term copy = term;
      copy.change_inputs([&](TermId input) { return reported(copier_.copy(input), marks_[input]); });
      copier_.replace(id, terms_.add(std::move(copy)));
    } else if (term.kind != TermKind::parameter) {
      term.for_each_input([&](TermId input) { mark = either(mark, marks_[input]); });
    }

    if (term.kind == TermKind::reduce && mark != no_term) {
      mark = terms_.add(
          {.kind = TermKind::reduce, .op = Op::maximum, .dtype = DType::u64, .operands = {mark, no_term, no_term}});
    } else if (term.kind == TermKind::check && Fault(term.payload) == Fault::element) {
      const TermId code = flip_sign(terms_.compute(Op::cast, DType::u64, {operand(1)}));
      mark = either(mark, chosen(operand(0), no_term, terms_.apply(Op::maximum, code, terms_.number(DType::u64, 1))));
      copier_.replace(id, operand(0));
    }
  }

  /// The marks of all steps gather in a further state. A condition moves into the step, so that its last test counts.
  void visit_loop(TermId id) {
    const Term& old = stage_[id];
    const LoopParts parts(old);
    const bool is_counted = old.operands[1] != no_term;
    TermId before = is_counted ? marks_[old.operands[0]] : no_term;
    TermId during = no_term;
    for (const TermId first : parts.first) before = either(before, marks_[first]);
    for (const TermId next : parts.next) during = either(during, marks_[next]);
    const TermId condition = copier_.copy(old.operands[0]);
    if (!is_counted) during = either(marks_[old.operands[0]], chosen(condition, during, no_term));
    marks_[id] = before;
    if (during == no_term) return;

    Term loop = old;
    loop.change_inputs([&](TermId input) { return copier_.copy(input); });
    std::vector<TermId> runs[3];
    for (std::size_t k = 0; k < 3; ++k) std::ranges::copy(input_run(loop, k, 3), std::back_inserter(runs[k]));
    const auto add_state = [&](TermId first) {
      runs[1].push_back(first);
      return runs[0].emplace_back(terms_.add({.kind = TermKind::parameter,
                                              .dtype = terms_[first].dtype,
                                              .payload = next_parameter_++,
                                              .level = old.level}));
    };
    if (!is_counted) {
      for (std::size_t k = 0; k < runs[0].size(); ++k) runs[2][k] = terms_.where(condition, runs[2][k], runs[0][k]);
      loop.operands[0] = add_state(terms_.number(DType::boolean, 1));
      runs[2].push_back(condition);
    }
    runs[2].push_back(either(add_state(or_clean(before)), during));
    loop.inputs.clear();
    for (const std::vector<TermId>& run : runs) loop.inputs.insert(loop.inputs.end(), run.begin(), run.end());
    const TermId copy = terms_.add(std::move(loop));
    copier_.replace(id, copy);
    marks_[id] = terms_.project(copy, runs[0].size() - 1, DType::u64);
  }

  const Stage& stage_;
  Terms terms_;
  TermCopier copier_;
  std::vector<TermId> marks_;  ///< In the new stage, for each term of the old; `no_term` where it is always 0.
  std::uint64_t next_parameter_ = 0;
};

}  // namespace

Stage defer_checks(const Stage& stage, Fit fit) { return Deferral(stage, fit).run(); }

}  // namespace accy::jit
