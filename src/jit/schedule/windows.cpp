// Takes positions in a dense temporary apart again, into a row and a column.
#include "jit/schedule/windows.hpp"

#include <algorithm>

namespace accy::jit {
namespace {

/// A position that has no term of its own.
struct Sum {
  std::int64_t amount = 0;
  std::vector<Summand> summands{};
};

/// The dense array that a producer stores.
class Produced {
 public:
  explicit Produced(const Stage& producer)
      : view_(producer.views[producer.stores.front().view]),
        batches_(producer.axes[batch_axis].extent.value),
        extents_{producer.axes[row_axis].extent.value, producer.axes[column_axis].extent.value} {}

  [[nodiscard]] std::int64_t extent(std::size_t side) const { return extents_[side]; }
  [[nodiscard]] bool holds(const View& view) const { return view.temporary == view_.temporary; }

  /// A row and a column that add up to the position, within the batch of the stage's point.
  [[nodiscard]] std::optional<std::array<Sum, 2>> split(const Stage& stage, const View& view, TermId position) const {
    const std::int64_t pitch = extents_[1];
    const std::int64_t first = (view.offset - view_.offset) / size_of(view.dtype);
    std::array<Sum, 2> sides{Sum{first / pitch}, Sum{first % pitch}};
    bool has_batch = batches_ == 1;
    for (const auto& [atom, factor] : stage[position].summands) {
      if (stage[atom].kind == TermKind::variable && stage[atom].payload == batch_axis) {
        if (factor.value != extents_[0] * pitch) return std::nullopt;
        has_batch = true;
      } else if (factor.value % pitch == 0) {
        sides[0].summands.push_back({atom, {factor.value / pitch, factor.fixed}});
      } else {
        sides[1].summands.push_back({atom, factor});
      }
    }
    return has_batch && stage.axes[batch_axis].extent.value == batches_ ? std::optional(sides) : std::nullopt;
  }

 private:
  View view_;
  std::int64_t batches_;
  std::array<std::int64_t, 2> extents_;
};

class Ranges {
 public:
  explicit Ranges(const Stage& stage) : stage_(stage) {
    intervals_.reserve(stage.terms.size());
    for (const Term& term : stage.terms) intervals_.push_back(interval_of(stage, term, intervals_));
  }

  [[nodiscard]] Interval of(const Sum& sum) const {
    Interval range = exactly(sum.amount);
    for (const auto& [atom, factor] : sum.summands) range = range + intervals_[atom] * exactly(factor.value);
    return range;
  }

  /// Of the sum less the position along an axis.
  [[nodiscard]] Interval beyond(Sum sum, std::size_t axis) const {
    const std::int64_t last = stage_.axes[axis].extent.value - 1;
    const auto follows = std::ranges::find_if(sum.summands, [&](const Summand& summand) {
      const Term& atom = stage_[summand.atom];
      const bool keeps_order = atom.kind == TermKind::bounded && Bound(atom.payload) <= Bound::clamp &&
                               stage_[atom.operands[0]].kind == TermKind::position;
      return summand.factor.value == 1 && has_axis(atom.axes, axis) && (atom.kind == TermKind::variable || keeps_order);
    });
    if (follows == sum.summands.end()) return of(sum) + Interval{-last, 0};
    const TermId id = follows->atom;
    sum.summands.erase(follows);
    if (stage_[id].kind == TermKind::variable) return of(sum);

    const Term& index = stage_[stage_[id].operands[0]];
    Interval own = beyond({index.amount.value, {index.summands.begin(), index.summands.end()}}, axis);
    if (Bound(stage_[id].payload) == Bound::clamp)
      own = {std::min(own.least, intervals_[id].greatest - last), std::max<std::int64_t>(own.greatest, 0)};
    return of(sum) + own;
  }

 private:
  const Stage& stage_;
  std::vector<Interval> intervals_;
};

}  // namespace

std::optional<Window> find_window(const Stage& reader, const Stage& producer) {
  const Produced array(producer);
  const Ranges ranges(reader);
  std::optional<Window> window;
  for (const Term& term : reader.terms) {
    if (term.kind != TermKind::load || !array.holds(reader.views[term.payload])) continue;
    const auto sides = array.split(reader, reader.views[term.payload], term.operands[0]);
    if (!sides) return std::nullopt;
    Window joined;
    for (std::size_t side = 0; side < 2; ++side) {
      // A position has only one row and column that are both in range.
      if (!ranges.of((*sides)[side]).within(0, array.extent(side) - 1)) return std::nullopt;
      const Interval own = ranges.beyond((*sides)[side], row_axis + side);
      if (!own.within(-reader.reach, reader.reach)) return std::nullopt;
      const Interval before = window ? (*window)[side] : own;
      joined[side] = {std::min(before.least, own.least), std::max(before.greatest, own.greatest)};
    }
    window = joined;
  }
  return window;
}

Stage move_to_tile(const Stage& stage, const Stage& producer, const View& tile, std::int64_t pitch) {
  const Produced array(producer);
  Terms terms(Fit::this_layout);
  for (const Axis& axis : stage.axes) terms.new_axis(axis.extent);
  TermCopier copier(stage, terms);
  const auto place = [&](std::size_t view, TermId position) {
    std::array<TermId, 2> index{};
    auto sides = array.split(stage, stage.views[view], position).value();
    for (std::size_t side = 0; side < 2; ++side) {
      for (Summand& summand : sides[side].summands) summand.atom = copier.copy(summand.atom);
      index[side] = terms.position({sides[side].amount}, sides[side].summands);
    }
    return terms.place(tile, terms.position({0}, {{index[0], {pitch}}, {index[1], {1}}}));
  };
  for (TermId id = 0; id < stage.terms.size(); ++id) {
    const Term& term = stage[id];
    if (term.kind == TermKind::load && array.holds(stage.views[term.payload]))
      copier.replace(id, terms.load(place(term.payload, term.operands[0])));
  }
  for (const Store& store : stage.stores) {
    if (array.holds(stage.views[store.view])) {
      terms.store(place(store.view, store.position), copier.copy(store.value));
    } else {
      copier.copy(store);
    }
  }
  return prune(terms.stage());
}

}  // namespace accy::jit
