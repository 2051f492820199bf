// Stencils on cores and in groups. Both take a block of rows at a time, and choose for each run of columns between the
// stores that check their indices and those of the interior. A group first does the same for each producer that is
// staged.
#include <algorithm>

#include "jit/skeletons/chunks.hpp"
#include "jit/skeletons/cpu_fetcher.hpp"
#include "jit/skeletons/cpu_write_buffer.hpp"
#include "jit/skeletons/skeletons.hpp"
#include "jit/skeletons/sweep.hpp"

namespace accy::jit {
namespace {

/// A border narrower than this is quicker one column at a time than by gathers.
constexpr int narrow_border = 4;

/// The points of one stencil that a group takes.
struct Region {
  Share share;
  const Interior& interior;
  std::span<const Store> stores;
  Value row_limit;  ///< No block passes it.
};

/// The rows of one step. A block that would pass the last row is moved back, and stores only the rows that are its own.
/// A buffer may be given them all, which keeps branches out of a core's loop.
class Block {
 public:
  Block(Frame& frame, const Scope& group, const Region& region, Value own)
      : frame_(frame),
        interior_(region.interior),
        stores_(region.stores),
        batch_(region.share.batch),
        own_(own),
        first_(interior_.rows == 1 ? own : minimum(own, region.row_limit - interior_.rows)),
        scope_(group.at(row_axis, first_)) {}

  [[nodiscard]] const Scope& scope() const { return scope_; }
  [[nodiscard]] bool has_border() const { return stores_.back().interior; }

  [[nodiscard]] Value covers(std::size_t axis, Value begin, Value end) const {
    return (frame_.size(interior_.begin[axis]) <= begin) & (end <= frame_.size(interior_.end[axis]));
  }
  [[nodiscard]] Value is_inner() const {
    return covers(batch_axis, batch_, batch_ + 1) & covers(row_axis, first_, first_ + interior_.rows);
  }

  /// Writes the values of one row at the point of a scope.
  using Write = std::function<void(Scope& scope, const StoreValues& values, Value row)>;

  void store(std::vector<Chunk>& chunks, bool in_interior, const Write& instead = {}) const {
    std::vector<StoreValues> values;
    values.reserve(chunks.size());
    for (Chunk& chunk : chunks) {
      StoreValues& own = values.emplace_back();
      for (const Store& store : stores_) {
        if (store.interior == (in_interior && has_border())) own.emplace_back(&store, chunk.scope.value(store.value));
      }
    }
    const std::ptrdiff_t per_row = std::ssize(values.front()) / interior_.rows;
    const bool repeats = frame_.schedule.buffered && stores_.front().streaming;
    for (std::size_t k = 0; k < chunks.size(); ++k) {
      for (int row = 0; row < interior_.rows; ++row) {
        const auto begin = values[k].begin() + row * per_row;
        const StoreValues own(begin, begin + per_row);
        const auto write = [&] { instead ? instead(chunks[k].scope, own, first_ + row) : chunks[k].scope.write(own); };
        const bool may_be_done = !repeats && row + 1 < interior_.rows;
        const Value wanted = kir::both(chunks[k].valid, may_be_done ? own_ <= first_ + row : Value{});
        wanted ? frame_.builder.if_(wanted, write) : write();
      }
    }
  }

  /// On a GPU, for neighbouring columns that move as vectors.
  void store_vectors(Value first, bool in_interior) const {
    kir::Builder& builder = frame_.builder;
    std::vector<Chunk> one{{scope_.at(column_axis, first)}};
    for (const auto& [loads, interior] : frame_.schedule.load_runs) {
      if (interior != (in_interior && has_border())) continue;
      const Value vector = scope_.over(column_axis, first, static_cast<int>(loads.size())).value(loads.front());
      for (int k = 0; k < vector.lanes(); ++k) one.front().scope.define(loads[k], builder.extract(vector, k));
    }
    store(one, in_interior, [&](Scope&, const StoreValues& values, Value) {
      const int lanes = frame_.schedule.lanes;
      const std::size_t per_point = values.size() / lanes;
      StoreValues vectors;
      for (std::size_t k = 0; k < per_point; ++k) {
        std::vector<Value> elements(lanes);
        for (int lane = 0; lane < lanes; ++lane) elements[lane] = values[lane * per_point + k].second;
        vectors.emplace_back(values[k].first, builder.pack(elements));
      }
      scope_.over(column_axis, first, lanes).write(vectors);
    });
  }

