// The CPU's scans: along a row by shifts within vectors, or across rows with one in each lane.
#include <algorithm>
#include <optional>

#include "jit/skeletons/cpu_fetcher.hpp"
#include "jit/skeletons/cpu_tiles.hpp"
#include "jit/skeletons/look_back.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// Moves each lane `count` places up, and fills the first ones from the end of `fill`.
Partial shift_up(const Partial& vectors, int count, const Partial& fill) {
  const int lanes = vectors[0].lanes();
  std::vector<std::uint8_t> selection(lanes);
  for (int lane = 0; lane < lanes; ++lane) selection[lane] = lanes - count + lane;
  Partial shifted;
  for (std::size_t k = 0; k < vectors.size(); ++k) {
    shifted.push_back(vectors[k].builder->shuffle(fill[k], vectors[k], selection));
  }
  return shifted;
}

Value spread_last_lane(Value vector) {
  return vector.builder->shuffle(vector, vector, std::vector<std::uint8_t>(vector.lanes(), vector.lanes() - 1));
}

/// Where groups share a row, each scans its piece into scratch memory, which stays in the cache while the group learns
/// the total before the piece. Memory is then read once and producers run once.
class Along {
 public:
  explicit Along(Frame& frame)
      : frame_(frame),
        builder_(frame.builder),
        lanes_(frame.schedule.lanes),
        look_back_(frame.schedule.ledger ? std::optional<LookBack>(frame) : std::nullopt),
        share_(frame.share(look_back_ ? look_back_->ticket() : Value{})),
        group_(frame, share_),
        scanner_(frame, group_),
        fetcher_(frame, group_, share_) {
    for (const TermId load : frame.schedule.transposed) tiles_.emplace_back(frame, group_, share_, load);
  }

  void build() {
    builder_.for_(share_.row_begin, share_.row_end, 1, [&](Value position) {
      row_ = position;
      fetcher_.fetch_ends(position);
      Scope row = group_.at(row_axis, position);
      row.hoist(0);
      if (scanner_.kind() == ir::ScanKind::total) {
        scanner_.store(row, total_of(row, share_.column_begin, share_.column_end));
      } else if (look_back_) {
        scan_shared_row(row);
      } else {
        scan(row, [&](Scope& scope, Value /*first*/, const Partial& result) { scanner_.store(scope, result); });
      }
    });
  }

 private:
  using Sink = std::function<void(Scope& scope, Value first, const Partial& result)>;

  [[nodiscard]] Partial spread(const Partial& scalars, int lanes) const {
    return each_part(scalars, [&](Value part) { return builder_.splat(part, lanes); });
  }

  Scope enter(const Scope& row, const Step& step) const {
    Scope scope = row.over(column_axis, step.first, step.lanes, step.mask);
    for (const TransposedTile& tile : tiles_) tile.define(scope, row_, step.first);
    return scope;
  }

  Partial total_of(const Scope& row, Value begin, Value end) {
    const Carried total(scanner_.start_total(1));
    sweep(frame_, begin, end, [&](const Step& step) {
      Scope scope = enter(row, step);
      const Partial more = scanner_.narrow(scanner_.or_identity(scanner_.element(scope), step.mask));
      total.set(scanner_.add_to_total(total.get(), more));
    });
    return scanner_.finish_total(total.get());
  }

