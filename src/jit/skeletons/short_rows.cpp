// Reductions over a handful of columns. Each lane holds a row and the columns are unrolled, so everything
// stays in registers. Where strides are fixed, elements reach their lanes by shuffles of whole vectors rather than by
// gathers.
#include <algorithm>
#include <bit>
#include <map>
#include <optional>

#include "jit/schedule/axes.hpp"
#include "jit/skeletons/reducer.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// Past this many vectors to load, a gather is as fast.
constexpr int widest_window = 8;
constexpr int fetched_bytes_ahead = 4096;

/// One lane of one of several vectors.
struct Pick {
  std::size_t source;
  int lane;
};

Value pick_lanes(const std::vector<Value>& sources, const std::vector<Pick>& picks) {
  const int lanes = static_cast<int>(picks.size());
  Value result;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    if (std::ranges::count(picks, source, &Pick::source) == 0) continue;
    std::vector<std::uint8_t> moves(lanes);
    std::vector<std::uint8_t> blend(lanes);
    for (int lane = 0; lane < lanes; ++lane) {
      const bool is_here = picks[lane].source == source;
      moves[lane] = is_here ? picks[lane].lane : 0;
      blend[lane] = is_here ? lanes + lane : lane;
    }
    kir::Builder& builder = *sources[source].builder;
    const Value moved = builder.shuffle(sources[source], sources[source], std::move(moves));
    if (result)
      result = builder.shuffle(result, moved, std::move(blend));
    else
      result = moved;
  }
  return result;
}

/// How far each lane's position is from the first's, if that is the same for every vector that starts at a multiple of
/// `lanes`.
std::optional<std::vector<std::int64_t>> lane_offsets(const Stage& stage, TermId position, int lanes) {
  std::vector<std::int64_t> offsets(lanes);
  for (const auto& [id, factor] : stage[position].summands) {
    const Term& atom = stage[id];
    const bool is_axis = atom.kind == TermKind::variable;
    if (is_axis ? atom.payload != row_axis : atom.uniform) continue;
    const bool divides_rows = atom.kind == TermKind::quotient && atom.amount.fixed && lanes % atom.amount.value == 0 &&
                              stage[atom.operands[0]].amount == Size{0} &&
                              stage[atom.operands[0]].summands.size() == 1 &&
                              stage.factor(atom.operands[0], row_axis) == Size{1};
    if (!factor.fixed || (!is_axis && !divides_rows)) return std::nullopt;
    for (int lane = 0; lane < lanes; ++lane)
      offsets[lane] += factor.value * (is_axis ? lane : lane / atom.amount.value);
  }
  return offsets;
}

class ShortRows {
 public:
  ShortRows(Frame& frame, const Scope& group, const Step& step)
      : frame_(frame),
        stage_(frame.stage),
        step_(step),
        is_whole_(!step.mask && step.lanes > 1),
        first_row_(group.at(row_axis, step.first)),
        rows_(group.over(row_axis, step.first, step.lanes, step.mask)) {
    const Value count = frame.extent(column_axis);
    for (int k = 0; k < frame.schedule.tile; ++k) {
      // A column past the end repeats the last.
      const Value column = minimum(frame.index(k), count - 1);
      columns_.push_back(rows_.at(column_axis, column));
      valid_.push_back(k < 2 ? Value{} : k < count);
      if (frame.schedule.prefetch) columns_.back().prefetch(Fetched::loads_and_stores, fetched_bytes_ahead);
      if (is_whole_) load_by_shuffles(k == 0, first_row_.at(column_axis, column));
    }
  }

  void build() {
    for (int phase = 0; phase < stage_.phase_count(); ++phase) {
      for (const Reducer& reducer : reducers_of(frame_, phase)) {
        std::vector<Partial> partials;
        partials.reserve(columns_.size());
        for (std::size_t k = 0; k < columns_.size(); ++k) partials.push_back(reducer.element(columns_[k], valid_[k]));
        rows_.define(reducer.term(), reducer.result(reducer.combine(std::move(partials))));
      }
    }
    const StoreValues row_values = rows_.compute_stores(false);
    std::vector<StoreValues> values;
    values.reserve(columns_.size());
    for (Scope& column : columns_) values.push_back(column.compute_stores(true));
    for (std::size_t store = values[0].size(); store-- > 0;) {
      if (!store_by_shuffles(values, store)) continue;
      for (StoreValues& column : values) column.erase(column.begin() + static_cast<std::ptrdiff_t>(store));
    }
    for (std::size_t k = 0; k < columns_.size(); ++k) {
      const auto write = [&] { columns_[k].write(values[k]); };
      valid_[k] ? frame_.builder.if_(valid_[k], write) : write();
    }
    rows_.write(row_values);
  }

 private:
  Value first_position(Scope& corner, TermId position) {
    return frame_.builder.cast(corner.position(position), frame_.index_type);
  }

  /// A GPU's scheduler has made sure that rows which lie end to end start on a whole vector.
  [[nodiscard]] kir::AccessHints block_hints(DType element) const {
    return {frame_.schedule.runs_on_cores() ? 0 : step_.lanes * size_of(element)};
  }

  std::vector<Value> load_block(const Term& load, Scope& corner) {
    const Value base = first_position(corner, load.operands[0]);
    std::vector<Value> block(frame_.schedule.tile);
    for (int k = 0; k < frame_.schedule.tile; ++k) {
      block[k] = frame_.builder.load(static_cast<kir::MemoryId>(load.payload), base + k * step_.lanes, step_.lanes, {},
                                     block_hints(load.dtype));
    }
    return block;
  }