  /// On a core.
  void store(const Step& step, bool in_interior, const Fetcher& fetcher,
             const std::optional<WriteBuffer>& buffer) const {
    std::vector<Chunk> one{{scope_.over(column_axis, step.first, step.lanes, step.mask)}};
    store(one, in_interior, [&](Scope& scope, const StoreValues& values, Value row) {
      if (in_interior) fetcher.fetch_targets(values, first_, step);
      scope.write(buffer ? buffer->take(values, row, step) : values);
    });
    if (in_interior) fetcher.fetch_after(one.front().scope, first_, step);
  }

 private:
  Frame& frame_;
  const Interior& interior_;
  std::span<const Store> stores_;
  Value batch_;
  Value own_;
  Value first_;
  Scope scope_;
};

/// Loads what is the same everywhere. Anything more might be a read that only the interior may make.
void load_constants(Frame& frame, Scope& group) {
  for (TermId id = 0; id < frame.stage.terms.size(); ++id) {
    const Term& term = frame.stage[id];
    if (term.kind == TermKind::load && term.axes == 0 && term.levels == 0) group.value(id);
  }
}

/// Visits the two ends of a run that lie outside its middle, with one copy of the code.
void for_both_ends(Frame& frame, const std::array<Value, 4>& bounds, const std::function<void(Value, Value)>& body) {
  frame.builder.for_(frame.index(0), frame.index(2), 1, [&](Value end) {
    const Value is_first = equal(end, 0);
    body(where(is_first, bounds[0], bounds[2]), where(is_first, bounds[1], bounds[3]));
  });
}

/// The group's regions, in the order in which they run.
std::vector<Region> regions_of(Frame& frame, Scope& group, const Share& share) {
  const std::vector<Tile>& tiles = frame.schedule.tiles;
  if (tiles.empty()) return {{share, *frame.schedule.interior, frame.stage.stores, frame.extent(row_axis)}};
  std::vector<Share> windows;
  for (const Tile& tile : tiles) {
    Share window = windows.empty() ? share : windows[tile.reader];
    const auto place = [&](std::size_t side, Value& begin, Value& end) {
      const Value size = frame.size(tile.size[side]);
      begin = maximum(minimum(begin + frame.size(tile.shift[side]), frame.size(tile.extent[side]) - size), 0);
      end = begin + size;
    };
    place(0, window.row_begin, window.row_end);
    place(1, window.column_begin, window.column_end);
    if (!windows.empty()) group.define(windows.size() - 1, -(window.row_begin * tile.pitch + window.column_begin));
    windows.push_back(window);
  }
  std::vector<Region> regions;
  regions.reserve(tiles.size());
  for (std::size_t k = tiles.size(); k-- > 0;) {
    const auto stores = std::span(frame.stage.stores).subspan(tiles[k].first_store, tiles[k].store_count);
    regions.push_back({windows[k], tiles[k].interior, stores, windows[k].row_end});
  }
  return regions;
}

void sweep_on_core(Frame& frame, const Scope& group, const Region& region) {
  const Schedule& schedule = frame.schedule;
  const Share& share = region.share;
  const Fetcher fetcher(frame, group, share, region.interior.rows);
  std::optional<WriteBuffer> buffer;
  if (region.stores.front().streaming)
    buffer.emplace(frame, group, share, region.interior.rows, longest_buffered_piece);
  const auto take_rows = [&](Value row) {
    const Block block(frame, group, region, row);
    const StepBody checked = [&](const Step& step) { block.store(step, false, fetcher, buffer); };
    const StepBody unchecked = [&](const Step& step) { block.store(step, true, fetcher, buffer); };
    Value left = share.column_begin;
    Value right = share.column_end;
    if (block.has_border()) {
      const Value begin = minimum(maximum(frame.size(region.interior.begin[column_axis]), left), right);
      left = where(block.is_inner(), begin, right);
      right = maximum(minimum(frame.size(region.interior.end[column_axis]), right), left);
    }

    // Whole vectors start at multiples of their length, which is what the alignment of stores assumes.
    const Value aligned = minimum((left + (schedule.lanes - 1)) & -schedule.lanes, right);
    const Value tail = wide_end(frame, aligned, right);
    sweep_wide(frame, aligned, tail, unchecked);
    for_both_ends(frame, {left, aligned, tail, right},
                  [&](Value begin, Value end) { sweep_masked(frame, begin, end, unchecked); });
    if (!block.has_border()) return;
    for_both_ends(frame, {share.column_begin, left, right, share.column_end}, [&](Value begin, Value end) {
      frame.builder.if_(
          end - begin < narrow_border,
          [&] { frame.builder.for_(begin, end, 1, [&](Value column) { checked({column}); }); },
          [&] { sweep_masked(frame, begin, end, checked); });
    });
  };
  if (buffer) return buffer->for_each_step(take_rows);
  frame.builder.for_(share.row_begin, share.row_end, region.interior.rows, take_rows);
}

/// A team takes the block at `row`, in the columns from `column` on.
void take_block(Frame& frame, const Scope& group, const Region& region, Value row, Value column) {
  const Schedule& schedule = frame.schedule;
  const Share& share = region.share;
  const Value member = frame.thread() & (schedule.team - 1);
  const Value first = column + member * schedule.lanes;
  frame.builder.if_((row < share.row_end) & (first < share.column_end), [&] {
    const Block block(frame, group, region, row);
    const auto store = [&](bool in_interior) {
      if (schedule.lanes > 1) return block.store_vectors(first, in_interior);
      if (schedule.unroll > 1 && frame.stage.has(TermKind::loop)) {
        // As lanes the columns share each loop, so their loads are in flight together.
        const Value columns = first + frame.builder.iota({first.element(), schedule.unroll}) * schedule.team;
        const auto take = [&](Value mask) {
          std::vector<Chunk> all{{block.scope().over(column_axis, first, schedule.unroll, mask, schedule.team)}};
          block.store(all, in_interior);
        };
        const Value is_whole = first + (schedule.unroll - 1) * schedule.team < share.column_end;
        return frame.builder.if_(is_whole, [&] { take({}); }, [&] { take(columns < share.column_end); });
      }
      std::vector<Chunk> chunks{{block.scope().at(column_axis, first)}};
      for (int k = 1; k < schedule.unroll; ++k) {
        const Value next = first + k * schedule.team;
        chunks.push_back({block.scope().at(column_axis, minimum(next, share.column_end - 1)), next < share.column_end});
      }
      block.store(chunks, in_interior);
    };
    if (!block.has_border()) return store(true);
    // A subgroup chooses as one, since it would otherwise wait while both ways are taken.
    const Value begin = column + (member & -schedule.subgroup) * schedule.lanes;
    const int width = (schedule.unroll - 1) * schedule.team + schedule.subgroup * schedule.lanes;
    const Value end = minimum(begin + width, share.column_end);
    frame.builder.if_(
        block.is_inner() & block.covers(column_axis, begin, end), [&] { store(true); }, [&] { store(false); });
  });
}

}  // namespace

void build_cpu_stencil(Frame& frame) {
  const Share share = frame.share();
  Scope group(frame, share);
  load_constants(frame, group);
  for (const Region& region : regions_of(frame, group, share)) sweep_on_core(frame, group, region);
}

void build_gpu_stencil(Frame& frame) {
  const Schedule& schedule = frame.schedule;
  Share share = frame.share();
  Value team = frame.divide(frame.thread(), {schedule.team});
  if (schedule.planes > 1) {
    share.batch = share.batch * schedule.planes + (team & (schedule.planes - 1));
    share.row_end = where(share.batch < frame.extent(batch_axis), share.row_end, share.row_begin);
    team = frame.divide(team, {schedule.planes});
  }
  Scope group(frame, share);
  std::size_t tile = schedule.tiles.size();
  for (const Region& region : regions_of(frame, group, share)) {
    const int rows = region.interior.rows;
    if (schedule.tiles.empty())
      return take_block(frame, group, region, share.row_begin + team * rows, share.column_begin);
    // The teams take turns at the blocks of the window.
    const std::int64_t across = divide_up(schedule.tiles[--tile].pitch, schedule.team);
    const Value down = frame.divide(region.share.row_end - region.share.row_begin + (rows - 1), {rows});
    frame.builder.for_(team, down * across, schedule.threads / schedule.team, [&](Value block) {
      const Value line = frame.divide(block, {across});
      take_block(frame, group, region, region.share.row_begin + line * rows,
                 region.share.column_begin + (block - line * across) * schedule.team);
    });
    if (tile > 0) frame.builder.barrier();
  }
}

}  // namespace accy::jit
