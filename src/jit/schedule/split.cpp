// Passes the partial and final results of a divided reduction through temporaries.
#include "jit/schedule/split.hpp"

#include <algorithm>
#include <map>

#include "jit/schedule/accesses.hpp"
#include "jit/schedule/recentring.hpp"

namespace accy::jit {
namespace {

using ir::Op;

class Splitter {
 public:
  Splitter(const Launch& whole, Fit fit, Temporaries& temporaries)
      : whole_(whole), stage_(whole.stage), schedule_(whole.schedule), fit_(fit), temporaries_(temporaries) {}

  std::vector<SplitStage> run() {
    const bool has_map = stage_.has_column_stores();
    std::vector<SplitStage> parts;
    // A piece that stays in registers can go through two phases for the price of one.
    const int first_round = schedule_.resident && can_recentre(stage_) ? 2 : 1;
    for (int begin = 0, end = first_round; begin < stage_.phase_count(); begin = end++) {
      const bool last = end == stage_.phase_count();
      parts.push_back({reduce_pieces(begin, end), true});
      parts.push_back({combine_pieces(begin, end, last, has_map || !last)});
    }
    if (has_map) {
      Part map(*this, stage_.axes[column_axis].extent, false, {1});
      for (const Store& store : stage_.stores) {
        if (stage_.is_per_column(store)) map.copier.copy(store);
      }
      parts.push_back({prune(map.terms.stage())});
    }
    return parts;
  }

 private:
  /// A new stage over the same rows, in which finished reductions are loads.
  struct Part : RowsPart {
    Part(const Splitter& splitter, Size columns, bool reduced, Size pieces)
        : RowsPart(splitter.stage_, splitter.fit_, columns, reduced, pieces) {
      for (const auto& [reduction, layout] : splitter.finished_)
        copier.replace(reduction, terms.load(row_place(layout)));
    }
  };

  /// What a piece leaves of a reduction. A search leaves its best element and that element's position.
  std::vector<TermId> partials_of(Part& part, TermId reduction) const {
    const TermId copy = part.copier.copy(reduction);
    if (stage_[reduction].operands[1] == no_term) return {copy};
    const Op best = stage_[reduction].op == Op::argmax ? Op::maximum : Op::minimum;
    return {part.terms.reduce(best, part.terms[copy].operands[0]), copy};
  }

  Stage reduce_pieces(int begin, int end) {
    Part part(*this, stage_.axes[column_axis].extent, true, schedule_.pieces);
    for (int phase = begin; phase < end; ++phase) {
      for (const TermId reduction : stage_.reductions(phase)) {
        const std::vector<TermId> partials = phase == begin
                                                 ? partials_of(part, reduction)
                                                 : around_own_centre(stage_, reduction, part.copier, part.terms);
        for (const TermId partial : partials) {
          const Layout& layout =
              partials_[reduction].emplace_back(allocate_partials(whole_, part.terms[partial].dtype, temporaries_));
          part.terms.store(part.piece_place(layout, part.along[piece_axis]), partial);
        }
      }
    }
    return prune(part.terms.stage());
  }

  Stage combine_pieces(int begin, int end, bool with_row_stores, bool keep_results) {
    Part part(*this, schedule_.pieces, true, {1});
    for (int phase = begin; phase < end; ++phase) {
      for (const TermId reduction : stage_.reductions(phase)) {
        std::vector<TermId> partials;
        for (const Layout& layout : partials_.at(reduction)) {
          partials.push_back(part.terms.load(part.piece_place(layout, part.along[column_axis])));
        }
        if (phase != begin) partials = {around_true_centre(stage_, reduction, partials, part.copier, part.terms)};
        const TermId result =
            part.terms.reduce(stage_[reduction].op, partials[0], partials.size() > 1 ? partials[1] : no_term);
        part.copier.replace(reduction, result);
        if (!keep_results) continue;
        const Shape rows{stage_.axes[batch_axis].extent, stage_.axes[row_axis].extent};
        finished_[reduction] = temporaries_.allocate(stage_[reduction].dtype, rows);
        part.terms.store(part.row_place(finished_[reduction]), result);
      }
    }
    for (const Store& store : stage_.stores) {
      if (with_row_stores && !stage_.is_per_column(store)) part.copier.copy(store);
    }
    return prune(part.terms.stage());
  }

  const Launch& whole_;
  const Stage& stage_;
  const Schedule& schedule_;
  Fit fit_;
  Temporaries& temporaries_;
  std::map<TermId, std::vector<Layout>> partials_;
  std::map<TermId, Layout> finished_;
};

}  // namespace

RowsPart::RowsPart(const Stage& whole, Fit fit, Size columns, bool reduced, Size pieces)
    : terms(fit), copier(whole, terms) {
  along = {terms.new_axis(whole.axes[batch_axis].extent), terms.new_axis(whole.axes[row_axis].extent),
           terms.new_axis(columns, reduced), terms.new_axis(pieces)};
  for (const std::size_t axis : {batch_axis, row_axis, column_axis}) copier.replace_axis(axis, along[axis]);
}

Layout allocate_partials(const Launch& whole, DType dtype, Temporaries& temporaries) {
  const Size batch = whole.stage.axes[batch_axis].extent;
  const Size rows = whole.stage.axes[row_axis].extent;
  Layout layout = temporaries.allocate(dtype, {batch, rows, whole.schedule.pieces});
  if (whole.schedule.across) layout.strides = {rows, {1}, batch * rows};
  return layout;
}

std::vector<Launch> schedule_split(const Launch& whole, std::vector<SplitStage> parts, const ScheduleContext& context,
                                   Temporaries& temporaries) {
  std::vector<Launch> launches;
  for (SplitStage& part : parts) {
    if (part.by_pieces) {
      describe_accesses(launches.emplace_back(Launch{std::move(part.stage), whole.schedule}), context);
    } else {
      std::ranges::move(schedule(part.stage, context.for_helper(), temporaries), std::back_inserter(launches));
      Schedule& own = launches.back().schedule;
      own.backwards = own.skeleton == Skeleton::gpu_map && context.fit == Fit::this_layout;
    }
  }
  return launches;
}

std::vector<SplitStage> split_columns(const Launch& whole, Fit fit, Temporaries& temporaries) {
  std::vector<SplitStage> parts = Splitter(whole, fit, temporaries).run();
  for (SplitStage& part : parts) part.stage.reach = std::max(part.stage.reach, whole.stage.reach);
  return parts;
}

}  // namespace accy::jit