  /// Reads only between the least and the greatest element wanted.
  void load_by_shuffles(bool is_first_column, Scope corner) {
    for (TermId id = 0; id < stage_.terms.size(); ++id) {
      const Term& term = stage_[id];
      const bool per_column = has_axis(term.axes, column_axis);
      if (term.kind != TermKind::load || term.operands[1] != no_term || !stage_.is_direct(term.operands[0]) ||
          (!per_column && !is_first_column))
        continue;
      if (lies_end_to_end(stage_, term.operands[0])) {
        if (is_first_column) blocks_[id] = load_block(term, corner);
        std::vector<Pick> picks(step_.lanes);
        for (int lane = 0; lane < step_.lanes; ++lane) {
          const std::size_t place = lane * blocks_[id].size() + columns_.size() - 1;
          picks[lane] = {place / step_.lanes, static_cast<int>(place % step_.lanes)};
        }
        columns_.back().define(id, pick_lanes(blocks_[id], picks));
        continue;
      }
      const auto offsets = lane_offsets(stage_, term.operands[0], step_.lanes);
      if (!offsets) continue;
      const auto [least, greatest] = std::ranges::minmax(*offsets);
      const std::int64_t span = greatest - least + 1;
      if (span == 1 || span > std::int64_t{widest_window} * step_.lanes) continue;

      const int width = std::min(static_cast<int>(std::bit_floor(static_cast<std::uint64_t>(span))), step_.lanes);
      const auto start_of = [&](std::int64_t piece) { return std::min(piece * width, span - width); };
      const Value base = first_position(corner, term.operands[0]) + least;
      std::vector<Value> window;
      for (std::int64_t piece = 0; piece * width < span; ++piece) {
        window.push_back(frame_.builder.load(static_cast<kir::MemoryId>(term.payload), base + start_of(piece), width));
      }
      std::vector<Pick> picks;
      for (const std::int64_t offset : *offsets) {
        const std::int64_t piece = (offset - least) / width;
        picks.push_back({static_cast<std::size_t>(piece), static_cast<int>(offset - least - start_of(piece))});
      }
      (per_column ? columns_.back() : rows_).define(id, pick_lanes(window, picks));
    }
  }

  /// Rows that lie end to end are written as whole vectors.
  bool store_by_shuffles(const std::vector<StoreValues>& values, std::size_t which) {
    const Store& store = *values[0][which].first;
    const Size count = stage_.axes[column_axis].extent;
    if (!is_whole_ || !lies_end_to_end(stage_, store.position)) return false;
    std::vector<Value> sources;
    sources.reserve(values.size());
    for (const StoreValues& column : values) sources.push_back(frame_.builder.splat(column[which].second, step_.lanes));
    std::vector<Value> block;
    block.reserve(sources.size());
    for (int first = 0; first < count.value * step_.lanes; first += step_.lanes) {
      std::vector<Pick> picks(step_.lanes);
      for (int lane = 0; lane < step_.lanes; ++lane) {
        picks[lane] = {(first + lane) % sources.size(), static_cast<int>((first + lane) / count.value)};
      }
      block.push_back(pick_lanes(sources, picks));
    }
    Scope corner = first_row_.at(column_axis, frame_.index(0));
    store_block(store.view, first_position(corner, store.position), block);
    return true;
  }

  /// The threads of a group first exchange their vectors, so that neighbours write neighbouring ones. Parts of a sector
  /// that arrive apart each cost the cache a whole write.
  void store_block(kir::MemoryId view, Value base, const std::vector<Value>& block) {
    kir::Builder& builder = frame_.builder;
    const int lanes = step_.lanes;
    const int count = static_cast<int>(block.size());
    const kir::AccessHints hints = block_hints(block[0].element());
    if (frame_.schedule.runs_on_cores()) {
      for (int k = 0; k < count; ++k) builder.store(view, base + k * lanes, block[k]);
      return;
    }
    const int pitch = frame_.schedule.threads * lanes;
    const kir::MemoryId exchange = frame_.scratch(block[0].element(), std::int64_t{pitch} * count);
    const Value own = frame_.thread() * (count * lanes);
    for (int k = 0; k < count; ++k) builder.store(exchange, own + k * lanes, block[k], {}, hints);
    builder.barrier();
    for (int k = 0; k < count; ++k) {
      const Value place = frame_.thread() * lanes + k * pitch;
      builder.store(view, base - own + place, builder.load(exchange, place, lanes, {}, hints), {}, hints);
    }
  }

  Frame& frame_;
  const Stage& stage_;
  const Step& step_;
  bool is_whole_;
  Scope first_row_;
  Scope rows_;
  std::vector<Scope> columns_;
  std::vector<Value> valid_;
  std::map<TermId, std::vector<Value>> blocks_;  ///< Of the loads whose rows lie end to end.
};

}  // namespace

void build_short_rows(Frame& frame) {
  const Share share = frame.share();
  Scope group(frame, share);
  group.hoist(0);
  const StepBody body = [&](const Step& step) { ShortRows(frame, group, step).build(); };
  if (frame.schedule.runs_on_cores()) return sweep(frame, share.row_begin, share.row_end, body);
  const Schedule& schedule = frame.schedule;
  frame.builder.if_(
      equal(share.row_end - share.row_begin, schedule.threads * schedule.lanes),
      [&] { body({share.row_begin + frame.thread() * schedule.lanes, schedule.lanes}); },
      [&] {
        frame.builder.for_(share.row_begin + frame.thread(), share.row_end, schedule.threads,
                           [&](Value row) { body({row, 1}); });
      });
}

}  // namespace accy::jit