  /// Scans the piece as if the row began with it. Gives its total, unless it ends within a vector.
  Partial scan(const Scope& row, const Sink& sink) {
    const Partial identity = scanner_.identity(lanes_);
    const Carried total(scanner_.start_total(lanes_));
    sweep(frame_, share_.column_begin, share_.column_end, [&](const Step& step) {
      fetcher_.fetch_all(row_, step);
      fetcher_.fetch_targets(row_, step);
      // Only the last addition waits for the step before, so steps overlap in the core's pipelines.
      const Partial before = scanner_.finish_total(total.get());
      Partial in_step = identity;
      for (int at = 0; at < step.lanes; at += lanes_) {
        Scope scope = enter(row, {step.first + at, lanes_, step.mask});
        Partial totals = scanner_.element(scope);
        for (int span = 1; span < lanes_; span *= 2)
          totals = scanner_.combine(shift_up(totals, span, identity), totals);
        if (at > 0) totals = scanner_.combine(in_step, totals);
        const bool exclusive = scanner_.kind() == ir::ScanKind::exclusive;
        sink(scope, step.first + at, scanner_.combine(before, exclusive ? shift_up(totals, 1, in_step) : totals));
        in_step = each_part(totals, spread_last_lane);
      }
      total.set(scanner_.add_to_total(total.get(), in_step));
    });
    return each_part(scanner_.finish_total(total.get()), [&](Value part) { return builder_.extract(part, 0); });
  }

  void scan_shared_row(const Scope& row) {
    const PartialArray in_piece(frame_, scanner_.identity(1), frame_.schedule.tile);
    const Partial own = scan(row, [&](Scope& /*scope*/, Value first, const Partial& result) {
      in_piece.store(first - share_.column_begin, result);
    });
    const Partial before = look_back_->total_before(scanner_, share_.piece, own,
                                                    [&](Value begin, Value end) { return total_of(row, begin, end); });
    sweep(frame_, share_.column_begin, share_.column_end, [&](const Step& step) {
      Scope scope = row.over(column_axis, step.first, step.lanes, step.mask);
      const Partial rest = in_piece.load(step.first - share_.column_begin, step.lanes);
      scanner_.store(scope, scanner_.combine(spread(before, step.lanes), rest));
    });
  }

  Frame& frame_;
  kir::Builder& builder_;
  int lanes_;
  std::optional<LookBack> look_back_;
  Share share_;
  Scope group_;
  Scanner scanner_;
  Fetcher fetcher_;
  std::vector<TransposedTile> tiles_;
  Value row_;
};

/// A block of rows keeps its totals in scratch memory and takes a few columns at a time.
void build_across(Frame& frame) {
  kir::Builder& builder = frame.builder;
  const Share share = frame.share();
  Scope group(frame, share);
  const Scanner scanner(frame, group);
  const auto for_rows = [&](const std::function<void(Scope & rows, Value at)>& body) {
    sweep(frame, share.row_begin, share.row_end, [&](const Step& step) {
      Scope rows = group.over(row_axis, step.first, step.lanes, step.mask);
      body(rows, step.first - share.row_begin);
    });
  };

  const Value ahead = columns_ahead(frame, share);
  const PartialArray totals(frame, scanner.start_total(1), block_room(frame.schedule));
  for_rows([&](const Scope& rows, Value at) { totals.store(at, scanner.start_total(rows.lanes())); });
  builder.for_(share.column_begin, share.column_end, frame.schedule.depth, [&](Value begin) {
    for_rows([&](Scope& rows, Value at) {
      rows.hoist(0);
      const Partial total = totals.load(at, rows.lanes());
      const Carried more(scanner.identity(rows.lanes()));
      builder.for_(begin, minimum(begin + frame.schedule.depth, share.column_end), 1, [&](Value column) {
        if (frame.schedule.prefetch) rows.at(column_axis, column + ahead).prefetch(Fetched::loads_and_stores);
        Scope scope = rows.at(column_axis, column);
        scanner.advance(scope, more, scanner.finish_total(total));
      });
      totals.store(at, scanner.add_to_total(total, more.get()));
    });
  });
  if (scanner.kind() != ir::ScanKind::total) return;
  for_rows([&](Scope& rows, Value at) { scanner.store(rows, scanner.finish_total(totals.load(at, rows.lanes()))); });
}

}  // namespace

void build_cpu_scan(Frame& frame) { frame.schedule.across ? build_across(frame) : Along(frame).build(); }

}  // namespace accy::jit
