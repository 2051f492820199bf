// Passes the partial and final results of a divided reduction through temporaries.
#include "jit/schedule/split.hpp"

#include <algorithm>
#include <map>

namespace accy::jit {
namespace {

using ir::Op;

class Splitter {
 public:
  Splitter(const Launch& whole, Fit fit, Temporaries& temporaries)
      : stage_(whole.stage), schedule_(whole.schedule), fit_(fit), temporaries_(temporaries) {}

  std::vector<SplitStage> run() {
    const auto per_column = [&](const Store& store) { return stage_.is_per_column(store); };
    const bool has_map = std::ranges::any_of(stage_.stores, per_column);
    std::vector<SplitStage> parts;
    for (int phase = 0; phase < stage_.phase_count(); ++phase) {
      const bool last = phase + 1 == stage_.phase_count();
      parts.push_back({reduce_pieces(phase), true});
      parts.push_back({combine_pieces(phase, last, has_map || !last)});
    }
    if (has_map) {
      Part map(*this, stage_.axes[column_axis].extent, false, {1});
      for (const Store& store : stage_.stores) {
        if (per_column(store)) map.copier.copy(store);
      }
      parts.push_back({prune(map.terms.stage())});
    }
    return parts;
  }

 private:
  /// A new stage over the same rows, in which finished reductions are loads.
  struct Part {
    Part(const Splitter& splitter, Size columns, bool reduced, Size pieces)
        : terms(splitter.fit_), copier(splitter.stage_, terms) {
      along = {terms.new_axis(splitter.stage_.axes[batch_axis].extent),
               terms.new_axis(splitter.stage_.axes[row_axis].extent), terms.new_axis(columns, reduced),
               terms.new_axis(pieces)};
      for (const std::size_t axis : {batch_axis, row_axis, column_axis}) copier.replace_axis(axis, along[axis]);
      for (const auto& [reduction, layout] : splitter.finished_)
        copier.replace(reduction, terms.load(row_place(layout)));
    }

    Place row_place(const Layout& layout) { return terms.place(layout, {along[batch_axis], along[row_axis]}); }
    Place piece_place(const Layout& layout, TermId piece) {
      return terms.place(layout, {along[batch_axis], along[row_axis], piece});
    }

    Terms terms;
    TermCopier copier;
    Index along;
  };

  /// What each piece leaves of a reduction. A search leaves its best element and that element's position.
  struct Partials {
    Layout values;
    std::optional<Layout> positions{};
  };

  /// Indexed by batch, row and piece, and contiguous in the direction of the vectors.
  Layout allocate_partials(DType dtype) {
    const Size batch = stage_.axes[batch_axis].extent;
    const Size rows = stage_.axes[row_axis].extent;
    Layout layout = temporaries_.allocate(dtype, {batch, rows, schedule_.pieces});
    if (schedule_.across) layout.strides = {rows, {1}, batch * rows};
    return layout;
  }

  Stage reduce_pieces(int phase) {
    Part part(*this, stage_.axes[column_axis].extent, true, schedule_.pieces);
    const auto keep = [&](TermId term) {
      const Layout layout = allocate_partials(part.terms[term].dtype);
      part.terms.store(part.piece_place(layout, part.along[piece_axis]), term);
      return layout;
    };
    for (const TermId reduction : stage_.reductions(phase)) {
      const TermId copy = part.copier.copy(reduction);
      if (stage_[reduction].operands[1] == no_term) {
        partials_[reduction] = {keep(copy)};
        continue;
      }
      const Op best = stage_[reduction].op == Op::argmax ? Op::maximum : Op::minimum;
      partials_[reduction] = {keep(reduce(part.terms, best, part.terms[copy].operands[0])), keep(copy)};
    }
    return prune(part.terms.stage());
  }

  static TermId reduce(Terms& terms, Op op, TermId element, TermId position = no_term) {
    return terms.add({.kind = TermKind::reduce,
                      .op = op,
                      .dtype = position == no_term ? terms[element].dtype : DType::i64,
                      .operands = {element, position, no_term}});
  }

  Stage combine_pieces(int phase, bool with_row_stores, bool keep_results) {
    Part part(*this, schedule_.pieces, true, {1});
    const auto load = [&](const Layout& layout) {
      return part.terms.load(part.piece_place(layout, part.along[column_axis]));
    };
    for (const TermId reduction : stage_.reductions(phase)) {
      const auto& [values, positions] = partials_.at(reduction);
      const TermId element = load(values);
      const TermId result = reduce(part.terms, stage_[reduction].op, element, positions ? load(*positions) : no_term);
      part.copier.replace(reduction, result);
      if (!keep_results) continue;
      const Shape rows{stage_.axes[batch_axis].extent, stage_.axes[row_axis].extent};
      finished_[reduction] = temporaries_.allocate(stage_[reduction].dtype, rows);
      part.terms.store(part.row_place(finished_[reduction]), result);
    }
    for (const Store& store : stage_.stores) {
      if (with_row_stores && !stage_.is_per_column(store)) part.copier.copy(store);
    }
    return prune(part.terms.stage());
  }

  const Stage& stage_;
  const Schedule& schedule_;
  Fit fit_;
  Temporaries& temporaries_;
  std::map<TermId, Partials> partials_;
  std::map<TermId, Layout> finished_;
};

}  // namespace

std::vector<SplitStage> split_columns(const Launch& whole, Fit fit, Temporaries& temporaries) {
  std::vector<SplitStage> parts = Splitter(whole, fit, temporaries).run();
  for (SplitStage& part : parts) part.stage.reach = std::max(part.stage.reach, whole.stage.reach);
  return parts;
}

}  // namespace accy::jit
